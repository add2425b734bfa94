rule pretrain:
    """Train the weight-tied stack that all variants of a seed start from."""
    input:
        pipeline.inputs("pretrain"),
    output:
        **pipeline.outputs("pretrain"),
    log:
        pipeline.log("pretrain"),
    benchmark:
        pipeline.benchmark("pretrain")
    priority: 3
    conda:
        ENVIRONMENT
    threads: pipeline.config.compute.threads
    resources:
        **pipeline.resources("pretrain", gpu=True, trains=True),
    params:
        **pipeline.params("pretrain"),
    shell:
        "python -m deqlab.stages.train {params.job:q} > {log:q} 2>&1"


rule search_trial:
    """Train a variant at one point of the search grid."""
    input:
        pipeline.inputs("search_trial"),
    output:
        **pipeline.outputs("search_trial"),
    log:
        pipeline.log("search_trial"),
    benchmark:
        pipeline.benchmark("search_trial")
    priority: 2
    conda:
        ENVIRONMENT
    threads: pipeline.config.compute.threads
    resources:
        **pipeline.resources("search_trial", gpu=True, trains=True),
    params:
        **pipeline.params("search_trial"),
    shell:
        "python -m deqlab.stages.train {params.job:q} > {log:q} 2>&1"


rule choose:
    """Pick the best point of the grid on validation data."""
    input:
        pipeline.inputs("choose"),
    output:
        **pipeline.outputs("choose"),
    log:
        pipeline.log("choose"),
    benchmark:
        pipeline.benchmark("choose")
    priority: 2
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **pipeline.params("choose"),
    shell:
        "python -m deqlab.stages.choose {params.job:q} > {log:q} 2>&1"


rule train:
    """Train one variant with one seed."""
    input:
        pipeline.inputs("train"),
    output:
        **pipeline.outputs("train"),
    log:
        pipeline.log("train"),
    benchmark:
        pipeline.benchmark("train")
    priority: 2
    conda:
        ENVIRONMENT
    threads: pipeline.config.compute.threads
    resources:
        **pipeline.resources("train", gpu=True, trains=True),
    params:
        **pipeline.params("train"),
    shell:
        "python -m deqlab.stages.train {params.job:q} > {log:q} 2>&1"
