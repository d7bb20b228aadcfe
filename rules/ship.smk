# Takes a file that passed its gates. Makes the kit, the bundle and their archives.

from edgekiln.records.steps import (
    AssembleBundle,
    AssembleKit,
    CompileKit,
    DrawDetections,
    OfferKit,
    PackBundle,
    PackKit,
)


rule assemble_kit:
    """Puts together all that the vendor's compiler needs."""
    input:
        plan.inputs(AssembleKit),
    output:
        **plan.outputs(AssembleKit),
    log:
        plan.log(AssembleKit),
    conda:
        plan.environment(AssembleKit)
    threads: 1
    resources:
        mem_mb=plan.memory(1000, 6),
        runtime=10,
    params:
        job=plan.job(AssembleKit),
    shell:
        plan.command(AssembleKit)


rule assemble_bundle:
    """Puts together the bundle of a device that needs no compiler."""
    input:
        plan.inputs(AssembleBundle),
    output:
        **plan.outputs(AssembleBundle),
    log:
        plan.log(AssembleBundle),
    wildcard_constraints:
        job=plan.targets(compiled=False),
    conda:
        plan.environment(AssembleBundle)
    threads: 1
    resources:
        mem_mb=plan.memory(1500, 6),
        runtime=10,
    params:
        job=plan.job(AssembleBundle),
    shell:
        plan.command(AssembleBundle)


rule compile_kit:
    """Runs the kit's script through a toolchain."""
    input:
        plan.inputs(CompileKit),
    output:
        **plan.outputs(CompileKit),
    log:
        plan.log(CompileKit),
    wildcard_constraints:
        job=plan.targets(compiled=True),
    conda:
        plan.environment(CompileKit)
    threads: 1
    resources:
        mem_mb=8000,
        runtime=150,
        gpu=plan.gpus,
    params:
        job=plan.job(CompileKit),
    shell:
        plan.command(CompileKit)


rule pack_kit:
    """Archives a kit."""
    input:
        plan.inputs(PackKit),
    output:
        **plan.outputs(PackKit),
    log:
        plan.log(PackKit),
    localrule: True
    conda:
        plan.environment(PackKit)
    threads: 1
    resources:
        mem_mb=500,
        runtime=10,
    params:
        job=plan.job(PackKit),
    shell:
        plan.command(PackKit)


rule pack_bundle:
    """Archives a bundle."""
    input:
        plan.inputs(PackBundle),
    output:
        **plan.outputs(PackBundle),
    log:
        plan.log(PackBundle),
    localrule: True
    conda:
        plan.environment(PackBundle)
    threads: 1
    resources:
        mem_mb=500,
        runtime=10,
    params:
        job=plan.job(PackBundle),
    shell:
        plan.command(PackBundle)


rule draw_detections:
    """Draws what the demo's ONNX bundle finds."""
    input:
        plan.inputs(DrawDetections),
    output:
        **plan.outputs(DrawDetections),
    log:
        plan.log(DrawDetections),
    localrule: True
    conda:
        plan.environment(DrawDetections)
    threads: 1
    resources:
        mem_mb=500,
        runtime=5,
    params:
        job=plan.job(DrawDetections),
    shell:
        plan.command(DrawDetections)


rule offer_kit:
    """Makes the kit of one combination of a sweep, if its gates passed."""
    input:
        plan.inputs(OfferKit),
    output:
        **plan.outputs(OfferKit),
    log:
        plan.log(OfferKit),
    conda:
        plan.environment(OfferKit)
    threads: 1
    resources:
        mem_mb=plan.memory(1000, 6),
        runtime=10,
    params:
        job=plan.job(OfferKit),
    shell:
        plan.command(OfferKit)
