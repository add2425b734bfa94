rule evaluate:
    """Measure one model at every level, with its probes and Gram statistics."""
    input:
        **MODEL_FILES,
        train_data=TRAIN_DATA,
        test_data=TEST_DATA,
    output:
        metrics=EVALUATION_FOLDER / "metrics.parquet",
        metrics_by_example=EVALUATION_FOLDER / "metrics_by_example.parquet",
        control=EVALUATION_FOLDER / "constant_control.parquet",
        commonest=EVALUATION_FOLDER / "commonest.parquet",
        examples=EVALUATION_FOLDER / "examples.parquet",
        mistakes=EVALUATION_FOLDER / "mistakes.parquet",
        gram=EVALUATION_FOLDER / "gram.parquet",
        detection=EVALUATION_FOLDER / "detection.parquet",
        gram_readings=EVALUATION_FOLDER / "gram_readings.parquet",
        detection_readings=EVALUATION_FOLDER / "detection_readings.parquet",
        validation=EVALUATION_FOLDER / "validation.json",
        stamp=RUN / "jobs/evaluate/{experiment}/{variant}/{seed}.json",
    log:
        RUN / "logs/evaluate/{experiment}/{variant}/{seed}.log",
    benchmark:
        RUN / "benchmarks/evaluate/{experiment}/{variant}/{seed}.tsv"
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **pipeline.queued(gpu=True, trains=False),
    params:
        **pipeline.job(shift.Evaluate),
    shell:
        "python -m deqlab.stages.evaluate {params.job:q} > {log:q} 2>&1"


pipeline.gather(rules.evaluate, shift.models(pipeline.run))


rule evaluate_shift:
    """Score one model under a further shift."""
    input:
        **MODEL_FILES,
        data=RUN / "data/{experiment}/shifts/{shift}.safetensors",
    output:
        shifts=EVALUATION_FOLDER / "{shift}/shifts.parquet",
        shifts_by_example=EVALUATION_FOLDER / "{shift}/shifts_by_example.parquet",
        stamp=RUN / "jobs/evaluate_shift/{experiment}/{variant}/{seed}/{shift}.json",
    log:
        RUN / "logs/evaluate_shift/{experiment}/{variant}/{seed}/{shift}.log",
    benchmark:
        RUN / "benchmarks/evaluate_shift/{experiment}/{variant}/{seed}/{shift}.tsv"
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **pipeline.queued(gpu=True, trains=False),
    params:
        **pipeline.job(shift.EvaluateShift),
    shell:
        "python -m deqlab.stages.evaluate_shift {params.job:q} > {log:q} 2>&1"


pipeline.gather(rules.evaluate_shift, shift.shifted_models(pipeline.run))


rule sweep_budgets:
    """Score one model with each number of iterations allowed at test time."""
    input:
        **MODEL_FILES,
        data=TEST_DATA,
    output:
        budgets=EVALUATION_FOLDER / "budgets.parquet",
        budgets_by_example=EVALUATION_FOLDER / "budgets_by_example.parquet",
        stamp=RUN / "jobs/sweep_budgets/{experiment}/{variant}/{seed}.json",
    log:
        RUN / "logs/sweep_budgets/{experiment}/{variant}/{seed}.log",
    benchmark:
        RUN / "benchmarks/sweep_budgets/{experiment}/{variant}/{seed}.tsv"
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **pipeline.queued(gpu=True, trains=False),
    params:
        **pipeline.job(shift.SweepBudgets),
    shell:
        "python -m deqlab.stages.sweep_budgets {params.job:q} > {log:q} 2>&1"


pipeline.gather(rules.sweep_budgets, shift.models(pipeline.run, Study.has_budgets))


rule evaluate_snapshots:
    """Score one model as it was along its training."""
    input:
        **MODEL_FILES,
        weights=MODEL_FOLDER / "snapshots.safetensors",
        data=TEST_DATA,
    output:
        snapshots=EVALUATION_FOLDER / "snapshots.parquet",
        stamp=RUN / "jobs/evaluate_snapshots/{experiment}/{variant}/{seed}.json",
    log:
        RUN / "logs/evaluate_snapshots/{experiment}/{variant}/{seed}.log",
    benchmark:
        RUN / "benchmarks/evaluate_snapshots/{experiment}/{variant}/{seed}.tsv"
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **pipeline.queued(gpu=True, trains=False),
    params:
        **pipeline.job(shift.Measure),
    shell:
        "python -m deqlab.stages.evaluate_snapshots {params.job:q} > {log:q} 2>&1"


pipeline.gather(rules.evaluate_snapshots, shift.models(pipeline.run, Study.has_snapshots))


rule picture_states:
    """Picture one model's state over the iterations."""
    input:
        **MODEL_FILES,
        data=TEST_DATA,
    output:
        states=EVALUATION_FOLDER / "states.parquet",
        stamp=RUN / "jobs/picture_states/{experiment}/{variant}/{seed}.json",
    log:
        RUN / "logs/picture_states/{experiment}/{variant}/{seed}.log",
    benchmark:
        RUN / "benchmarks/picture_states/{experiment}/{variant}/{seed}.tsv"
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **pipeline.queued(gpu=True, trains=False),
    params:
        **pipeline.job(shift.PictureStates),
    shell:
        "python -m deqlab.stages.picture_states {params.job:q} > {log:q} 2>&1"


pipeline.gather(rules.picture_states, shift.pictured_models(pipeline.run))
