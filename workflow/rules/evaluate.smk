rule evaluate:
    """Measure one model at every level, with its probes and Gram statistics."""
    input:
        pipeline.inputs("evaluate"),
    output:
        **pipeline.outputs("evaluate"),
    log:
        pipeline.log("evaluate"),
    benchmark:
        pipeline.benchmark("evaluate")
    conda:
        ENVIRONMENT
    threads: pipeline.config.compute.threads
    resources:
        **pipeline.resources("evaluate", gpu=True, trains=False),
    params:
        **pipeline.params("evaluate"),
    shell:
        "python -m deqlab.stages.evaluate {params.job:q} > {log:q} 2>&1"
