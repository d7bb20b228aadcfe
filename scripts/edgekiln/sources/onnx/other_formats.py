"""Recognises the model files that are not ONNX, by name and by their first bytes. None of them is ever opened."""

import shlex
from pathlib import PurePosixPath

_TF2ONNX = "python -m tf2onnx.convert"
_PYTORCH = (
    "is a PyTorch checkpoint, which edgekiln does not open because loading one can run any code. For an Ultralytics "
    "model, export it with:\n  yolo export model={file} format=onnx\n"
    "For YOLOv5 or v7, run its repository's export.py. For any other model, call torch.onnx.export."
)
_KERAS = f"is a Keras model. Make ONNX of it with:\n  {_TF2ONNX} --keras {{file}} --output {{onnx}}"
_TFLITE = f"is a TensorFlow Lite model. Make ONNX of it with:\n  {_TF2ONNX} --tflite {{file}} --output {{onnx}}"
_GRAPH = (
    "is a TensorFlow graph. Make ONNX of it, with the names of its own input and output, with:\n"
    f"  {_TF2ONNX} --graphdef {{file}} --inputs INPUT:0 --outputs OUTPUT:0 --output {{onnx}}"
)
_SAVED_MODEL = (
    f"is part of a TensorFlow SavedModel. Make ONNX of its folder with:\n  {_TF2ONNX} --saved-model FOLDER "
    "--output model.onnx"
)
_BY_SUFFIX = {
    **dict.fromkeys((".pt", ".pth", ".ckpt", ".torchscript"), _PYTORCH),
    **dict.fromkeys((".h5", ".hdf5", ".keras"), _KERAS),
    ".tflite": _TFLITE,
    ".pb": _GRAPH,
    ".safetensors": "holds weights and no graph. Load it in PyTorch, and call torch.onnx.export.",
    ".engine": "is a TensorRT engine, which cannot be converted. Give the ONNX file that it was built from.",
    **dict.fromkeys((".cfg", ".weights"), "is half of a Darknet model. Give its cfg and its weights together."),
}
_BY_START = {
    b"version https://git-lfs": "is a Git LFS pointer, and not the model. Run `git lfs pull`.",
    b"<": "looks like a web page. Download the file itself.",
    b"PK\3\4": "is a zip archive. If it holds the model, unpack it. If it is a PyTorch checkpoint, export it to ONNX.",
    b"\x80\2": _PYTORCH,
    b"\x89HDF": _KERAS,
}


def advice_by_name(name: str) -> str | None:
    """Return what a file with this name is, and how to make ONNX of it, if its suffix is another format's."""
    path = PurePosixPath(name)
    return _filled(_SAVED_MODEL if path.name == "saved_model.pb" else _BY_SUFFIX.get(path.suffix.lower()), name)


def advice_by_content(name: str, start: bytes) -> str | None:
    """The same, from the first bytes of a file that could not be read as ONNX."""
    known = next((text for magic, text in _BY_START.items() if start.lstrip().startswith(magic)), None)
    return _filled(_TFLITE if start[4:8] == b"TFL3" else known, name)


def _filled(text: str | None, name: str) -> str | None:
    onnx = f"{name.removesuffix(PurePosixPath(name).suffix)}.onnx"
    return text and f"{name} {text.format(file=shlex.quote(name), onnx=shlex.quote(onnx))}"
