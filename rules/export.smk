# Takes a model. Makes the ONNX or TensorFlow file that ships.


rule quantize_onnx:
    """Fits INT8 weights and scales, as Q/DQ."""
    input:
        plan.inputs("quantize_onnx"),
    output:
        record=".edgekiln/quantize_onnx/{job}/step.json",
        model=".edgekiln/quantize_onnx/{job}/model.onnx",
        export=".edgekiln/quantize_onnx/{job}/export.json",
    log:
        ".edgekiln/logs/quantize_onnx/{job}.log",
    conda:
        "../envs/onnx.yaml"
    threads: 8
    resources:
        mem_mb=plan.memory(2000, 8),
        runtime=120,
    params:
        job=plan.job("quantize_onnx"),
    shell:
        plan.command("quantize_onnx")


rule export_onnx:
    """Writes ONNX for onnxruntime or TensorRT."""
    input:
        plan.inputs("export_onnx"),
    output:
        record=".edgekiln/export_onnx/{job}/step.json",
        model=".edgekiln/export_onnx/{job}/model.onnx",
        export=".edgekiln/export_onnx/{job}/export.json",
    log:
        ".edgekiln/logs/export_onnx/{job}.log",
    conda:
        "../envs/onnx.yaml"
    threads: 1
    resources:
        mem_mb=plan.memory(1000, 6),
        runtime=10,
    params:
        job=plan.job("export_onnx"),
    shell:
        plan.command("export_onnx")


rule export_unity:
    """Writes ONNX in one of Unity's dialects."""
    input:
        plan.inputs("export_unity"),
    output:
        record=".edgekiln/export_unity/{job}/step.json",
        model=".edgekiln/export_unity/{job}/model.onnx",
        export=".edgekiln/export_unity/{job}/export.json",
    log:
        ".edgekiln/logs/export_unity/{job}.log",
    conda:
        "../envs/onnx.yaml"
    threads: 1
    resources:
        mem_mb=plan.memory(1000, 6),
        runtime=10,
    params:
        job=plan.job("export_unity"),
    shell:
        plan.command("export_unity")


rule export_tensorflow:
    """Writes a Keras file and a frozen graph."""
    input:
        plan.inputs("export_tensorflow"),
    output:
        record=".edgekiln/export_tensorflow/{job}/step.json",
        graph=".edgekiln/export_tensorflow/{job}/model.pb",
        keras=".edgekiln/export_tensorflow/{job}/model.h5",
        export=".edgekiln/export_tensorflow/{job}/export.json",
    log:
        ".edgekiln/logs/export_tensorflow/{job}.log",
    conda:
        "../envs/tensorflow.yaml"
    threads: 1
    resources:
        mem_mb=plan.memory(1500, 6),
        runtime=15,
    params:
        job=plan.job("export_tensorflow"),
    shell:
        plan.command("export_tensorflow")
