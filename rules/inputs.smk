# Takes the sources that config.yaml names. Makes models as typed graphs, and chosen sets of pictures.


rule fetch_source:
    """Downloads a file, or takes it from an archive, and checks it."""
    input:
        plan.inputs("fetch_source"),
    output:
        record=".edgekiln/fetch_source/{job}/step.json",
        file=".edgekiln/fetch_source/{job}/file",
    log:
        ".edgekiln/logs/fetch_source/{job}.log",
    localrule: True
    conda:
        "../envs/base.yaml"
    threads: 1
    resources:
        mem_mb=500,
        runtime=120,
    params:
        job=plan.job("fetch_source"),
    shell:
        plan.command("fetch_source")


rule read_darknet:
    """Reads a cfg and its weights."""
    input:
        plan.inputs("read_darknet"),
    output:
        record=".edgekiln/read_darknet/{job}/step.json",
        model=".edgekiln/read_darknet/{job}/model.npz",
    log:
        ".edgekiln/logs/read_darknet/{job}.log",
    conda:
        "../envs/onnx.yaml"
    threads: 1
    resources:
        mem_mb=plan.memory(1000, 2),
        runtime=5,
    params:
        job=plan.job("read_darknet"),
    shell:
        plan.command("read_darknet")


rule generate_pictures:
    """Draws labelled pictures of shapes."""
    input:
        plan.inputs("generate_pictures"),
    output:
        record=".edgekiln/generate_pictures/{job}/step.json",
        pictures=".edgekiln/generate_pictures/{job}/pictures.zip",
    log:
        ".edgekiln/logs/generate_pictures/{job}.log",
    conda:
        "../envs/onnx.yaml"
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        job=plan.job("generate_pictures"),
    shell:
        plan.command("generate_pictures")


rule select_pictures:
    """Gathers the pictures for a calibration or a gate."""
    input:
        plan.inputs("select_pictures"),
    output:
        record=".edgekiln/select_pictures/{job}/step.json",
        pictures=".edgekiln/select_pictures/{job}/pictures.zip",
    log:
        ".edgekiln/logs/select_pictures/{job}.log",
    conda:
        "../envs/onnx.yaml"
    threads: 1
    resources:
        mem_mb=2000,
        runtime=15,
    params:
        job=plan.job("select_pictures"),
    shell:
        plan.command("select_pictures")
