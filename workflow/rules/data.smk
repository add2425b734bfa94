rule download:
    """Fetch a public data set. Compute nodes are often offline, so this stays on the login node."""
    output:
        DOWNLOADS / "{download}/.complete",
    log:
        DOWNLOADS / "{download}/.complete.log",
    benchmark:
        DOWNLOADS / "{download}/.complete.tsv"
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
        download=experiment_download,
    output:
        data=TRAIN_DATA,
        problem=PROBLEM,
        stamp=RUN / "jobs/train_data/{experiment}.json",
    log:
        RUN / "logs/train_data/{experiment}.log",
    benchmark:
        RUN / "benchmarks/train_data/{experiment}.tsv"
    priority: 3
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **pipeline.queued(gpu=False, trains=False),
    params:
        **pipeline.job(shift.TrainData),
    shell:
        "python -m deqlab.stages.train_data {params.job:q} > {log:q} 2>&1"


use rule train_data as train_data_own_levels with:
    output:
        data=RUN / "data/{experiment}/variants/{variant}/train.safetensors",
        problem=RUN / "data/{experiment}/variants/{variant}/problem.json",
        stamp=RUN / "jobs/train_data_own_levels/{experiment}/{variant}.json",
    log:
        RUN / "logs/train_data_own_levels/{experiment}/{variant}.log",
    benchmark:
        RUN / "benchmarks/train_data_own_levels/{experiment}/{variant}.tsv"
    params:
        **pipeline.job(shift.TrainData),


rule test_data:
    """Make the test data. It is a job of its own, so that a new test level reruns no training."""
    input:
        download=experiment_download,
    output:
        data=TEST_DATA,
        samples=RUN / "data/{experiment}/samples.parquet",
        stamp=RUN / "jobs/test_data/{experiment}.json",
    log:
        RUN / "logs/test_data/{experiment}.log",
    benchmark:
        RUN / "benchmarks/test_data/{experiment}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **pipeline.job(shift.TestData),
    shell:
        "python -m deqlab.stages.test_data {params.job:q} > {log:q} 2>&1"


rule shift_data:
    """Make the test data of a further shift."""
    input:
        download=experiment_download,
    output:
        data=RUN / "data/{experiment}/shifts/{shift}.safetensors",
        stamp=RUN / "jobs/shift_data/{experiment}/{shift}.json",
    log:
        RUN / "logs/shift_data/{experiment}/{shift}.log",
    benchmark:
        RUN / "benchmarks/shift_data/{experiment}/{shift}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **pipeline.job(shift.ShiftData),
    shell:
        "python -m deqlab.stages.test_data {params.job:q} > {log:q} 2>&1"


pipeline.gather(rules.test_data, shift.experiments(pipeline.run))
