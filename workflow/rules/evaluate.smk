rule evaluate:
    """Measure one model at every level, with its probes and Gram statistics."""
    input:
        model=RUN / "models/{experiment}/{variant}/seed{seed}/model.safetensors",
        outcome=RUN / "models/{experiment}/{variant}/seed{seed}/outcome.json",
        train_data=RUN / "data/{experiment}/train.safetensors",
        test_data=RUN / "data/{experiment}/test.safetensors",
    output:
        metrics=RUN / "evaluations/{experiment}/{variant}/seed{seed}/metrics.parquet",
        metrics_by_example=RUN / "evaluations/{experiment}/{variant}/seed{seed}/metrics_by_example.parquet",
        control=RUN / "evaluations/{experiment}/{variant}/seed{seed}/constant_control.parquet",
        commonest=RUN / "evaluations/{experiment}/{variant}/seed{seed}/commonest.parquet",
        examples=RUN / "evaluations/{experiment}/{variant}/seed{seed}/examples.parquet",
        gram=RUN / "evaluations/{experiment}/{variant}/seed{seed}/gram.parquet",
        detection=RUN / "evaluations/{experiment}/{variant}/seed{seed}/detection.parquet",
        gram_readings=RUN / "evaluations/{experiment}/{variant}/seed{seed}/gram_readings.parquet",
        detection_readings=RUN / "evaluations/{experiment}/{variant}/seed{seed}/detection_readings.parquet",
        validation=RUN / "evaluations/{experiment}/{variant}/seed{seed}/validation.json",
        stamp=RUN / "jobs/evaluate/{experiment}/{variant}/{seed}.json",
    log:
        RUN / "logs/evaluate/{experiment}/{variant}/{seed}.log",
    benchmark:
        RUN / "benchmarks/evaluate/{experiment}/{variant}/{seed}.tsv"
    conda:
        ENVIRONMENT
    threads: pipeline.config.compute.threads
    resources:
        **pipeline.queued(gpu=True, trains=False),
    params:
        **pipeline.job(shift.Evaluate),
    shell:
        "python -m deqlab.stages.evaluate {params.job:q}"
        " --model={input.model:q} --outcome={input.outcome:q} --train-data={input.train_data:q}"
        " --test-data={input.test_data:q}"
        " --metrics={output.metrics:q} --metrics-by-example={output.metrics_by_example:q} --control={output.control:q}"
        " --commonest={output.commonest:q} --examples={output.examples:q} --gram={output.gram:q}"
        " --detection={output.detection:q} --gram-readings={output.gram_readings:q}"
        " --detection-readings={output.detection_readings:q} --validation={output.validation:q}"
        " > {log:q} 2>&1"


pipeline.gather(rules.evaluate, shift.models(pipeline.run))


rule evaluate_shift:
    """Score one model under a further shift."""
    input:
        model=RUN / "models/{experiment}/{variant}/seed{seed}/model.safetensors",
        outcome=RUN / "models/{experiment}/{variant}/seed{seed}/outcome.json",
        data=RUN / "data/{experiment}/shifts/{shift}.safetensors",
    output:
        shifts=RUN / "evaluations/{experiment}/{variant}/seed{seed}/{shift}/shifts.parquet",
        shifts_by_example=RUN / "evaluations/{experiment}/{variant}/seed{seed}/{shift}/shifts_by_example.parquet",
        stamp=RUN / "jobs/evaluate_shift/{experiment}/{variant}/{seed}/{shift}.json",
    log:
        RUN / "logs/evaluate_shift/{experiment}/{variant}/{seed}/{shift}.log",
    benchmark:
        RUN / "benchmarks/evaluate_shift/{experiment}/{variant}/{seed}/{shift}.tsv"
    conda:
        ENVIRONMENT
    threads: pipeline.config.compute.threads
    resources:
        **pipeline.queued(gpu=True, trains=False),
    params:
        **pipeline.job(shift.EvaluateShift),
    shell:
        "python -m deqlab.stages.evaluate_shift {params.job:q}"
        " --model={input.model:q} --outcome={input.outcome:q} --data={input.data:q}"
        " --shifts={output.shifts:q} --shifts-by-example={output.shifts_by_example:q}"
        " > {log:q} 2>&1"


pipeline.gather(rules.evaluate_shift, shift.shifted_models(pipeline.run))


