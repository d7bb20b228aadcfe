"""Small ONNX files of the tasks `classify` and `tensors`, as a user would bring them, and pictures for them."""

import cv2
import numpy as np
import onnx
import onnxruntime

from edgekiln.datasets.shapes import draw_scene

WIDTH, HEIGHT = 48, 32
COLOURS = {"blue": (200, 70, 60), "green": (70, 190, 60), "red": (60, 70, 200)}  # BGR
INPUT = {"mean": 127.5, "std": 255, "resize": "stretch"}
_BODY = """
    first = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(picture, w1, b1)
    rectified = Relu(first)
    second = Conv<pads = [1, 1, 1, 1]>(rectified, w2, b2)
    features = Relu(second)
"""


def _weights(*shape):
    return np.random.default_rng(shape).normal(size=shape) * (2 / np.prod(shape[1:])) ** 0.5


def _model(text, outputs, **constants):
    header = f'<ir_version: 8, opset_import: ["": 13]> g (float[1, 3, {HEIGHT}, {WIDTH}] picture) => ({outputs})'
    proto = onnx.parser.parse_model(f"{header} {{{_BODY}{text}}}")
    body = {"w1": _weights(8, 3, 3, 3), "b1": _weights(8) / 20, "w2": _weights(8, 8, 3, 3), "b2": _weights(8) / 30}
    for name, value in (body | constants).items():
        array = np.asarray(value)
        proto.graph.initializer.append(
            onnx.numpy_helper.from_array(array.astype(np.float32) if array.dtype.kind == "f" else array, name)
        )
    return proto


def run_original(proto, picture):
    """Each output of the user's file by name, for a BGR picture, with no code of edgekiln's."""
    pixels = (cv2.resize(picture, (WIDTH, HEIGHT))[:, :, ::-1] - INPUT["mean"]) / INPUT["std"]
    session = onnxruntime.InferenceSession(proto.SerializeToString(), providers=["CPUExecutionProvider"])
    outputs = session.run(None, {"picture": pixels.transpose(2, 0, 1)[None].astype(np.float32)})
    return dict(zip((each.name for each in proto.graph.output), outputs, strict=True))


def maps_model():
    """A heatmap, the number of each cell's best channel, a vector, and one number."""
    text = """
        logits = Conv(features, w3)
        heat = Sigmoid(logits)
        kinds = ArgMax<axis = 1, keepdims = 0>(logits)
        pooled = GlobalAveragePool(features)
        embedding = Flatten(pooled)
        file = ReduceMean<axes = [1, 2, 3], keepdims = 0>(features)
    """
    outputs = "float[1, 4, 16, 24] heat, int64[1, 16, 24] kinds, float[1, 8] embedding, float[1] file"
    return _model(text, outputs, w3=6 * _weights(4, 8, 1, 1))


def list_model():
    """The cells whose heat passes a threshold, so that the output's length depends on the picture."""
    text = """
        logits = Conv(features, w3)
        hot = Greater(logits, threshold)
        cells = NonZero(hot)
    """
    return _model(text, "int64[4, count] cells", w3=np.abs(_weights(1, 8, 1, 1)), threshold=np.float32(0.5))


def tinted(colour, seed):
    return cv2.addWeighted(scene := draw_scene(seed)[0], 0.6, np.full_like(scene, COLOURS[colour]), 0.4, 0)


def colour_classifier():
    """Its last layer is fitted, by least squares, to tell which colour a picture is tinted with."""
    pooling = "pooled = GlobalAveragePool(features)\n flat = Flatten(pooled)\n"
    body, cases = (
        _model(pooling, "float[1, 8] flat"),
        [(colour, 1000 + seed) for seed, colour in enumerate([*COLOURS] * 12)],
    )
    features = np.array([[*run_original(body, tinted(*case))["flat"][0], 1] for case in cases])
    wanted = 6.0 * np.array([[colour == each for each in COLOURS] for colour, _ in cases])
    fitted = np.linalg.solve(features.T @ features + 0.01 * np.eye(9), features.T @ wanted)
    text = f"{pooling} logits = Gemm(flat, w3, b3)\n scores = Softmax<axis = 1>(logits)"
    proto = _model(text, "float[1, 3] scores", w3=fitted[:-1], b3=fitted[-1])
    onnx.helper.set_model_props(proto, {"names": str(dict(enumerate(COLOURS)))})
    return proto


def write_class_folders(folder, count):
    for index, colour in enumerate(COLOURS):
        (folder / colour).mkdir(parents=True)
        for seed in range(index * count, (index + 1) * count):
            cv2.imwrite(str(folder / colour / f"{seed:03}.png"), tinted(colour, seed))
