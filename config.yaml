# The stock project. docs/config.md explains every key, and `edgekiln init` starts a project of your own.

models:
  yolov4: # the official one, with Mish
    cfg:
      url: https://raw.githubusercontent.com/AlexeyAB/darknet/59596d7880f6504768df41d6daa586f5cb2b932f/cfg/yolov4.cfg
      sha256: a6d0f8e5c62cc8378384f75a8159b95fa2964d4162e33351b00ac82e0fc46a34
    weights:
      urls:
        - https://github.com/AlexeyAB/darknet/releases/download/darknet_yolo_v3_optimal/yolov4.weights
        - https://github.com/AlexeyAB/darknet/releases/download/yolov4/yolov4.weights
      sha256: e8a4f6c62188738d86dc6898d82724ec0964d0eb9d2ae0f0a9d53d65d108d562
    names: &coco_names
      url: https://raw.githubusercontent.com/pjreddie/darknet/f6afaabcdf85f77e7aff2ec55c020c0e297c77f9/data/coco.names
      sha256: 634a1132eb33f8091d60f2c346ababe8b905ae08387037aed883953b7329af84
    size: [416, 416]

  yolov4_leaky: # the model behind AMD's own YOLOv4
    cfg:
      url: https://raw.githubusercontent.com/GuoQuanhao/YOLOv4-Paddle/f9567dae6d4d3b1c623b8e67d672dec8a0130dae/cfg/yolov4-leaky-416.cfg
      sha256: f2c0bc906955f1734d7c2e4fd3889cfec72bc618e2c3c824c548d0258ec6f899
    # This link has been reported dead since 2023, and no checksum was published. Put the path of your own copy here,
    # or put the copy, under this name, in a folder that EDGEKILN_MIRROR names.
    weights:
      url: https://drive.google.com/uc?id=1bV4RyU_-PNB78G-OtoTmw1Q7t_q90GKY
      name: yolov4-leaky-416.weights
    names: *coco_names

  yolov4_tiny:
    cfg:
      url: https://raw.githubusercontent.com/AlexeyAB/darknet/59596d7880f6504768df41d6daa586f5cb2b932f/cfg/yolov4-tiny.cfg
      sha256: f858e3724962eedf3ac44e3b6cb3f0c3d9ed067c306bb831f539c578b924c90e
    weights:
      urls:
        - https://github.com/AlexeyAB/darknet/releases/download/darknet_yolo_v4_pre/yolov4-tiny.weights
        - https://github.com/AlexeyAB/darknet/releases/download/yolov4/yolov4-tiny.weights
      sha256: cf9fbfd0f6d4869b35762f56100f50ed05268084078805f0e7989efe5bb8ca87
    names: *coco_names

  yolov3: # at 608 px, as in NVIDIA's yolov3_onnx sample
    cfg:
      url: https://raw.githubusercontent.com/pjreddie/darknet/f6afaabcdf85f77e7aff2ec55c020c0e297c77f9/cfg/yolov3.cfg
      sha256: 22489ea38575dfa36c67a90048e8759576416a79d32dc11e15d2217777b9a953
    weights:
      urls:
        - https://data.pjreddie.com/files/yolov3.weights
        - https://pjreddie.com/media/files/yolov3.weights
        - https://master.dl.sourceforge.net/project/darknet-yolo.mirror/darknet_yolo_v3_optimal/yolov3.weights
      sha256: 523e4e69e1d015393a1b0a441cef1d9c7659e3eb2d7e15f793f060a21b32f297
    names: *coco_names

  yolov3_tiny:
    cfg:
      url: https://raw.githubusercontent.com/AlexeyAB/darknet/59596d7880f6504768df41d6daa586f5cb2b932f/cfg/yolov3-tiny.cfg
      sha256: 84eb7a675ef87c906019ff5a6e0effe275d175adb75100dcb47f0727917dc2c7
    weights:
      urls:
        - https://data.pjreddie.com/files/yolov3-tiny.weights
        - https://pjreddie.com/media/files/yolov3-tiny.weights
      sha256: dccea06f59b781ec1234ddf8d1e94b9519a97f4245748a7d4db75d5b7080a42c
    names: *coco_names
    # The published cfg gives the second head anchors 0,1,2, but the weights were trained with 1,2,3.
    masks: [[3, 4, 5], [1, 2, 3]]

datasets:
  coco: # val2017, 5,000 pictures. The labels are the COCO Consortium's, under CC BY 4.0.
    images:
      url: http://images.cocodataset.org/zips/val2017.zip
      sha256: 4f7e2ccb2866ec5041993c9cf2a952bbed69647b115d0f74da7ce8f4bef82f05
    labels:
      url: http://images.cocodataset.org/annotations/annotations_trainval2017.zip
      sha256: 113a836d90195ee1f884e704da6304dfaaecff1f023f49b6ca93c4aaae470268
      member: annotations/instances_val2017.json

targets:
  kv260_yolov4:
    model: yolov4
    device: kv260
    calibration: &first_100 {dataset: coco, images: 100}
    # About the gap that AMD's model zoo publishes between YOLOv4 and its DPU form.
    evaluation: {dataset: coco, skip: 100, images: 500, max_loss: 8}

  kv260_yolov4_leaky:
    model: yolov4_leaky
    device: kv260
    calibration: *first_100
    evaluation: &next_500 {dataset: coco, skip: 100, images: 500}

  kv260_yolov4_b3136: # AMD's own recipe, for a custom B3136 design
    model: yolov4_leaky
    device: kv260
    fingerprint: 0x101000017010406
    quantizer: vai_q_tensorflow
    calibration: *first_100
    evaluation: {<<: *next_500, max_loss: 8}

  kv260_yolov4_tiny: {model: yolov4_tiny, device: kv260, calibration: *first_100, evaluation: *next_500}
  kv260_yolov3_tiny: {model: yolov3_tiny, device: kv260, calibration: *first_100, evaluation: *next_500}
  rtx_yolov3_tiny: {model: yolov3_tiny, device: rtx}
  onnx_yolov3_tiny: {model: yolov3_tiny, device: onnx}

  # A Jetson's engine is built on the Jetson. Give these a toolchain, or build their kits.
  nano_yolov3: {model: yolov3, device: jetson-nano, precision: fp16}
  orin_yolov4: {model: yolov4, device: jetson-orin, precision: int8, calibration: *first_100, evaluation: *next_500}

groups:
  nightly: [kv260_yolov4, kv260_yolov4_tiny, kv260_yolov3_tiny, rtx_yolov3_tiny, onnx_yolov3_tiny]

publish: published # a folder, or a URL such as s3://bucket/edge

# toolchains:
#   vitis: {run: docker, image: "xilinx/vitis-ai-cpu:2.5.0.1260"}
#   lab-nano: {run: ssh, host: nano.lab}
