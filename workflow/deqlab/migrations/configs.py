"""Saved configs of format 1, which carry no version."""

from collections.abc import Mapping
from typing import Any

from deqlab.migrations.defaults import with_old_defaults

# Every release of format 1 wrote each of these, in each section of its kind.
_RUN_KEYS = {"name", "results_dir", "data_dir", "run", "mnist", "lodopab", "compute", "cluster", "variants"}
_VARIANT_KEYS = {"policy", "depth", "solver", "backward"}
_EXPERIMENT_KEYS = {"seeds", "solver", "backward", "train", "eval_batch_size", "resources"}
_TASKS_WITH_A_SPLIT = ("deqlab.tasks.table:Table", "deqlab.tasks.arrays:Arrays")


def is_format_1(file: Mapping[str, Any]) -> bool:
    """Say whether a file spells out a whole run as those releases did, with every key of every section."""
    experiments, variants = file.get("experiments"), file.get("variants")
    return (
        "format_version" not in file
        and file.keys() >= _RUN_KEYS
        and isinstance(experiments, Mapping)
        and isinstance(variants, Mapping)
        and all(_spells_out(experiment, _EXPERIMENT_KEYS) for experiment in experiments.values())
        and all(variant is None or _spells_out(variant, _VARIANT_KEYS) for variant in variants.values())
    )


def from_format_1(saved: Mapping[str, Any]) -> dict[str, Any]:
    config = with_old_defaults(saved)
    for name, variant in saved["variants"].items():
        if variant:
            # These are laid over the experiment's solvers, and take `at_cap` from there.
            config["variants"][name] |= {"solver": variant["solver"], "backward": variant["backward"]}
    for name, experiment in config["experiments"].items():
        if name == "bounds":
            experiment.setdefault("ct_controls", False)
            experiment["datasets"] = {
                key: task and _with_random_split(task) for key, task in experiment["datasets"].items()
            }
        else:
            experiment.setdefault("paper_claims", True)
            experiment["task"] = _with_random_split(experiment["task"])
    return config


def _with_random_split(task: Mapping[str, Any]) -> dict[str, Any]:
    return {"split": "random", **task} if task.get("class") in _TASKS_WITH_A_SPLIT else dict(task)


def _spells_out(section: Any, keys: set[str]) -> bool:
    return isinstance(section, Mapping) and section.keys() >= keys
