"""Earlier training checkpoints. Format 1 held the state of `adam` and `adamw` as tensors named after the weights."""

from collections.abc import Iterable, Mapping
from typing import Any

from torch import Tensor

from deqlab.io.tensors import take_apart

CHECKPOINT_FORMAT = 2
_ADAM_KEYS = {"step": "step", "mean": "exp_avg", "square": "exp_avg_sq"}


def upgrade_checkpoint(
    tensors: Mapping[str, Tensor], header: Mapping[str, Any], weight_names: Iterable[str]
) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Return a checkpoint's tensors and header in today's format. `weight_names` are in the optimiser's order."""
    tensors, header = dict(tensors), dict(header)
    if header.get("checkpoint_format", 1) == 1:
        header.setdefault("recipes", [])
        if header.get("optimizer") is None:
            state = {
                index: {key: tensors.pop(f"{prefix}/{name}") for prefix, key in _ADAM_KEYS.items()}
                for index, name in enumerate(weight_names)
            }
            header["optimizer"] = take_apart([{"state": state}], "the optimizer's state", tensors)
    progress = header["progress"]
    if "spending" not in progress:
        # Its work so far was not measured, so the model will have no training costs.
        point = int(progress["curve"][-1]["step"]) if progress.get("curve") else 0
        spent = {"now": progress["step"], "batch": 0, "warmup": 0, "point": point}
        header["progress"] = progress | {"spending": {"meter": None, "seconds": 0.0, "spent": spent}}
    return tensors, header
