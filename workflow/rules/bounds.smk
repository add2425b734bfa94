rule bounds_data:
    """Make a data set of the bounds experiment."""
    input:
        pipeline.inputs("bounds_data"),
    output:
        **pipeline.outputs("bounds_data"),
    log:
        pipeline.log("bounds_data"),
    benchmark:
        pipeline.benchmark("bounds_data")
    priority: 1
    conda:
        ENVIRONMENT
    threads: pipeline.config.compute.threads
    resources:
        **pipeline.resources("bounds_data", gpu=False, trains=False),
    params:
        **pipeline.params("bounds_data"),
    shell:
        "python -m deqlab.stages.bounds_data {params.job:q} > {log:q} 2>&1"


rule constants:
    """Compute an architecture's constants and its bound."""
    input:
        pipeline.inputs("constants"),
    output:
        **pipeline.outputs("constants"),
    log:
        pipeline.log("constants"),
    benchmark:
        pipeline.benchmark("constants")
    conda:
        ENVIRONMENT
    threads: pipeline.config.compute.threads
    resources:
        **pipeline.resources("constants", gpu=True, trains=True),
    params:
        **pipeline.params("constants"),
    shell:
        "python -m deqlab.stages.constants {params.job:q} > {log:q} 2>&1"


rule gaps:
    """Measure one seed's gaps, for random and trained weights."""
    input:
        pipeline.inputs("gaps"),
    output:
        **pipeline.outputs("gaps"),
    log:
        pipeline.log("gaps"),
    benchmark:
        pipeline.benchmark("gaps")
    priority: 1
    conda:
        ENVIRONMENT
    threads: pipeline.config.compute.threads
    resources:
        **pipeline.resources("gaps", gpu=True, trains=True),
    params:
        **pipeline.params("gaps"),
    shell:
        "python -m deqlab.stages.gaps {params.job:q} > {log:q} 2>&1"


rule reconstruct:
    """Train a CT network at several radii."""
    input:
        pipeline.inputs("reconstruct"),
    output:
        **pipeline.outputs("reconstruct"),
    log:
        pipeline.log("reconstruct"),
    benchmark:
        pipeline.benchmark("reconstruct")
    priority: 1
    conda:
        ENVIRONMENT
    threads: pipeline.config.compute.threads
    resources:
        **pipeline.resources("reconstruct", gpu=True, trains=True),
    params:
        **pipeline.params("reconstruct"),
    shell:
        "python -m deqlab.stages.reconstruct {params.job:q} > {log:q} 2>&1"


rule certificate:
    """Compute a PAC-Bayes certificate."""
    input:
        pipeline.inputs("certificate"),
    output:
        **pipeline.outputs("certificate"),
    log:
        pipeline.log("certificate"),
    benchmark:
        pipeline.benchmark("certificate")
    priority: 1
    conda:
        ENVIRONMENT
    threads: pipeline.config.compute.threads
    resources:
        **pipeline.resources("certificate", gpu=True, trains=True),
    params:
        **pipeline.params("certificate"),
    shell:
        "python -m deqlab.stages.certificate {params.job:q} > {log:q} 2>&1"
