"""The ONNX operators that Unity's importers have, and the attributes that they ignore."""

from collections.abc import Mapping
from typing import Any

# From the importers' source.
BARRACUDA_1 = frozenset(
    """
    Abs Add And AveragePool BatchNormalization Cast Ceil Clip Concat Constant Conv ConvTranspose DepthToSpace Div
    Dropout Elu Equal Exp Expand Flatten Floor Gather Gemm GlobalAveragePool GlobalMaxPool Greater Identity ImageScaler
    InstanceNormalization LRN LSTM LeakyRelu Less Log LogSoftmax MatMul Max MaxPool Mean Min Mul Multinomial Neg Not
    OneHot Or PRelu Pad Pow RandomNormal RandomNormalLike RandomUniform RandomUniformLike Reciprocal ReduceMax
    ReduceMean ReduceMin ReduceProd ReduceSum Relu Reshape Resize Round Selu Shape Sigmoid Slice Softmax SpaceToDepth
    Sqrt Squeeze Sub Sum Swish Tanh Transpose Unsqueeze Upsample Xor
    """.split()  # noqa: SIM905
)
BARRACUDA_3 = BARRACUDA_1 | frozenset(
    """
    Acos Acosh ArgMax ArgMin Asin Asinh Atan Atanh ConstantOfShape Cos Cosh Erf HardSigmoid LessOrEqual MirrorPad
    NonMaxSuppression NonZero Range RoiAlign ScatterND Sign Sin Sinh Softplus Split Tan Tile TopK Where
    """.split()  # noqa: SIM905
)

# From the manuals of Sentis 1.2, and of the package com.unity.ai.inference that continues it from 2.2.
SENTIS_1 = (BARRACUDA_3 - {"ImageScaler", "MirrorPad", "Swish"}) | frozenset(
    """
    Bernoulli CastLike Celu Compress CumSum Einsum GatherElements GatherND GreaterOrEqual Hardmax HardSwish IsInf IsNaN
    LayerNormalization Mod ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceSumSquare Scatter ScatterElements Shrink
    Size Softsign ThresholdedRelu Trilu
    """.split()  # noqa: SIM905
)
SENTIS_2 = SENTIS_1 | frozenset(
    """
    BitwiseAnd BitwiseNot BitwiseOr BitwiseXor BlackmanWindow DFT GridSample HammingWindow HannWindow MelWeightMatrix
    Mish STFT
    """.split()  # noqa: SIM905
)
SENTIS_NOT_ON_PIXEL_SHADERS = frozenset({"Compress", "Einsum", "LRN", "LSTM", "NonMaxSuppression", "NonZero", "TopK"})

# Attributes that an importer drops, each with the value that it then computes with.
SENTIS_IGNORES: Mapping[str, Mapping[str, Any]] = {
    "MaxPool": {"ceil_mode": 0, "dilations": 1, "storage_order": 0},
    "AveragePool": {"ceil_mode": 0, "count_include_pad": 0},
    "Resize": {"exclude_outside": 0, "antialias": 0},
}
BARRACUDA_IGNORES = {
    **SENTIS_IGNORES,
    "ConvTranspose": {"dilations": 1, "group": 1},
    "Gemm": {"alpha": 1, "beta": 1},
    "Flatten": {"axis": 1},
}
BARRACUDA_1_IGNORES: Mapping[str, Mapping[str, Any]] = {
    "Gemm": {"transA": 0},
    **{f"Reduce{how}": {"keepdims": 1} for how in ("Max", "Mean", "Min", "Prod", "Sum")},
}
