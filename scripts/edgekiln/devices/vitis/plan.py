"""The steps that make a DPU's INT8 graph, and how AMD's tools are found."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgekiln.devices.family import ExportInputs, Planner
from edgekiln.devices.operators import plan_operator_check
from edgekiln.devices.vitis.arch import read_arch
from edgekiln.devices.vitis.dpu import Dpu, stock_fingerprint
from edgekiln.devices.vitis.toolchain import COMPILER, IMAGES, QUANTIZED_GRAPH, QUANTIZER, how_to_get, identify_vai_q
from edgekiln.records.export import Substitute
from edgekiln.records.jobs import Input, Job, Made
from edgekiln.records.spec import After, File, Local, Output, Search, StepSpec, Tool
from edgekiln.records.steps import EXPORT_FILE, MODEL_FILE
from edgekiln.records.verdict import MAX_LOSS
from edgekiln.toolchains.select import discover, from_settings
from edgekiln.toolchains.vendor import open_toolchain

if TYPE_CHECKING:
    from edgekiln.config.targets import Target


_SUBSTITUTES: dict[str | bool, Substitute] = {"auto": "auto", "hard-swish": "hard_swish", "leaky": "leaky"}


@dataclass(frozen=True, kw_only=True)
class PrepareDpu(StepSpec[File]):
    rule = "prepare_dpu"
    MODEL, EXPORT = MODEL_FILE, EXPORT_FILE

    model: File
    supported: After[File | None] = None  # see `CheckOperators`
    fingerprint: int
    replace_mish: Substitute | None
    max_loss: float | None  # for `auto`: the points of the task's first metric that the gate allows
    smartcam: bool
    min_fps: float | None
    board: str | None  # only with `min_fps`, so that other targets share the step among boards
    refuses_slow: bool  # a sweep goes on with a model that is too slow, to show its accuracy


@dataclass(frozen=True, kw_only=True)
class DpuQuantizer(StepSpec[File]):
    GRAPH, EXPORT = Output(QUANTIZED_GRAPH), EXPORT_FILE

    model: File
    original: File  # as it was read, before the DPU's rewrites
    prepared: File  # the export.json of those
    pictures: File
    replace_mish: Substitute | None
    tuning: int | None  # None for auto


@dataclass(frozen=True, kw_only=True)
class QuantizeDpu(DpuQuantizer[File]):
    rule = "quantize_dpu"

    split_heads: bool


@dataclass(frozen=True, kw_only=True)
class QuantizeVaiQ(DpuQuantizer[File]):
    rule = "quantize_vai_q"

    tool: Local[Tool]


class VitisPlanner(Planner):
    def hardware(self, target: "Target") -> dict[str, int]:
        if target.arch:
            fingerprint = read_arch(Path(target.arch), target.overlay)
        else:
            fingerprint = target.fingerprint or stock_fingerprint(target.device, target.overlay)
        return {"fingerprint": Dpu.from_fingerprint(fingerprint).fingerprint}  # this refuses an unsupported DPU

    def plan_early_check(self, target: "Target", model: Made) -> Made | None:
        if target.min_fps and not target.is_swept:
            return self._plan_prepare(target, model)[0].file(PrepareDpu.EXPORT)
        return super().plan_early_check(target, model)

    def _plan_prepare(self, target: "Target", model: Made) -> tuple[Job, Substitute | None]:
        fingerprint = self.hardware(target)["fingerprint"]
        substitute = _SUBSTITUTES.get(target.replacement)
        if substitute == "auto" and "hard_swish" not in Dpu.from_fingerprint(fingerprint).conv.activations:
            substitute = "leaky"
        rewrite = PrepareDpu[Input](
            model=model,
            supported=plan_operator_check(target, model),
            fingerprint=fingerprint,
            replace_mish=substitute,
            max_loss=_tolerable_loss(target) if substitute == "auto" else None,
            smartcam=target.overlay == "smartcam",
            min_fps=target.min_fps,
            board=target.device if target.min_fps else None,
            refuses_slow=not target.is_swept,
        )
        return Job(rewrite, target.model), substitute

    def plan_export(self, target: "Target", inputs: ExportInputs) -> Made:
        assert inputs.calibration, "a DPU is always int8"
        prepare, substitute = self._plan_prepare(target, inputs.model)
        shared = DpuQuantizer[Input](
            model=prepare.file(PrepareDpu.MODEL),
            original=inputs.model,
            prepared=prepare.file(PrepareDpu.EXPORT),
            pictures=inputs.calibration,
            replace_mish=substitute,
            tuning=None if target.tuning == "auto" else target.tuning,
        ).values("input", "setting")
        quantize: DpuQuantizer[Input] = QuantizeDpu(**shared, split_heads=target.split_heads)
        if target.quantizer == QUANTIZER:
            quantize = QuantizeVaiQ(**shared, tool=_tool(QUANTIZER, inputs.toolchain))
        return Job(quantize, target.model).file(DpuQuantizer.GRAPH)

    def plan_compile(self, target: "Target", toolchain: dict[str, Any] | None) -> tuple[Tool, str]:
        return _tool(COMPILER, toolchain), "base"

    def identify_tool(self, step: StepSpec[Input], scratch: Path) -> str | None:
        if not isinstance(step, QuantizeVaiQ):
            return super().identify_tool(step, scratch)
        toolchain, timeout = open_toolchain(step.tool)
        return identify_vai_q(toolchain, scratch / "job", timeout=timeout)

    def without_tools(self, target: "Target") -> str:
        return "With `quantizer: edgekiln`, " if target.quantizer == QUANTIZER else ""

    def survey_tools(self, path: str | None) -> Iterator[tuple[str, bool, str]]:
        for program in (COMPILER, QUANTIZER):
            found = discover(program, IMAGES, path=path)
            where = from_settings(found, path=path).describe() if found else "not on PATH, nor in a container image"
            yield program, bool(found), where


def _tolerable_loss(target: "Target") -> float:
    """A limit on AP50:95 counts at half its size, as its default is twice `max_loss`."""
    if not target.evaluation:
        return MAX_LOSS
    limits = target.evaluation.limits
    return min(limits["max_loss"], limits.get("max_ap_loss", math.inf) / 2)


def _tool(program: str, toolchain: dict[str, Any] | None) -> Tool:
    """Our own Python has protobuf, with which `compile` reads the xmodel."""
    search = Search(program=program, images=list(IMAGES), advice=how_to_get(program))
    return Tool(toolchain=toolchain, search=search, own_python=True, lock_gpu=False, reserve_gpu=False)


PLANNER = VitisPlanner()
