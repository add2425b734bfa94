"""Where a run's settings differ from the `paper` preset, which spells out the papers' settings."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from math import prod
from typing import Any

from deqlab.config.yaml_file import read_yaml
from deqlab.core.project import PRESETS
from deqlab.experiments.bounds.plan import datasets_of
from deqlab.experiments.bounds.settings import Bounds
from deqlab.experiments.run_config import BOUNDS, RunConfig
from deqlab.experiments.shift.levels import ordered
from deqlab.experiments.shift.settings import Experiment
from deqlab.tasks.names import as_number

# The papers print none of these. Variants may be added, so only a missing one is a departure.
_OUR_CHOICES = {
    *("resources", "seeds", "search", "eval_batch_size", "gram", "min_accuracy", "greedy_size", "validation_size"),
    *("certificates", "reconstruction", "ct_controls", "streamed", "curves", "validation_share", "primary", "variants"),
    *("probes", "shifts"),
}
# The preset needs a value for these, and the papers give none.
_OUR_GUESSES = """
    blurry_mnist.train.epochs *.train.warmup_steps *.train.clip_norm
    copy.task.*_size copy.cell.target_positions copy.solver.tol copy.*.max_iter copy.*.stop
    rewrite.task.*_size rewrite.solver.tol rewrite.*.max_iter rewrite.*.stop
    rewrite.task.length rewrite.task.letters rewrite.task.operators rewrite.task.ordered_variables
    bounds.delta bounds.n_samples bounds.train.* bounds.architectures.*.width bounds.architectures.*.rank
    bounds.datasets.*.angles bounds.datasets.*.beams bounds.datasets.*.noise bounds.datasets.*.*_size
"""
_ABSENT = "none"


def departures(config: RunConfig) -> list[tuple[str, str, str]]:
    """Return (key, this run's value, the paper's value) for the experiments that run. A guessed value says so."""
    paper, settings = read_yaml(PRESETS / "paper.yaml")["experiments"], config.model_dump()["experiments"]
    # A data set is compared with the paper's whether or not a network is trained on it.
    paper["bounds"]["datasets"] |= paper["bounds"].pop("untrained")["datasets"]
    settings["bounds"] = _as_replicated(config.experiments.bounds)
    rows: list[tuple[str, str, str]] = []
    repeats = {name: each.repeats(name) for name, each in config.shift_experiments.items() if each.running_seeds()}
    tasks = {name: task for name in config.run for task in [name if name == BOUNDS else repeats.get(name)] if task}
    for name, task in tasks.items():
        experiment = config.shift_experiments.get(name)
        # The config's value of a key that is searched is one that no model need have used.
        grid = experiment.search.grid.model_dump(exclude_none=True) if experiment and experiment.search.enabled else {}
        searched = {f"{task}.train.{key}" for key in grid}
        differing = [row for row in _compare(settings[name], paper[task], task) if row[0] not in searched]
        differing += _of_the_method(experiment, paper[task], task) if experiment else ()
        rows += ((name + key.removeprefix(task), ours, theirs) for key, ours, theirs in differing)
    if config.mnist.source == "bundled" and {"blurry_mnist", BOUNDS} & set(tasks.values()):
        rows.insert(0, ("mnist.source", "5,000 bundled digits", "all 70,000 digits"))
    return rows


def _as_replicated(bounds: Bounds) -> dict[str, Any]:
    """Return the settings with the data sets that stand for the paper's, and with MNIST's networks and training."""
    settings = bounds.model_dump()
    for name, dataset in datasets_of(bounds).items():
        group = bounds.group_of(name)
        if dataset.in_paper:
            settings["datasets"][dataset.paper_data] = group.datasets[name]
        if dataset.in_paper and dataset.paper_data == "mnist":
            settings |= group.model_dump(include={"architectures", "estimation", "n_samples", "train"})
    return settings


def _of_the_method(settings: Experiment, paper: Mapping[str, Any], name: str) -> Iterator[tuple[str, str, str]]:
    """The preset has the values that the paper's search chose, so it too departs in skipping that search."""
    if not set(paper["variants"]) <= set(settings.variants):
        yield f"{name}.variants", _show(settings.variants), _show(paper["variants"])
    grid = paper.get("search", {}).get("grid")
    if grid:
        tried = settings.search.grid.model_dump(exclude_none=True) if settings.search.enabled else {}
        if {key: sorted(values) for key, values in tried.items()} != grid:
            value = f"another grid, of {prod(map(len, tried.values()))} points" if tried else "skipped"
            yield f"{name}.search", value, f"a grid of {prod(map(len, grid.values()))} points"
    if settings.gram and settings.gram.definition != "triangle" and name == "blurry_mnist":
        value = "row_sums, and also triangle" if settings.gram.both_definitions else "row_sums"
        yield f"{name}.gram.definition", value, "triangle"


def _compare(settings: Any, paper: Any, path: str) -> Iterator[tuple[str, str, str]]:
    if isinstance(paper, Mapping) and isinstance(settings, Mapping):
        other_class = paper.get("class", settings.get("class")) != settings.get("class")
        for key in ["class"] if other_class else paper:
            if key not in _OUR_CHOICES:
                yield from _compare(settings.get(key), paper[key], f"{path}.{key}")
    elif _show(settings) != _show(paper):
        is_guess = any(fnmatchcase(path, pattern) for pattern in _OUR_GUESSES.split())
        yield path, _show(settings), f"{_show(paper)} (our guess)" if is_guess else _show(paper)


def _show(value: Any) -> str:
    if isinstance(value, list):
        # A level may be a number in quotes.
        return ", ".join(_show(item if as_number(item) is None else as_number(item)) for item in ordered(value))
    if isinstance(value, Mapping):
        return "used"
    return _ABSENT if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)