rule sweep_budgets:
    """Score one model with each number of iterations allowed at test time."""
    input:
        model=RUN / "models/{experiment}/{variant}/seed{seed}/model.safetensors",
        outcome=RUN / "models/{experiment}/{variant}/seed{seed}/outcome.json",
        data=RUN / "data/{experiment}/test.safetensors",
    output:
        budgets=RUN / "evaluations/{experiment}/{variant}/seed{seed}/budgets.parquet",
        budgets_by_example=RUN / "evaluations/{experiment}/{variant}/seed{seed}/budgets_by_example.parquet",
        stamp=RUN / "jobs/sweep_budgets/{experiment}/{variant}/{seed}.json",
    log:
        RUN / "logs/sweep_budgets/{experiment}/{variant}/{seed}.log",
    benchmark:
        RUN / "benchmarks/sweep_budgets/{experiment}/{variant}/{seed}.tsv"
    conda:
        ENVIRONMENT
    threads: pipeline.config.compute.threads
    resources:
        **pipeline.queued(gpu=True, trains=False),
    params:
        **pipeline.job(shift.SweepBudgets),
    shell:
        "python -m deqlab.stages.sweep_budgets {params.job:q}"
        " --model={input.model:q} --outcome={input.outcome:q} --data={input.data:q}"
        " --budgets={output.budgets:q} --budgets-by-example={output.budgets_by_example:q}"
        " > {log:q} 2>&1"


pipeline.gather(rules.sweep_budgets, shift.models(pipeline.run, Study.has_budgets))


rule evaluate_snapshots:
    """Score one model as it was along its training."""
    input:
        model=RUN / "models/{experiment}/{variant}/seed{seed}/model.safetensors",
        outcome=RUN / "models/{experiment}/{variant}/seed{seed}/outcome.json",
        weights=RUN / "models/{experiment}/{variant}/seed{seed}/snapshots.safetensors",
        data=RUN / "data/{experiment}/test.safetensors",
    output:
        snapshots=RUN / "evaluations/{experiment}/{variant}/seed{seed}/snapshots.parquet",
        stamp=RUN / "jobs/evaluate_snapshots/{experiment}/{variant}/{seed}.json",
    log:
        RUN / "logs/evaluate_snapshots/{experiment}/{variant}/{seed}.log",
    benchmark:
        RUN / "benchmarks/evaluate_snapshots/{experiment}/{variant}/{seed}.tsv"
    conda:
        ENVIRONMENT
    threads: pipeline.config.compute.threads
    resources:
        **pipeline.queued(gpu=True, trains=False),
    params:
        **pipeline.job(shift.Measure),
    shell:
        "python -m deqlab.stages.evaluate_snapshots {params.job:q}"
        " --model={input.model:q} --outcome={input.outcome:q} --weights={input.weights:q}"
        " --data={input.data:q}"
        " --snapshots={output.snapshots:q}"
        " > {log:q} 2>&1"


pipeline.gather(rules.evaluate_snapshots, shift.models(pipeline.run, Study.has_snapshots))


rule picture_states:
    """Picture one model's state over the iterations."""
    input:
        model=RUN / "models/{experiment}/{variant}/seed{seed}/model.safetensors",
        outcome=RUN / "models/{experiment}/{variant}/seed{seed}/outcome.json",
        data=RUN / "data/{experiment}/test.safetensors",
    output:
        states=RUN / "evaluations/{experiment}/{variant}/seed{seed}/states.parquet",
        stamp=RUN / "jobs/picture_states/{experiment}/{variant}/{seed}.json",
    log:
        RUN / "logs/picture_states/{experiment}/{variant}/{seed}.log",
    benchmark:
        RUN / "benchmarks/picture_states/{experiment}/{variant}/{seed}.tsv"
    conda:
        ENVIRONMENT
    threads: pipeline.config.compute.threads
    resources:
        **pipeline.queued(gpu=True, trains=False),
    params:
        **pipeline.job(shift.PictureStates),
    shell:
        "python -m deqlab.stages.picture_states {params.job:q}"
        " --model={input.model:q} --outcome={input.outcome:q} --data={input.data:q} --states={output.states:q}"
        " > {log:q} 2>&1"


pipeline.gather(rules.picture_states, shift.pictured_models(pipeline.run))
