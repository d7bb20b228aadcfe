"""AMD's tools, and how to get them. Planning imports this, so it needs the standard library alone."""

from edgekiln.runtime.backends.vitis.compile import COMPILER, IMAGE, LICENCE

__all__ = ["COMPILER", "IMAGES", "QUANTIZED_GRAPH", "QUANTIZER", "how_to_get"]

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
