"""Upper limits on a run's settings, so that a typing error is refused before it fills the memory or a queue.

A limit goes by the key's name, wherever that stands. Tasks check their own options, and a user's classes have none.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from deqlab.core.errors import InputError
from deqlab.experiments.run_config import RunConfig

MAX_EXPERIMENTS = 200
MAX_JOBS = 20_000
MAX_CELL_WEIGHTS = 10**8
MAX_UNTIED_DEPTH = 1_000
MAX_GRADIENT_STEPS = 10_000
MAX_SUBSAMPLED = 10**8

# The largest number that a key, or an entry of its list, may be.
LARGEST = {
    **dict.fromkeys(["depth", "segments", "test_segments"], 10_000),
    **dict.fromkeys(["max_iter", "budgets", "budget"], 100_000),
    **dict.fromkeys(["memory", "snapshots", "heads", "expansion", "kernel"], 1_000),
    **dict.fromkeys(["steps", "warmup_steps"], 10**8),
    **dict.fromkeys(["epochs", "decay_every_epochs"], 10**6),
    **dict.fromkeys(["batch_size", "eval_batch_size", "examples_per_draw", "draws", "subsamples"], 10**7),
    **dict.fromkeys(["width", "rank", "max_positions"], 20_000),
    **dict.fromkeys(["n_samples", "n_params", "priors_tried", "train_examples", "test_examples", "examples"], 10**15),
    **dict.fromkeys(["max_minutes", "train_minutes", "other_minutes", "memory_mb"], 10**8),
    "flops": 10**22,
    "orders": 100,
    "threads": 1_024,
}
# The most entries that any list or mapping may have.
MAX_ENTRIES = 1_000
# Below these keys stand names of the user's choice, which may be spelt like a setting.
_NAMED = {"variants", "experiments", "shifts", "hypotheses", "architectures", "datasets", "certificates", "radii"}
_FREE = {"task", "datasets", "options", "optimizer_options"}


def check_limits(config: RunConfig) -> None:
    """Raise InputError, with a line for each setting of the run that is past its limit."""
    settings = config.model_dump()
    settings["experiments"] = {name: settings["experiments"][name] for name in config.run}
    mistakes = list(_too_large(settings, (), is_setting=False)) or list(_too_large_together(config))
    if mistakes:
        raise InputError.listing(mistakes)


def _number(value: Any) -> float:
    """A cell's options and a variant's are not yet typed here, and their own checks name what is no number."""
    if isinstance(value, int | float):
        return value
    with suppress(TypeError, ValueError):
        return float(value)
    return 0


def _too_large(value: Any, keys: tuple[str, ...], is_setting: bool) -> Iterator[str]:
    path, key = ".".join(keys), keys[-1].rpartition(".")[2] if is_setting else ""
    if key in _FREE or (isinstance(value, Mapping) and not _is_built_in(value)):
        return
    if isinstance(value, Mapping | list) and len(value) > MAX_ENTRIES:
        yield f"{path}: may have at most {MAX_ENTRIES:,} entries (got {len(value):,})"
    elif isinstance(value, Mapping):
        for name, part in value.items():
            yield from _too_large(part, (*keys, str(name)), is_setting=key not in _NAMED)
    elif key in LARGEST:
        limit = MAX_GRADIENT_STEPS if keys[-2:] == ("gradient", "steps") else LARGEST[key]
        largest = max(value if isinstance(value, list) else [value], key=_number, default=0)
        if _number(largest) > limit:
            yield f"{path}: should be at most {limit:,} (got {largest})"


def _is_built_in(component: Mapping[str, Any]) -> bool:
    return str(component.get("class", "deqlab.")).startswith("deqlab.")


def _too_large_together(config: RunConfig) -> Iterator[str]:
    for name, experiment in config.shift_experiments.items():
        for variant in experiment.variants:
            yield from _too_large_model(config, name, variant)
    bounds = config.bounds
    drawn = (
        bounds.subsamples * max((max(each.n_samples) for each in bounds.groups_with_gaps()), default=0) if bounds else 0
    )
    if drawn > MAX_SUBSAMPLED:
        yield f"experiments.bounds: `subsamples` × `n_samples` should be at most {MAX_SUBSAMPLED:,} (got {drawn:,})"
    jobs = job_counts(config)
    if sum(jobs.values()) > MAX_JOBS:
        most = max(jobs, key=jobs.__getitem__)
        yield (
            f"experiments.{most}: its seeds, variants and grids make {jobs[most]:,} of the run's "
            f"{sum(jobs.values()):,} jobs, and the limit is {MAX_JOBS:,}. Lower them, or split the run."
        )


def _too_large_model(config: RunConfig, experiment_name: str, name: str) -> Iterator[str]:
    experiment, variant = config.shift_experiments[experiment_name], config.variants[name]
    depth = variant.depth or experiment.depth
    layers = int(depth) if variant.policy == "untied" and depth != "auto" else 1
    owner = f"variants.{name}" if variant.model or variant.cell or layers > 1 else f"experiments.{experiment_name}"
    if variant.model:
        key, sizes, weights = "model", "`width` or its `layers`", _plain_weights(variant.model)
    else:
        key, sizes, weights = "cell", "`width`", layers * _square_weights({**(experiment.cell or {}), **variant.cell})
    if layers > MAX_UNTIED_DEPTH:
        yield f"{owner}.depth: an untied network may have at most {MAX_UNTIED_DEPTH:,} layers (got {layers})"
    elif weights > MAX_CELL_WEIGHTS:
        yield (
            f"{owner}.{key}: its layers would have {weights:,.0f} weights, and the limit is {MAX_CELL_WEIGHTS:,}. "
            f"Lower its {sizes}."
        )


def _square_weights(cell: Mapping[str, Any]) -> float:
    """Count the weights that grow with the square of a built-in cell's width, since the preflight builds the cell."""
    matrices = {
        "deqlab.models.transformer:TransformerCell": 4 + 2 * _number(cell.get("expansion", 4)),
        "deqlab.models.convolution1d:Convolution1dCell": 2 * _number(cell.get("kernel", 3)),
    }.get(str(cell.get("class")), 1)
    return matrices * max(_number(cell.get("width")), 0) ** 2 if _is_built_in(cell) else 0


