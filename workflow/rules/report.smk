rule tables:
    """Gather the tables, and judge the claims."""
    input:
        pipeline.inputs("tables"),
    output:
        **pipeline.outputs("tables"),
    log:
        pipeline.log("tables"),
    benchmark:
        pipeline.benchmark("tables")
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **pipeline.params("tables"),
    shell:
        "python -m deqlab.stages.tables {params.job:q} > {log:q} 2>&1"


rule figure:
    """Execute one figure's notebook."""
    input:
        pipeline.inputs("figure"),
    output:
        **pipeline.outputs("figure", without="png"),
        png=report(
            pipeline.outputs("figure")["png"],
            caption="../report/figure.rst",
            category="Figures",
            labels={"figure": "{figure}"},
        ),
    log:
        pipeline.log("figure"),
    benchmark:
        pipeline.benchmark("figure")
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        kernels=1,
    params:
        **pipeline.params("figure"),
    shell:
        "python -m deqlab.stages.figure {params.job:q} > {log:q} 2>&1"


rule report:
    """Write the page that people read."""
    input:
        pipeline.inputs("report"),
    output:
        **pipeline.outputs("report", without="page"),
        page=report(str(pipeline.report), caption="../report/page.rst", category="Report"),
    log:
        pipeline.log("report"),
    benchmark:
        pipeline.benchmark("report")
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **pipeline.params("report"),
    shell:
        "python -m deqlab.stages.report {params.job:q} > {log:q} 2>&1"


rule publish:
    """Copy the finished run to published/, beside its folder. It runs only when named, and then always."""
    input:
        pipeline.report_to_publish,
    log:
        pipeline.publication_log,
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "python -m deqlab.stages.publish 2>&1 | tee {log:q}"
