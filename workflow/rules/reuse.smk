rule reuse:
    """Bring the finished jobs that `reuse` supplies into the run's folder. Their own rules then leave them alone."""
    input:
        clock=CLOCK,
    output:
        FETCHED,
    log:
        RUN / "logs/reuse.log",
    priority: 4
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "python -m deqlab.stages.reuse > {log:q} 2>&1"