def _plain_weights(model: Mapping[str, Any]) -> float:
    """Count likewise for a built-in plain model. A CNN's last block, with its doubled channels, outweighs the rest."""
    width, layers = _number(model.get("width", 16)), _number(model.get("layers", 2))
    if model["class"] == "deqlab.models.baselines:CNN":
        return 9 * width**2 * (2 ** (2 * layers - 3) if layers <= 8 else layers)
    return (layers - 1) * width**2 if _is_built_in(model) else 0


def job_counts(config: RunConfig) -> dict[str, int]:
    """Count each experiment's jobs that come once per seed or per point of a grid, without listing them."""
    counts = {}
    for name, experiment in config.shift_experiments.items():
        variants = [config.variants[variant] for variant in experiment.variants]
        per_model = 2 + len(experiment.shifts) + bool(experiment.budgets) + bool(experiment.snapshots)
        pretrained = [variant for variant in variants if experiment.pretraining_for(variant)]
        stacks = bool(experiment.pretrain) + sum(variant.has_own_stack for variant in pretrained)
        trials = sum(math.prod(map(len, grid.values())) for grid in map(experiment.grid_for, variants) if grid)
        counts[name] = len(experiment.running_seeds()) * (per_model * len(variants) + stacks) + trials
    bounds = config.bounds
    if bounds:
        per_pair = [(group, group.estimation.n_parts()) for group in bounds.all_groups()]
        per_pair += [(group, len(group.running_seeds())) for group in bounds.groups_with_gaps()]
        counts["bounds"] = sum(len(group.datasets) * len(group.architectures) * count for group, count in per_pair)
        streamed = sum(len(bounds.group_of(name).architectures) for name in bounds.streamed_datasets())
        counts["bounds"] += streamed * len(bounds.streamed_seeds())
    return counts
