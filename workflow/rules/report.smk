rule tables:
    """Join the gathered jobs' rows, and judge the claims. A job's stamp lists its files."""
    input:
        stamps=pipeline.gathered,
    output:
        **{name: RUN / f"tables/{name}.parquet" for name in pipeline.table_names},
        experiments=RUN / "tables/experiments.parquet",
        runs=RUN / "tables/runs.parquet",
        hypotheses=RUN / "tables/hypotheses.parquet",
        contrasts=RUN / "tables/contrasts.parquet",
        replication=RUN / "tables/replication.parquet",
        sources=RUN / "tables/sources.parquet",
        claims=RUN / "tables/claims.parquet",
        stamp=RUN / "jobs/tables.json",
    log:
        RUN / "logs/tables.log",
    benchmark:
        RUN / "benchmarks/tables.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **pipeline.job(summaries.Tables),
    shell:
        "python -m deqlab.stages.tables {params.job:q} > {log:q} 2>&1"


rule figure:
    """Execute one figure's notebook. The figure of one experiment is named <figure>/<experiment>."""
    input:
        claims=RUN / "tables/claims.parquet",
        tables=rules.tables.output,
    output:
        png=report(
            RUN / "figures/{figure}.png",
            caption="../report/figure.rst",
            category="Figures",
            labels={"figure": "{figure}"},
        ),
        pdf=RUN / "figures/{figure}.pdf",
        svg=RUN / "figures/{figure}.svg",
        caption=RUN / "figures/{figure}.txt",
        notebook=RUN / "notebooks/{figure}.ipynb",
        stamp=RUN / "jobs/figure/{figure}.json",
    log:
        RUN / "logs/figure/{figure}.log",
    benchmark:
        RUN / "benchmarks/figure/{figure}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        kernels=1,
    params:
        **pipeline.job(summaries.Figure),
        description=figure_description,
    shell:
        "python -m deqlab.stages.figure {params.job:q} > {log:q} 2>&1"


rule report:
    """Write the page that people read, and exports/."""
    input:
        claims=RUN / "tables/claims.parquet",
        tables=rules.tables.output,
        figures=drawn_figures,
    output:
        page=report(RUN / "report.html", caption="../report/page.rst", category="Report"),
        stamp=RUN / "jobs/report.json",
    log:
        RUN / "logs/report.log",
    benchmark:
        RUN / "benchmarks/report.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **pipeline.job(summaries.Report),
    shell:
        "python -m deqlab.stages.report {params.job:q} > {log:q} 2>&1"


rule publish:
    """Copy the finished run to published/, beside its folder, or to `publish_to`. It runs only when named, and then always."""
    input:
        pipeline.publishable,
        page=RUN / "report.html",
    log:
        SCRATCH / "publish.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "python -m deqlab.stages.publish 2>&1 | tee {log:q}"


rule batch:
    """Save the jobs that `reuse` has in no publication or batch, under batches/. It runs only when named, and draws nothing."""
    input:
        pipeline.batchable,
        tables=rules.tables.output,
    log:
        SCRATCH / "batch.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "python -m deqlab.stages.batch 2>&1 | tee {log:q}"
