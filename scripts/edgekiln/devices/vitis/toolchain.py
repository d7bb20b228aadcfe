"""AMD's tools, and how to get them. Planning imports this, so it needs the standard library alone."""

from pathlib import Path

from edgekiln.errors import KilnError
from edgekiln.runtime.backends.vitis.compile import COMPILER, IMAGE, IN_AMD_ENVIRONMENT, LICENCE
from edgekiln.toolchains.base import Toolchain

__all__ = [
    "COMPILER",
    "IMAGES",
    "QUANTIZED_GRAPH",
    "QUANTIZER",
    "SCRIPT",
    "how_to_get",
    "identify_vai_q",
    "write_script",
]

SCRIPT = "in_vitis_ai.sh"
QUANTIZER = "vai_q_tensorflow"
QUANTIZED_GRAPH = "quantize_eval_model.pb"  # what the quantizer writes, and the compiler reads

# Images that have both tools, in the order in which they are looked for.
IMAGES = (
    IMAGE,
    "xilinx/vitis-ai-cpu:2.5.0",
    "xilinx/vitis-ai-cpu:2.5",
    "xilinx/vitis-ai-tensorflow-cpu:latest",
)


def how_to_get(program: str = COMPILER) -> str:
    """For the end of a message that says that `program` was not found."""
    return (
        f"{program} is part of AMD's Vitis AI, which is free of charge but has its own licence terms:\n"
        f"  {LICENCE}\n"
        "edgekiln neither fetches it nor accepts those terms for you. If you accept them, do one of these:\n"
        f"  - docker pull {IMAGE} (or podman pull); edgekiln then finds the image by itself\n"
        f"  - put {program} on PATH\n"
        "  - name another image, an Apptainer file or an ssh host under `toolchains:` in config.yaml"
    )


def identify_vai_q(toolchain: Toolchain, scratch: Path, *, timeout: float) -> str:
    """For cache keys: the image's digest, and a checksum of the tool's script and of its conda packages' names."""
    scratch.mkdir(parents=True, exist_ok=True)
    write_script(scratch)
    probe = f'tool=$(command -v {QUANTIZER}) && {{ cat "$tool"; ls "${{tool%/*}}/../conda-meta" 2>/dev/null; }} | cksum'
    result = toolchain.run(scratch, ["/bin/sh", SCRIPT, "/bin/sh", "-c", probe], timeout=timeout)
    if result.returncode:
        raise KilnError(f"There is no {QUANTIZER} in {toolchain.describe()}.\n{how_to_get(QUANTIZER)}")
    return f"{toolchain.identity()} {QUANTIZER} {result.output.strip().splitlines()[-1]}".strip()


def write_script(folder: Path) -> None:
    (folder / SCRIPT).write_text(f"tool={QUANTIZER}\n{IN_AMD_ENVIRONMENT}")
