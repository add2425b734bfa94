# The variants with `weights`, as a pattern. It matches nothing if there are none.
IMPORTED = "|".join(re.escape(name) for name, own in pipeline.config.variants.items() if own.weights) or "(?!)"


rule pretrain:
    """Train the weight-tied stack that all variants of a seed start from."""
    input:
        data=RUN / "data/{experiment}/train.safetensors",
        problem=RUN / "data/{experiment}/problem.json",
    output:
        model=RUN / "pretrained/{experiment}/seed{seed}/model.safetensors",
        outcome=RUN / "pretrained/{experiment}/seed{seed}/outcome.json",
        curves=RUN / "pretrained/{experiment}/seed{seed}/curves.parquet",
        stamp=RUN / "jobs/pretrain/{experiment}/{seed}.json",
    log:
        RUN / "logs/pretrain/{experiment}/{seed}.log",
    benchmark:
        RUN / "benchmarks/pretrain/{experiment}/{seed}.tsv"
    priority: 3
    conda:
        ENVIRONMENT
    threads: pipeline.config.compute.threads
    resources:
        **pipeline.queued(gpu=True, trains=True),
    params:
        **pipeline.job(shift.Pretrain),
    shell:
        "python -m deqlab.stages.train {params.job:q}"
        " --data={input.data:q} --problem={input.problem:q}"
        " --model={output.model:q} --outcome={output.outcome:q} --curves={output.curves:q}"
        " > {log:q} 2>&1"


use rule pretrain as pretrain_own_cell with:
    output:
        model=RUN / "pretrained/{experiment}/{variant}/seed{seed}/model.safetensors",
        outcome=RUN / "pretrained/{experiment}/{variant}/seed{seed}/outcome.json",
        curves=RUN / "pretrained/{experiment}/{variant}/seed{seed}/curves.parquet",
        stamp=RUN / "jobs/pretrain_own_cell/{experiment}/{variant}/{seed}.json",
    log:
        RUN / "logs/pretrain_own_cell/{experiment}/{variant}/{seed}.log",
    benchmark:
        RUN / "benchmarks/pretrain_own_cell/{experiment}/{variant}/{seed}.tsv"
    params:
        **pipeline.job(shift.Pretrain),


rule search_trial:
    """Train a variant at one point of the search grid."""
    input:
        data=training_data,
        problem=RUN / "data/{experiment}/problem.json",
        start=pretrained("model.safetensors"),
        start_outcome=pretrained("outcome.json"),
        depth=depth_source,
    output:
        model=RUN / "search/{experiment}/{variant}/trial{trial}/model.safetensors",
        outcome=RUN / "search/{experiment}/{variant}/trial{trial}/outcome.json",
        curves=RUN / "search/{experiment}/{variant}/trial{trial}/curves.parquet",
        stamp=RUN / "jobs/search_trial/{experiment}/{variant}/{trial}.json",
    log:
        RUN / "logs/search_trial/{experiment}/{variant}/{trial}.log",
    benchmark:
        RUN / "benchmarks/search_trial/{experiment}/{variant}/{trial}.tsv"
    priority: 2
    conda:
        ENVIRONMENT
    threads: pipeline.config.compute.threads
    resources:
        **pipeline.queued(gpu=True, trains=True),
    params:
        **pipeline.job(shift.Trial),
    shell:
        "python -m deqlab.stages.train {params.job:q}"
        " --data={input.data:q} --problem={input.problem:q} --start={input.start:q}"
        " --start-outcome={input.start_outcome:q} --depth={input.depth:q}"
        " --model={output.model:q} --outcome={output.outcome:q} --curves={output.curves:q}"
        " > {log:q} 2>&1"


