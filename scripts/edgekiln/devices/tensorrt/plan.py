"""A TensorRT target is an ONNX file, and then an engine that is built where the GPU is."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from edgekiln.devices.onnx.plan import OnnxPlanner
from edgekiln.devices.tensorrt.gpus import rtx_capabilities
from edgekiln.devices.tensorrt.toolchain import has_tensorrt, how_to_get_one
from edgekiln.records.spec import Tool

if TYPE_CHECKING:
    from edgekiln.config.targets import Target


class TensorRtPlanner(OnnxPlanner):
    def hardware(self, target: "Target") -> dict[str, int]:
        rtx_capabilities(target.device, target.compute_capabilities or ())  # refuses one that NVIDIA does not have
        return {}

    def plan_compile(self, target: "Target", toolchain: dict[str, Any] | None) -> tuple[Tool, str]:
        """An RTX engine is built on a CPU, with the wheel in our own environment. Plain TensorRT is the user's."""
        is_rtx, is_remote = target.device == "rtx", (toolchain or {}).get("run") == "ssh"
        builds_here = is_rtx and toolchain is None
        tool = Tool(
            toolchain=toolchain,
            search=None,
            own_python=builds_here,
            lock_gpu=not is_rtx,
            reserve_gpu=target.device == "nvidia-gpu" and not is_remote,
        )
        return tool, "tensorrt" if builds_here else "base"

    def default_toolchain(self, target: "Target") -> str | None:
        return None if target.device == "rtx" else target.family

    def missing_tool(self, name: str, target: "Target", path: str | None) -> str | None:
        is_here = target.device == "rtx" or (target.device == "nvidia-gpu" and has_tensorrt(path))
        return None if is_here else how_to_get_one(name, target.device)

    def survey_tools(self, path: str | None) -> Iterator[tuple[str, bool, str]]:
        has_it = has_tensorrt(path)
        yield "TensorRT", has_it, f"python3 {'has' if has_it else 'lacks'} it; only nvidia-gpu needs it here"


PLANNER = TensorRtPlanner()
