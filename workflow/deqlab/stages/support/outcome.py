"""`outcome.json`: whether a model is usable, and what later jobs need to know of it."""

import math
from typing import Any

from deqlab.analysis.scoring import mean_scores
from deqlab.models.network import Network
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task


def judge_model(
    network: Network, task: Task, examples: Examples, batch_size: int, divergence: str | None
) -> dict[str, Any]:
    """`examples` are the validation data, and `divergence` says why training failed, if it did."""
    validation = {} if divergence else mean_scores(network, task, examples, batch_size)
    if validation and (not math.isfinite(validation["loss"]) or validation["diverged"] == 1):
        divergence, validation = "the validation loss was not finite", {}
    return {
        "status": "diverged" if divergence else "ok",
        "reason": divergence or "",
        # For a DEQ, its mean iteration count: what `depth: auto` means.
        "depth": round(validation["iterations"]) if "iterations" in validation else None,
        "n_params": network.count_weights() - network.count_frozen_weights(),
        "n_frozen": network.count_frozen_weights(),
        "validation": validation,
    }
