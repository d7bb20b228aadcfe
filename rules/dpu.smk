# Takes a model and calibration pictures. Makes the INT8 graph that AMD's compiler reads.


rule prepare_dpu:
    """Rewrites the model for one DPU, and checks that it fits."""
    input:
        plan.inputs("prepare_dpu"),
    output:
        record=".edgekiln/prepare_dpu/{job}/step.json",
        model=".edgekiln/prepare_dpu/{job}/model.npz",
        export=".edgekiln/prepare_dpu/{job}/export.json",
    log:
        ".edgekiln/logs/prepare_dpu/{job}.log",
    conda:
        "../envs/onnx.yaml"
    threads: 1
    resources:
        mem_mb=plan.memory(1000, 3),
        runtime=5,
    params:
        job=plan.job("prepare_dpu"),
    shell:
        plan.command("prepare_dpu")


rule quantize_dpu:
    """Fits INT8 weights and fix positions with the DPU's arithmetic."""
    input:
        plan.inputs("quantize_dpu"),
    output:
        record=".edgekiln/quantize_dpu/{job}/step.json",
        graph=".edgekiln/quantize_dpu/{job}/quantize_eval_model.pb",
        export=".edgekiln/quantize_dpu/{job}/export.json",
    log:
        ".edgekiln/logs/quantize_dpu/{job}.log",
    conda:
        "../envs/onnx.yaml"
    threads: 8
    resources:
        mem_mb=plan.memory(2000, 8),
        runtime=120,
    params:
        job=plan.job("quantize_dpu"),
    shell:
        plan.command("quantize_dpu")


rule quantize_vai_q:
    """Has AMD's quantizer do it instead."""
    input:
        plan.inputs("quantize_vai_q"),
    output:
        record=".edgekiln/quantize_vai_q/{job}/step.json",
        graph=".edgekiln/quantize_vai_q/{job}/quantize_eval_model.pb",
        export=".edgekiln/quantize_vai_q/{job}/export.json",
    log:
        ".edgekiln/logs/quantize_vai_q/{job}.log",
    conda:
        "../envs/onnx.yaml"
    threads: 2
    resources:
        mem_mb=plan.memory(4000, 12),
        runtime=240,
    params:
        job=plan.job("quantize_vai_q"),
    shell:
        plan.command("quantize_vai_q")
