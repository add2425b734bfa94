rule bounds_data:
    """Make a data set of the bounds experiment."""
    input:
        download=bounds_download,
    output:
        **BOUNDS_DATA,
        stamp=RUN / "jobs/bounds_data/{dataset}.json",
    log:
        RUN / "logs/bounds_data/{dataset}.log",
    benchmark:
        RUN / "benchmarks/bounds_data/{dataset}.tsv"
    priority: 1
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **pipeline.queued(gpu=False, trains=False),
    params:
        **pipeline.job(bounds.Data),
    shell:
        "python -m deqlab.stages.bounds_data {params.job:q} > {log:q} 2>&1"


rule draws:
    """Take the maxima behind the estimated constants, for a part of the random weights."""
    input:
        **BOUNDS_DATA,
    output:
        draws=RUN / "bounds/{dataset}/{architecture}/part{part}/draws.parquet",
        stamp=RUN / "jobs/draws/{dataset}/{architecture}/{part}.json",
    log:
        RUN / "logs/draws/{dataset}/{architecture}/{part}.log",
    benchmark:
        RUN / "benchmarks/draws/{dataset}/{architecture}/{part}.tsv"
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **pipeline.queued(gpu=True, trains=True),
    params:
        **pipeline.job(bounds.Draws),
    shell:
        "python -m deqlab.stages.draws {params.job:q} > {log:q} 2>&1"


rule constants:
    """Compute an architecture's constants and its bound."""
    input:
        **BOUNDS_DATA,
        parts=draw_files,
    output:
        constants=RUN / "bounds/{dataset}/{architecture}/constants.parquet",
        bounds=RUN / "bounds/{dataset}/{architecture}/bounds.parquet",
        stamp=RUN / "jobs/constants/{dataset}/{architecture}.json",
    log:
        RUN / "logs/constants/{dataset}/{architecture}.log",
    benchmark:
        RUN / "benchmarks/constants/{dataset}/{architecture}.tsv"
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **pipeline.queued(gpu=True, trains=True),
    params:
        **pipeline.job(bounds.Constants),
    shell:
        "python -m deqlab.stages.constants {params.job:q} > {log:q} 2>&1"


rule gaps:
    """Measure one seed's gaps, for random and trained weights."""
    input:
        **BOUNDS_DATA,
    output:
        gaps=RUN / "bounds/{dataset}/{architecture}/seed{seed}/gaps.parquet",
        stamp=RUN / "jobs/gaps/{dataset}/{architecture}/{seed}.json",
    log:
        RUN / "logs/gaps/{dataset}/{architecture}/{seed}.log",
    benchmark:
        RUN / "benchmarks/gaps/{dataset}/{architecture}/{seed}.tsv"
    priority: 1
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **pipeline.queued(gpu=True, trains=True),
    params:
        **pipeline.job(bounds.Gaps),
    shell:
        "python -m deqlab.stages.gaps {params.job:q} > {log:q} 2>&1"


rule reconstruct:
    """Train a CT network at several radii."""
    input:
        **BOUNDS_DATA,
    output:
        reconstructions=RUN / "bounds/{dataset}/{architecture}/reconstructions.parquet",
        ct_images=RUN / "bounds/{dataset}/{architecture}/ct_images.parquet",
        stamp=RUN / "jobs/reconstruct/{dataset}/{architecture}.json",
    log:
        RUN / "logs/reconstruct/{dataset}/{architecture}.log",
    benchmark:
        RUN / "benchmarks/reconstruct/{dataset}/{architecture}.tsv"
    priority: 1
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **pipeline.queued(gpu=True, trains=True),
    params:
        **pipeline.job(bounds.Reconstruct),
    shell:
        "python -m deqlab.stages.reconstruct {params.job:q} > {log:q} 2>&1"


rule ct_controls:
    """Score the CT reconstructions that need no weights."""
    input:
        **BOUNDS_DATA,
    output:
        ct_controls=RUN / "bounds/{dataset}/ct_controls.parquet",
        ct_control_images=RUN / "bounds/{dataset}/ct_control_images.parquet",
        stamp=RUN / "jobs/ct_controls/{dataset}.json",
    log:
        RUN / "logs/ct_controls/{dataset}.log",
    benchmark:
        RUN / "benchmarks/ct_controls/{dataset}.tsv"
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **pipeline.queued(gpu=True, trains=True),
    params:
        **pipeline.job(bounds.CtControls),
    shell:
        "python -m deqlab.stages.ct_controls {params.job:q} > {log:q} 2>&1"


rule stream:
    """Certify one seed's risk from a streamed sample."""
    input:
        **BOUNDS_DATA,
    output:
        risks=RUN / "bounds/{dataset}/{architecture}/seed{seed}/risks.parquet",
        model=RUN / "bounds/{dataset}/{architecture}/seed{seed}/model.safetensors",
        stamp=RUN / "jobs/stream/{dataset}/{architecture}/{seed}.json",
    log:
        RUN / "logs/stream/{dataset}/{architecture}/{seed}.log",
    benchmark:
        RUN / "benchmarks/stream/{dataset}/{architecture}/{seed}.tsv"
    priority: 1
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **pipeline.queued(gpu=True, trains=True),
    params:
        **pipeline.job(bounds.Streaming),
    shell:
        "python -m deqlab.stages.stream {params.job:q} > {log:q} 2>&1"


rule certificate:
    """Compute a PAC-Bayes certificate."""
    input:
        data=certified_data("train.safetensors"),
        problem=certified_data("problem.json"),
    output:
        certificates=RUN / "certificates/{certificate}/certificates.parquet",
        posterior=RUN / "certificates/{certificate}/posterior.safetensors",
        stamp=RUN / "jobs/certificate/{certificate}.json",
    log:
        RUN / "logs/certificate/{certificate}.log",
    benchmark:
        RUN / "benchmarks/certificate/{certificate}.tsv"
    priority: 1
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **pipeline.queued(gpu=True, trains=True),
    params:
        **pipeline.job(bounds.Certify),
    shell:
        "python -m deqlab.stages.certificate {params.job:q} > {log:q} 2>&1"


pipeline.gather(rules.draws, bounds.draws(pipeline.run))
pipeline.gather(rules.constants, bounds.pairs(pipeline.run, further=True))
pipeline.gather(rules.gaps, bounds.gap_studies(pipeline.run))
pipeline.gather(rules.reconstruct, bounds.reconstructions(pipeline.run))
pipeline.gather(rules.ct_controls, bounds.ct_controls(pipeline.run))
pipeline.gather(rules.stream, bounds.streams(pipeline.run))
pipeline.gather(rules.certificate, bounds.certificates(pipeline.run))
