rule download:
    """Fetch a public data set. Compute nodes are often offline, so this stays on the login node."""
    output:
        pipeline.download_marker,
    log:
        pipeline.download_marker + ".log",
    benchmark:
        pipeline.download_marker + ".tsv"
    wildcard_constraints:
        download="mnist|lodopab",
    priority: 4
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "python -m deqlab.stages.download {wildcards.download:q} {output:q} > {log:q} 2>&1"


rule train_data:
    """Make the training and validation data."""
    input:
        pipeline.inputs("train_data"),
    output:
        **pipeline.outputs("train_data"),
    log:
        pipeline.log("train_data"),
    benchmark:
        pipeline.benchmark("train_data")
    priority: 3
    conda:
        ENVIRONMENT
    threads: pipeline.config.compute.threads
    resources:
        **pipeline.resources("train_data", gpu=False, trains=False),
    params:
        **pipeline.params("train_data"),
    shell:
        "python -m deqlab.stages.train_data {params.job:q} > {log:q} 2>&1"


rule test_data:
    """Make the test data. It is a job of its own, so that a new test level reruns no training."""
    input:
        pipeline.inputs("test_data"),
    output:
        **pipeline.outputs("test_data"),
    log:
        pipeline.log("test_data"),
    benchmark:
        pipeline.benchmark("test_data")
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **pipeline.params("test_data"),
    shell:
        "python -m deqlab.stages.test_data {params.job:q} > {log:q} 2>&1"
