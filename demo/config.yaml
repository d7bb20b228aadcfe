# The demo. The workflow adds this to every project's config, unless the project uses one of these names itself.
models:
  demo_shapes: {cfg: shapes.cfg, weights: shapes.weights, names: shapes.names}
  demo_export: {onnx: shapes.onnx}
datasets:
  demo_pictures: {generated: {count: 200, seed: 1}}
targets:
  demo_kv260:
    model: demo_shapes
    device: kv260
    calibration: &calibration {dataset: demo_pictures, images: 100}
    evaluation: &evaluation {dataset: demo_pictures, skip: 100}
  demo_rtx: {model: demo_shapes, device: rtx, precision: int8, calibration: *calibration, evaluation: *evaluation}
  demo_onnx: {model: demo_shapes, device: onnx, evaluation: *evaluation}
  demo_orin: {model: demo_export, device: jetson-orin, evaluation: *evaluation}
groups:
  demo: [demo_kv260_kit, demo_rtx, demo_onnx, demo_orin_kit]
