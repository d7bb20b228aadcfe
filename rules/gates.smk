# Takes the file that ships, and the model it came from. Makes the verdict on it, and the report.


rule check_file:
    """Checks that the file computes the model and keeps the device's limits."""
    input:
        plan.inputs("check_file"),
    output:
        record=".edgekiln/check_file/{job}/step.json",
        checks=".edgekiln/check_file/{job}/checks.json",
        picture=".edgekiln/check_file/{job}/picture.png",
    log:
        ".edgekiln/logs/check_file/{job}.log",
    conda:
        plan.environment("check_file")
    threads: 1
    resources:
        mem_mb=plan.memory(1500, 5),
        runtime=10,
    params:
        job=plan.job("check_file"),
    shell:
        plan.command("check_file")


rule detect_float:
    """Runs the original model on the gate's pictures."""
    input:
        plan.inputs("detect_float"),
    output:
        record=".edgekiln/detect_float/{job}/step.json",
        detections=".edgekiln/detect_float/{job}/detections.json",
    log:
        ".edgekiln/logs/detect_float/{job}.log",
    conda:
        "../envs/onnx.yaml"
    threads: 8
    resources:
        mem_mb=plan.memory(1500, 5),
        runtime=60,
    params:
        job=plan.job("detect_float"),
    shell:
        plan.command("detect_float")


rule detect_shipped:
    """Runs the file that ships on the same pictures."""
    input:
        plan.inputs("detect_shipped"),
    output:
        record=".edgekiln/detect_shipped/{job}/step.json",
        detections=".edgekiln/detect_shipped/{job}/detections.json",
    log:
        ".edgekiln/logs/detect_shipped/{job}.log",
    conda:
        plan.environment("detect_shipped")
    threads: 8
    resources:
        mem_mb=plan.memory(1500, 6),
        runtime=60,
    params:
        job=plan.job("detect_shipped"),
    shell:
        plan.command("detect_shipped")


rule judge_gates:
    """Scores both, and gives the verdict."""
    input:
        plan.inputs("judge_gates"),
    output:
        record=".edgekiln/judge_gates/{job}/step.json",
        verdict=".edgekiln/judge_gates/{job}/verdict.json",
    log:
        ".edgekiln/logs/judge_gates/{job}.log",
    localrule: True
    conda:
        "../envs/onnx.yaml"
    threads: 1
    resources:
        mem_mb=plan.memory(1000, 2),
        runtime=10,
    params:
        job=plan.job("judge_gates"),
    shell:
        plan.command("judge_gates")


rule write_report:
    """Writes the page for whoever decides to ship."""
    input:
        plan.inputs("write_report"),
    output:
        report="artifacts/{job}/report.html",
    log:
        ".edgekiln/logs/write_report/{job}.log",
    localrule: True
    conda:
        "../envs/onnx.yaml"
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        job=plan.job("write_report"),
    shell:
        plan.command("write_report")
