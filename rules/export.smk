# Takes a model. Checks that the device can take it, and makes the ONNX or TensorFlow file that ships.

from edgekiln.devices.onnx.plan import ExportOnnx, QuantizeOnnx
from edgekiln.devices.tensorflow.plan import ExportTensorflow
from edgekiln.devices.unity.plan import ExportUnity
from edgekiln.records.steps import CheckOperators


rule check_operators:
    """Refuses a model whose operators the device cannot take. It runs ahead of the slower steps."""
    input:
        plan.inputs(CheckOperators),
    output:
        **plan.outputs(CheckOperators),
    log:
        plan.log(CheckOperators),
    priority: 50
    localrule: True
    conda:
        plan.environment(CheckOperators)
    threads: 1
    resources:
        mem_mb=plan.memory(1000, 3),
        runtime=5,
    params:
        job=plan.job(CheckOperators),
    shell:
        plan.command(CheckOperators)


rule quantize_onnx:
    """Fits INT8 weights and scales, as Q/DQ."""
    input:
        plan.inputs(QuantizeOnnx),
    output:
        **plan.outputs(QuantizeOnnx),
    log:
        plan.log(QuantizeOnnx),
    conda:
        plan.environment(QuantizeOnnx)
    threads: 8
    resources:
        mem_mb=plan.memory(2000, 8),
        runtime=120,
    params:
        job=plan.job(QuantizeOnnx),
    shell:
        plan.command(QuantizeOnnx)


rule export_onnx:
    """Writes ONNX for onnxruntime or TensorRT."""
    input:
        plan.inputs(ExportOnnx),
    output:
        **plan.outputs(ExportOnnx),
    log:
        plan.log(ExportOnnx),
    conda:
        plan.environment(ExportOnnx)
    threads: 1
    resources:
        mem_mb=plan.memory(1000, 6),
        runtime=10,
    params:
        job=plan.job(ExportOnnx),
    shell:
        plan.command(ExportOnnx)


rule export_unity:
    """Writes ONNX in one of Unity's dialects."""
    input:
        plan.inputs(ExportUnity),
    output:
        **plan.outputs(ExportUnity),
    log:
        plan.log(ExportUnity),
    conda:
        plan.environment(ExportUnity)
    threads: 1
    resources:
        mem_mb=plan.memory(1000, 6),
        runtime=10,
    params:
        job=plan.job(ExportUnity),
    shell:
        plan.command(ExportUnity)


rule export_tensorflow:
    """Writes a Keras file and a frozen graph."""
    input:
        plan.inputs(ExportTensorflow),
    output:
        **plan.outputs(ExportTensorflow),
    log:
        plan.log(ExportTensorflow),
    conda:
        plan.environment(ExportTensorflow)
    threads: 1
    resources:
        mem_mb=plan.memory(1500, 6),
        runtime=15,
    params:
        job=plan.job(ExportTensorflow),
    shell:
        plan.command(ExportTensorflow)
