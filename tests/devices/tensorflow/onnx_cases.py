"""Models that between them have every kind of node, and every operator in the table."""

import numpy as np

from edgekiln.model.activations import HARD_SIGMOID, HARD_SWISH, LEAKY
from edgekiln.model.nodes import Activate, AvgPool, ConvTranspose, GlobalAvgPool, Pads, Resize
from edgekiln.runtime.tasks.classification import ClassHead
from edgekiln.runtime.tasks.detection.anchor_free import DistanceHead
from tests.support.foreign_models import attention, conv, maps_model, model_of, tail_model, weights

STEM = {"inputs": ("stem",)}


def transposed(name, size, groups=1, **options):
    return ConvTranspose(
        name=name, weight=weights(4, 3, *size), bias=weights(3 * groups), groups=groups, **options, **STEM
    )


def nodes():
    return maps_model(
        transposed("up", (2, 2), stride=(2, 2), activation=LEAKY),
        transposed("up.cropped", (4, 3), 2, stride=(2, 1), pads=Pads(1, 0, 1, 2)),
        transposed("up.extended", (1, 3), stride=(3, 2), pads=Pads(0, 1, -1, -1)),
        AvgPool(name="valid", size=2, stride=(2, 2), **STEM),
        AvgPool(name="same", size=3, pads=Pads(1, 1, 1, 1), **STEM),
        AvgPool(name="counted", size=3, pads=Pads(1, 1, 1, 1), counts_pads=True, **STEM),
        AvgPool(name="strided", size=3, stride=(2, 2), pads=Pads(1, 1, 1, 1), **STEM),
        *(
            Resize(name=alignment, height=15, width=5, alignment=alignment, **STEM)
            for alignment in ("half_pixel", "align_corners", "asymmetric")
        ),
        conv("swish", "stem", 4, 5, HARD_SWISH),
        Activate(name="gate", activation=HARD_SIGMOID, **STEM),
        attention(),
    )


def detector():
    return model_of([conv("box", "stem", 4, 8), conv("scores", "stem", 4, 2)], [DistanceHead("box", "scores", 2)], "ab")


def classifier():
    return model_of([GlobalAvgPool(name="mean", **STEM), conv("logits", "mean", 4, 3)], [ClassHead("logits")], "abc")


def functions():
    plain = "Relu Sigmoid Tanh Softplus Erf Sin Cos Neg Abs LeakyRelu Elu HardSigmoid HardSwish Mish Gelu Identity"
    text = "".join(f"y{kind} = {kind}(wide)\n" for kind in [*plain.split(), "Softmax", "LogSoftmax"])
    text = f"""
        wide = Mul(x, four)
        {text}
        far = Mul(x, twenty)
        yfar = Cos(far)
        positive = Exp(wide)
        ylog = Log(positive)
        root = Sqrt(positive)
        yroot = Div(root, positive)
        shifted = Sub(x, four)
        yinverse = Reciprocal(shifted)
        ycube = Pow(x, three)
        ypower = Pow(root, third)
        yhalf = Div(x, four)
        yclip = Clip(x, , third)
        yprelu = PRelu(x, slopes)
        ytanh = Gelu<approximate = "tanh">(wide)
        ysum = Sum(x, wide, slopes)
        ymax = Max(x, slopes)
        ymin = Min(slopes, x)
        ychannels = Softmax<axis = 1>(wide)
    """
    return tail_model(text, 20, four=4.0, twenty=20.0, three=3.0, third=0.3, slopes=weights(4, 1, 1))


