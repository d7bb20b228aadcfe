# Takes the file that ships, and the model it came from. Makes the verdict on it, and the report.

from edgekiln.records.steps import CheckFile, DetectFloat, DetectShipped, JudgeGates, WriteReport


rule check_file:
    """Checks that the file computes the model and keeps the device's limits."""
    input:
        plan.inputs(CheckFile),
    output:
        **plan.outputs(CheckFile),
    log:
        plan.log(CheckFile),
    conda:
        plan.environment(CheckFile)
    threads: 1
    resources:
        mem_mb=plan.memory(1500, 5),
        runtime=10,
    params:
        job=plan.job(CheckFile),
    shell:
        plan.command(CheckFile)


rule detect_float:
    """Runs the original model on the gate's pictures."""
    input:
        plan.inputs(DetectFloat),
    output:
        **plan.outputs(DetectFloat),
    log:
        plan.log(DetectFloat),
    conda:
        plan.environment(DetectFloat)
    threads: 8
    resources:
        mem_mb=plan.memory(1500, 5),
        runtime=60,
    params:
        job=plan.job(DetectFloat),
    shell:
        plan.command(DetectFloat)


rule detect_shipped:
    """Runs the file that ships on the same pictures."""
    input:
        plan.inputs(DetectShipped),
    output:
        **plan.outputs(DetectShipped),
    log:
        plan.log(DetectShipped),
    conda:
        plan.environment(DetectShipped)
    threads: 8
    resources:
        mem_mb=plan.memory(1500, 6),
        runtime=60,
    params:
        job=plan.job(DetectShipped),
    shell:
        plan.command(DetectShipped)


rule judge_gates:
    """Scores both, and gives the verdict."""
    input:
        plan.inputs(JudgeGates),
    output:
        **plan.outputs(JudgeGates),
    log:
        plan.log(JudgeGates),
    localrule: True
    conda:
        plan.environment(JudgeGates)
    threads: 1
    resources:
        mem_mb=plan.memory(1000, 2),
        runtime=10,
    params:
        job=plan.job(JudgeGates),
    shell:
        plan.command(JudgeGates)


rule write_report:
    """Writes the page for whoever decides to ship."""
    input:
        plan.inputs(WriteReport),
    output:
        **plan.outputs(WriteReport),
    log:
        plan.log(WriteReport),
    localrule: True
    conda:
        plan.environment(WriteReport)
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        job=plan.job(WriteReport),
    shell:
        plan.command(WriteReport)
