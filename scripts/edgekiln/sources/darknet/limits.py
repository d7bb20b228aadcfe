"""Limits on a model, well above real use. The largest public cfg has 32 kB, 400 layers and a side of 1,536."""

MAX_TEXT_BYTES = 2 * 1024 * 1024  # of a cfg
MAX_LAYERS = 5_000
MAX_SIDE = 8_192  # of the input, and of every map
MAX_CHANNELS = 65_536
MAX_KERNEL = 256  # also for strides, padding and dilation
MAX_PARAMETERS = 500_000_000  # one ONNX or GraphDef file holds 2 GiB
MAX_TENSOR = 2**30  # values in one layer's output
