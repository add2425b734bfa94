# The variants with `weights`, as a pattern. It matches nothing if there are none.
IMPORTED = "|".join(re.escape(name) for name, entry in pipeline.config.variants.items() if entry.weights) or "(?!)"
TRAINING_INPUTS = {
    "data": training_data,
    "problem": PROBLEM,
    "start": pretrained("model.safetensors"),
    "start_outcome": pretrained("outcome.json"),
    "depth": depth_source,
}


rule pretrain:
    """Train the weight-tied stack that all variants of a seed start from."""
    input:
        data=TRAIN_DATA,
        problem=PROBLEM,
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
    threads: THREADS
    resources:
        **pipeline.queued(gpu=True, trains=True),
    params:
        **pipeline.job(shift.Pretrain),
    shell:
        "python -m deqlab.stages.train {params.job:q} > {log:q} 2>&1"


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
        **TRAINING_INPUTS,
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
    threads: THREADS
    resources:
        **pipeline.queued(gpu=True, trains=True),
    params:
        **pipeline.job(shift.Trial),
    shell:
        "python -m deqlab.stages.train {params.job:q} > {log:q} 2>&1"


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
    threads: THREADS
    resources:
        **pipeline.queued(gpu=True, trains=False),
    params:
        **pipeline.job(shift.Choose),
    shell:
        "python -m deqlab.stages.choose {params.job:q} > {log:q} 2>&1"


rule train:
    """Train one variant with one seed."""
    input:
        **TRAINING_INPUTS,
        choice=branch(is_searched, then=RUN / "search/{experiment}/{variant}/choice.json"),
    output:
        **MODEL_FILES,
        curves=MODEL_FOLDER / "curves.parquet",
        costs=MODEL_FOLDER / "costs.parquet",
        snapshots=MODEL_FOLDER / "snapshots.safetensors",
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
    threads: THREADS
    resources:
        **pipeline.queued(gpu=True, trains=True),
    params:
        **pipeline.job(shift.Train),
    shell:
        "python -m deqlab.stages.train {params.job:q} > {log:q} 2>&1"


rule import_weights:
    """Take a model that was trained elsewhere."""
    input:
        weights=foreign_weights,
        data=TRAIN_DATA,
        problem=PROBLEM,
        depth=depth_source,
    output:
        **MODEL_FILES,
        costs=MODEL_FOLDER / "costs.parquet",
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
    threads: THREADS
    resources:
        **pipeline.queued(gpu=True, trains=False),
    params:
        **pipeline.job(shift.ImportWeights),
    shell:
        "python -m deqlab.stages.import_weights {params.job:q} > {log:q} 2>&1"


pipeline.gather(rules.pretrain, shift.stacks(pipeline.run, own=False))
pipeline.gather(rules.pretrain_own_cell, shift.stacks(pipeline.run, own=True))
pipeline.gather(rules.choose, shift.searches(pipeline.run))
pipeline.gather(rules.train, shift.models(pipeline.run, Study.is_trained, unlisted=True))
pipeline.gather(rules.import_weights, shift.models(pipeline.run, Study.is_imported, unlisted=True))
