# Takes a model and calibration pictures. Makes the INT8 graph that AMD's compiler reads.

from edgekiln.devices.vitis.plan import PrepareDpu, QuantizeDpu, QuantizeVaiQ


rule prepare_dpu:
    """Rewrites the model for one DPU, and checks that it fits."""
    input:
        plan.inputs(PrepareDpu),
    output:
        **plan.outputs(PrepareDpu),
    log:
        plan.log(PrepareDpu),
    conda:
        plan.environment(PrepareDpu)
    threads: 1
    resources:
        mem_mb=plan.memory(1000, 3),
        runtime=5,
    params:
        job=plan.job(PrepareDpu),
    shell:
        plan.command(PrepareDpu)


rule quantize_dpu:
    """Fits INT8 weights and fix positions with the DPU's arithmetic."""
    input:
        plan.inputs(QuantizeDpu),
    output:
        **plan.outputs(QuantizeDpu),
    log:
        plan.log(QuantizeDpu),
    conda:
        plan.environment(QuantizeDpu)
    threads: 8
    resources:
        mem_mb=plan.memory(2000, 8),
        runtime=120,
    params:
        job=plan.job(QuantizeDpu),
    shell:
        plan.command(QuantizeDpu)


rule quantize_vai_q:
    """Has AMD's quantizer do it instead."""
    input:
        plan.inputs(QuantizeVaiQ),
    output:
        **plan.outputs(QuantizeVaiQ),
    log:
        plan.log(QuantizeVaiQ),
    conda:
        plan.environment(QuantizeVaiQ)
    threads: 2
    resources:
        mem_mb=plan.memory(4000, 12),
        runtime=240,
    params:
        job=plan.job(QuantizeVaiQ),
    shell:
        plan.command(QuantizeVaiQ)
