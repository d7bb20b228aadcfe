# Takes a file that passed its gates. Makes the kit, the bundle and their archives.


rule assemble_kit:
    """Puts together all that the vendor's compiler needs."""
    input:
        plan.inputs("assemble_kit"),
    output:
        manifest="artifacts/{job}/kit/manifest.json",
    log:
        ".edgekiln/logs/assemble_kit/{job}.log",
    conda:
        "../envs/onnx.yaml"
    threads: 1
    resources:
        mem_mb=plan.memory(1000, 6),
        runtime=10,
    params:
        job=plan.job("assemble_kit"),
    shell:
        plan.command("assemble_kit")


rule assemble_bundle:
    """Puts together the bundle of a device that needs no compiler."""
    input:
        plan.inputs("assemble_bundle"),
    output:
        manifest="artifacts/{job}/bundle/manifest.json",
    log:
        ".edgekiln/logs/assemble_bundle/{job}.log",
    wildcard_constraints:
        job=plan.targets(compiled=False),
    conda:
        plan.environment("assemble_bundle")
    threads: 1
    resources:
        mem_mb=plan.memory(1500, 6),
        runtime=10,
    params:
        job=plan.job("assemble_bundle"),
    shell:
        plan.command("assemble_bundle")


rule compile_kit:
    """Runs the kit's script through a toolchain."""
    input:
        plan.inputs("compile_kit"),
    output:
        manifest="artifacts/{job}/bundle/manifest.json",
    log:
        ".edgekiln/logs/compile_kit/{job}.log",
    wildcard_constraints:
        job=plan.targets(compiled=True),
    conda:
        plan.environment("compile_kit")
    threads: 1
    resources:
        mem_mb=8000,
        runtime=150,
        gpu=plan.gpus,
    params:
        job=plan.job("compile_kit"),
    shell:
        plan.command("compile_kit")


rule pack_kit:
    """Archives a kit."""
    input:
        plan.inputs("pack_kit"),
    output:
        archive="artifacts/{job}/{job}_kit.tar.gz",
    log:
        ".edgekiln/logs/pack_kit/{job}.log",
    localrule: True
    conda:
        "../envs/base.yaml"
    threads: 1
    resources:
        mem_mb=500,
        runtime=10,
    params:
        job=plan.job("pack_kit"),
    shell:
        plan.command("pack_kit")


rule pack_bundle:
    """Archives a bundle."""
    input:
        plan.inputs("pack_bundle"),
    output:
        archive="artifacts/{job}/{job}.tar.gz",
    log:
        ".edgekiln/logs/pack_bundle/{job}.log",
    localrule: True
    conda:
        "../envs/base.yaml"
    threads: 1
    resources:
        mem_mb=500,
        runtime=10,
    params:
        job=plan.job("pack_bundle"),
    shell:
        plan.command("pack_bundle")


rule draw_detections:
    """Draws what the demo's ONNX bundle finds."""
    input:
        plan.inputs("draw_detections"),
    output:
        picture="artifacts/{job}/detections.jpg",
    log:
        ".edgekiln/logs/draw_detections/{job}.log",
    localrule: True
    conda:
        "../envs/onnx.yaml"
    threads: 1
    resources:
        mem_mb=500,
        runtime=5,
    params:
        job=plan.job("draw_detections"),
    shell:
        plan.command("draw_detections")
