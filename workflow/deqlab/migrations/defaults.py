"""Format 1 left out the settings whose defaults have changed since. Writing them out keeps a stored file's meaning."""

from collections.abc import Mapping
from typing import Any

# What stands below these keys belongs to a class, and may be spelt like one of our settings.
_OPTIONS = {"task", "cell", "model", "options", "optimizer_options", "recipe", "datasets", "architectures"}
# Below these stand names of the user's choice.
_NAMED = {"experiments", "variants", "certificates", "shifts", "hypotheses"}


def with_old_defaults(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return a config, a job's settings or a model's header with the defaults of format 1 written out."""
    return {key: _written_out(key, value) for key, value in settings.items()}


def model_from_format_1(header: Mapping[str, Any]) -> dict[str, Any]:
    migrated = with_old_defaults(header)
    if header["cell"]["class"] == "deqlab.models.baselines:CNN":
        migrated["cell"] = {"channels": "first", **header["cell"]}
    return migrated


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
    return defaults