def reductions():
    text = """
        ymean = ReduceMean(x, last)
        ymax = ReduceMax<keepdims = 0>(x, both)
        ymin = ReduceMin(x, one)
        ysum = ReduceSum<keepdims = 0>(x, one)
        ynorm = ReduceL2(x, both)
        tied = Relu(x)
        best = ArgMax<axis = 1, keepdims = 0>(tied)
        ybest = Cast<to = 1>(best)
        ylayer = LayerNormalization(x, row, row)
        yinstance = InstanceNormalization(x, channel, channel)
        grouped = GroupNormalization<num_groups = 2>(x, channel, channel)
        ygroup = Reshape(grouped, as_map)
        ybatch = BatchNormalization(x, channel, channel, channel, variance)
        yright = MatMul(x, matrix)
        yleft = MatMul(left, x)
        ystack = MatMul(x, stack)
        yvector = MatMul(x, row)
        flat = Flatten(x)
        ygemm = Gemm<transB = 1, alpha = 0.5, beta = 2.0>(flat, dense, channel)
    """
    constants = {"row": weights(8), "channel": weights(4), "variance": np.exp(weights(4)), "dense": weights(4, 192)}
    constants |= {"matrix": weights(8, 3), "left": weights(2, 6), "stack": weights(4, 8, 2)}
    return tail_model(text, 21, last=[-1], both=[2, 3], one=[1], as_map=[1, 4, 6, 8], **constants)


def layouts():
    text = """
        yfirst, unused, ylast = Split<axis = 3>(x, parts)
        ya, yb = Split<axis = 1>(x)
        ystep = Slice(x, starts, stops, axes, steps)
        ygather = Gather<axis = 2>(x, indices)
        ytile = Tile(x, repeats)
        row = Gather<axis = 2>(x, zero)
        raised = Unsqueeze(row, two)
        yexpand = Expand(raised, wide)
        ysqueeze = Squeeze(raised, two)
        ypad = Pad(x, pads, fill)
        yreflect = Pad<mode = "reflect">(x, margins)
        yjoined = Concat<axis = -1>(x, grid)
        shape = Shape(x)
        doubled = Add(x, x)
        back = Transpose(doubled)
        yshaped = Reshape(back, shape)
        deep = SpaceToDepth<blocksize = 2>(x)
        ydcr = DepthToSpace<blocksize = 2>(deep)
        ycrd = DepthToSpace<blocksize = 2, mode = "CRD">(deep)
    """
    constants = {"parts": [1, 3, 4], "starts": [1, -2], "stops": [99, -99], "axes": [-1, 2], "steps": [3, -1]}
    constants |= {"indices": [[5, 0], [-2, 0]], "repeats": [1, 1, 2, 1], "zero": 0, "two": [2], "wide": [1, 1, 10, 1]}
    constants |= {"pads": [0, 1, 0, -1, 0, 0, 2, 1], "margins": [0, 0, 2, 1, 0, 0, 0, 3], "fill": 0.5}
    return tail_model(text, grid=weights(1, 4, 6, 2), **constants)


def maps():
    text = """
        yconv = Conv<group = 2, strides = [2, 1], auto_pad = "SAME_LOWER">(x, kernel, bias)
        rows = Reshape(x, as_rows)
        lines = Conv<pads = [1, 0]>(rows, line)
        ylines = Unsqueeze(lines, zero)
        ymax = MaxPool<kernel_shape = [3, 2], strides = [2, 2], pads = [1, 0, 1, 0], ceil_mode = 1>(x)
        ymean = AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(x)
        ycounted = AveragePool<kernel_shape = [1, 3], pads = [0, 1, 0, 1], count_include_pad = 1>(x)
        yglobal = GlobalAveragePool(x)
        ypeak = GlobalMaxPool(x)
        ynearest = Resize(x, , scales)
        yfloor = Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">(x, , , sizes)
        ylinear = Resize<mode = "linear">(x, , scales)
        ycorners = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(x, , , sizes)
    """
    constants = {"kernel": weights(6, 2, 3, 2), "bias": weights(6), "line": weights(3, 2, 2), "zero": [0]}
    return tail_model(text, as_rows=[2, 2, 48], scales=[1, 1, 2.5, 0.5], sizes=[1, 4, 4, 19], **constants)


CASES = {each.__name__: each for each in (nodes, detector, classifier, functions, reductions, layouts, maps)}
