"""Saved configs, model headers and job settings of format 1.

That format left out the settings whose defaults have changed since. Writing them out keeps a stored file's meaning.
"""

from collections.abc import Mapping
from typing import Any

# Every release of format 1 wrote each of these, in each section of its kind.
_RUN_KEYS = {"name", "results_dir", "data_dir", "run", "mnist", "lodopab", "compute", "cluster", "variants"}
_VARIANT_KEYS = {"policy", "depth", "solver", "backward"}
_EXPERIMENT_KEYS = {"seeds", "solver", "backward", "train", "eval_batch_size", "resources"}
_TASKS_WITH_A_SPLIT = ("deqlab.tasks.table:Table", "deqlab.tasks.arrays:Arrays")
# What stands below these keys belongs to a class, and may be spelt like one of our settings.
_OPTIONS = {"task", "cell", "model", "options", "optimizer_options", "recipe", "datasets", "architectures"}
# Below these stand names of the user's choice.
_NAMED = {"experiments", "variants", "certificates", "shifts", "hypotheses"}


def upgraded_config(file: Mapping[str, Any]) -> dict[str, Any]:
    """Return a config file in today's format. A saved config of format 1 carries no version, and gets one."""
    return from_format_1(file) | {"format_version": 2} if _is_format_1(file) else dict(file)


def _is_format_1(file: Mapping[str, Any]) -> bool:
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


def with_old_defaults(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return a config, a job's settings or a model's header with the defaults of format 1 written out."""
    return {key: _written_out(key, value) for key, value in settings.items()}


def upgraded_model_header(header: Mapping[str, Any]) -> dict[str, Any]:
    if header["format_version"] != 1:
        return dict(header)
    upgraded = with_old_defaults(header)
    if header["cell"]["class"] == "deqlab.models.baselines:CNN":
        upgraded["cell"] = {"channels": "first", **header["cell"]}
    return upgraded


def _written_out(key: str, section: Any) -> Any:
    if key in _OPTIONS or not isinstance(section, Mapping):
        return section
    if key in _NAMED:
        return {name: _written_out("entry", entry) for name, entry in section.items()}
    if key == "solvers":
        return {method: _written_out("solver", solver) for method, solver in section.items()}
    return _old_defaults(key, section) | with_old_defaults(section)


def _old_defaults(key: str, section: Mapping[str, Any]) -> dict[str, Any]:
    """Each is written only beside the key that makes it matter, so that a variant's `train` still inherits the rest."""
    defaults: dict[str, Any] = {}
    if key in ("solver", "backward") and "method" in section:
        defaults["at_cap"] = "best"
    if key == "gradient" and section.get("method") in ("phantom", "jacobian_free"):
        defaults["advance"] = False
    if key in ("train", "prior_train") and "warmup_steps" in section:
        defaults["decay_after_warmup"] = section["warmup_steps"] in (0, "0")
    if key == "train" and "segments" in section:
        defaults["test_segments"] = None if section["segments"] in (1, "1") else 1
    if key == "gram" and "orders" in section:
        defaults["both_definitions"] = False
    return defaults
