# Takes the sources that config.yaml names. Makes models as typed graphs, and chosen sets of pictures.

from edgekiln.records.steps import FetchSource, GeneratePictures, SelectPictures
from edgekiln.sources.darknet.plan import ReadDarknet
from edgekiln.sources.onnx.plan import ReadOnnx


rule fetch_source:
    """Downloads a file, or takes it from an archive, and checks it."""
    input:
        plan.inputs(FetchSource),
    output:
        **plan.outputs(FetchSource),
    log:
        plan.log(FetchSource),
    localrule: True
    conda:
        plan.environment(FetchSource)
    threads: 1
    resources:
        mem_mb=500,
        runtime=120,
    params:
        job=plan.job(FetchSource),
    shell:
        plan.command(FetchSource)


rule read_darknet:
    """Reads a cfg and its weights."""
    input:
        plan.inputs(ReadDarknet),
    output:
        **plan.outputs(ReadDarknet),
    log:
        plan.log(ReadDarknet),
    conda:
        plan.environment(ReadDarknet)
    threads: 1
    resources:
        mem_mb=plan.memory(1000, 2),
        runtime=5,
    params:
        job=plan.job(ReadDarknet),
    shell:
        plan.command(ReadDarknet)


rule read_onnx:
    """Reads an ONNX file, and proves the result against it."""
    input:
        plan.inputs(ReadOnnx),
    output:
        **plan.outputs(ReadOnnx),
    log:
        plan.log(ReadOnnx),
    conda:
        plan.environment(ReadOnnx)
    threads: 1
    resources:
        mem_mb=plan.memory(1500, 12),
        runtime=15,
    params:
        job=plan.job(ReadOnnx),
    shell:
        plan.command(ReadOnnx)


rule generate_pictures:
    """Draws labelled pictures of shapes."""
    input:
        plan.inputs(GeneratePictures),
    output:
        **plan.outputs(GeneratePictures),
    log:
        plan.log(GeneratePictures),
    conda:
        plan.environment(GeneratePictures)
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        job=plan.job(GeneratePictures),
    shell:
        plan.command(GeneratePictures)


rule select_pictures:
    """Gathers the pictures for a calibration or a gate."""
    input:
        plan.inputs(SelectPictures),
    output:
        **plan.outputs(SelectPictures),
    log:
        plan.log(SelectPictures),
    conda:
        plan.environment(SelectPictures)
    threads: 1
    resources:
        mem_mb=2000,
        runtime=15,
    params:
        job=plan.job(SelectPictures),
    shell:
        plan.command(SelectPictures)
