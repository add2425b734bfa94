from deqlab.experiments.shift.study import Study, weights_path

# Files that several rules name. A stage takes each input and output of its rule as the argument of the same name.
TRAIN_DATA = RUN / "data/{experiment}/train.safetensors"
TEST_DATA = RUN / "data/{experiment}/test.safetensors"
PROBLEM = RUN / "data/{experiment}/problem.json"
MODEL_FOLDER = RUN / "models/{experiment}/{variant}/seed{seed}"
MODEL_FILES = {"model": MODEL_FOLDER / "model.safetensors", "outcome": MODEL_FOLDER / "outcome.json"}
EVALUATION_FOLDER = RUN / "evaluations/{experiment}/{variant}/seed{seed}"
BOUNDS_DATA = {"data": RUN / "bounds/{dataset}/train.safetensors", "problem": RUN / "bounds/{dataset}/problem.json"}


def study(wildcards):
    return Study(pipeline.run, wildcards.experiment)


def variant(wildcards):
    return study(wildcards).variant(wildcards.variant)


def download_marker(facts):
    """The marker of the data set that a task must wait for, if any."""
    return ancient(DOWNLOADS / facts.download / ".complete") if facts.download else []


def experiment_download(wildcards):
    shift = wildcards.get("shift")
    return download_marker(pipeline.run.tasks[f"{wildcards.experiment}/{shift}" if shift else wildcards.experiment])


def bounds_download(wildcards):
    return download_marker(pipeline.run.tasks[f"bounds/{wildcards.dataset}"])


def training_data(wildcards):
    """A variant with its own `train_levels` has its own data."""
    owner = "{experiment}/variants/{variant}" if variant(wildcards).train_levels else "{experiment}"
    return RUN / "data" / owner / "train.safetensors"


def pretrained(file):
    """A file of the stack that a model starts from."""

    def path(wildcards):
        if not study(wildcards).config.pretraining_for(variant(wildcards)):
            return []
        owner = "{experiment}/{variant}" if variant(wildcards).has_own_stack else "{experiment}"
        return RUN / "pretrained" / owner / f"seed{seed_of(wildcards)}" / file

    return path


def seed_of(wildcards):
    return wildcards.get("seed", study(wildcards).config.search.seed)


def depth_source(wildcards):
    """The outcome of the same seed's DEQ, whose mean iteration count is what `depth: auto` means."""
    if study(wildcards).has_auto_depth(wildcards.variant):
        return RUN / "models/{experiment}/deq" / f"seed{seed_of(wildcards)}" / "outcome.json"
    return []


def is_searched(wildcards):
    return bool(study(wildcards).trials(wildcards.variant))


def trial_files(wildcards):
    trials = study(wildcards).trials(wildcards.variant)
    files = ["model.safetensors", "outcome.json"]
    return expand(RUN / "search/{{experiment}}/{{variant}}/trial{trial}/{file}", trial=trials, file=files)


def foreign_weights(wildcards):
    return ancient(weights_path(variant(wildcards), wildcards.seed))


def draw_files(wildcards):
    parts = bounds.parts_of_draws(pipeline.run, wildcards.dataset)
    return expand(RUN / "bounds/{{dataset}}/{{architecture}}/part{part}/draws.parquet", part=parts)


def certified_data(file):
    def path(wildcards):
        return RUN / "bounds" / pipeline.config.experiments.bounds.certificates[wildcards.certificate].dataset / file

    return path


def drawn_figures(wildcards):
    figures = summaries.drawable(pipeline.run)
    return expand(RUN / "figures/{figure}.{suffix}", figure=figures, suffix=["svg", "pdf", "txt"])


def figure_description(wildcards):
    return summaries.Figure.of(pipeline.run, wildcards.figure).description