rule choose:
    """Pick the best point of the grid on validation data."""
    input:
        trials=trial_files,
        data=training_data,
    output:
        choice=RUN / "search/{experiment}/{variant}/choice.json",
        search=RUN / "search/{experiment}/{variant}/search.parquet",
        stamp=RUN / "jobs/choose/{experiment}/{variant}.json",
    log:
        RUN / "logs/choose/{experiment}/{variant}.log",
    benchmark:
        RUN / "benchmarks/choose/{experiment}/{variant}.tsv"
    priority: 2
    conda:
        ENVIRONMENT
    threads: pipeline.config.compute.threads
    resources:
        **pipeline.queued(gpu=True, trains=False),
    params:
        **pipeline.job(shift.Choose),
    shell:
        "python -m deqlab.stages.choose {params.job:q}"
        " --data={input.data:q}"
        " --choice={output.choice:q} --search={output.search:q}"
        " > {log:q} 2>&1"


rule train:
    """Train one variant with one seed."""
    input:
        data=training_data,
        problem=RUN / "data/{experiment}/problem.json",
        start=pretrained("model.safetensors"),
        start_outcome=pretrained("outcome.json"),
        depth=depth_source,
        choice=branch(is_searched, then=RUN / "search/{experiment}/{variant}/choice.json"),
    output:
        model=RUN / "models/{experiment}/{variant}/seed{seed}/model.safetensors",
        outcome=RUN / "models/{experiment}/{variant}/seed{seed}/outcome.json",
        curves=RUN / "models/{experiment}/{variant}/seed{seed}/curves.parquet",
        snapshots=RUN / "models/{experiment}/{variant}/seed{seed}/snapshots.safetensors",
        stamp=RUN / "jobs/train/{experiment}/{variant}/{seed}.json",
    log:
        RUN / "logs/train/{experiment}/{variant}/{seed}.log",
    benchmark:
        RUN / "benchmarks/train/{experiment}/{variant}/{seed}.tsv"
    wildcard_constraints:
        variant=f"(?!(?:{IMPORTED})/){NAME_PATTERN}",
    priority: 2
    conda:
        ENVIRONMENT
    threads: pipeline.config.compute.threads
    resources:
        **pipeline.queued(gpu=True, trains=True),
    params:
        **pipeline.job(shift.Train),
    shell:
        "python -m deqlab.stages.train {params.job:q}"
        " --data={input.data:q} --problem={input.problem:q} --start={input.start:q}"
        " --start-outcome={input.start_outcome:q} --depth={input.depth:q} --choice={input.choice:q}"
        " --model={output.model:q} --outcome={output.outcome:q} --curves={output.curves:q}"
        " --snapshots={output.snapshots:q}"
        " > {log:q} 2>&1"


rule import_weights:
    """Take a model that was trained elsewhere."""
    input:
        weights=foreign_weights,
        data=RUN / "data/{experiment}/train.safetensors",
        problem=RUN / "data/{experiment}/problem.json",
        depth=depth_source,
    output:
        model=RUN / "models/{experiment}/{variant}/seed{seed}/model.safetensors",
        outcome=RUN / "models/{experiment}/{variant}/seed{seed}/outcome.json",
        stamp=RUN / "jobs/import_weights/{experiment}/{variant}/{seed}.json",
    log:
        RUN / "logs/import_weights/{experiment}/{variant}/{seed}.log",
    benchmark:
        RUN / "benchmarks/import_weights/{experiment}/{variant}/{seed}.tsv"
    wildcard_constraints:
        variant=IMPORTED,
    priority: 2
    conda:
        ENVIRONMENT
    threads: pipeline.config.compute.threads
    resources:
        **pipeline.queued(gpu=True, trains=False),
    params:
        **pipeline.job(shift.ImportWeights),
    shell:
        "python -m deqlab.stages.import_weights {params.job:q}"
        " --weights={input.weights:q} --data={input.data:q} --problem={input.problem:q}"
        " --depth={input.depth:q}"
        " --model={output.model:q} --outcome={output.outcome:q}"
        " > {log:q} 2>&1"


pipeline.gather(rules.pretrain, shift.stacks(pipeline.run, own=False))
pipeline.gather(rules.pretrain_own_cell, shift.stacks(pipeline.run, own=True))
pipeline.gather(rules.choose, shift.searches(pipeline.run))
pipeline.gather(rules.train, shift.models(pipeline.run, Study.is_trained, unlisted=True))
pipeline.gather(rules.import_weights, shift.models(pipeline.run, Study.is_imported, unlisted=True))
