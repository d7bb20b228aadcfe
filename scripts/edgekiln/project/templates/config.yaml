# yaml-language-server: $schema=config.schema.json
#
# `edgekiln add` fills this file in, and you may edit it too. Paths start from this folder.
# `snakemake` alone lists what can be built. An editor with YAML support explains each key from the schema above.

# ONNX files and Darknet detectors. A file is a path, or {url: ..., sha256: ...}.
#   best: {onnx: best.onnx}
#   mine: {cfg: mine.cfg, weights: mine_best.weights, names: obj.names, size: [416, 416]}
models:

# Pictures like those that the device will see: a folder, an archive or a list file. INT8 does best with 100 or more.
# Labels, as YOLO .txt files, COCO JSON or Pascal VOC XML, let the accuracy gate measure AP50.
#   street: {images: photos, labels: photos}
datasets:

# What to build. `snakemake --cores 4 NAME` makes artifacts/NAME/, and NAME_kit stops before the vendor's compiler.
#   kv260_mine: {model: mine, device: kv260, calibration: {dataset: street}}
#   nano_mine: {model: mine, device: jetson-nano, precision: fp16, toolchain: lab-nano}
targets:

# Several targets under one name.
#   nightly: [kv260_mine, nano_mine_kit]
groups:

# Where vendor tools run. Those on PATH, and a Vitis AI image that is already pulled, are found without this.
#   lab-nano: {run: ssh, host: nano.lab}
toolchains:
