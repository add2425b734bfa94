"""A few real updates before any job starts, so that a mistake in a variant's training shows at once."""

import io
import shutil
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from deqlab.config.training import Training
from deqlab.core.errors import InputError
from deqlab.models.network import Network
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Level, Task, knows_levels
from deqlab.training.budget import check_has_flops
from deqlab.training.checkpoint import Checkpoint
from deqlab.training.loop import fit
from deqlab.training.measuring import device_of
from deqlab.training.objective import task_objective

_UPDATES, _RESUMED_AFTER = 4, 3


def try_training(
    network: Network, task: Task, training: Training, examples: Examples, levels: list[Level] | None = None
) -> None:
    """Train `network` on a few stored `examples`, and raise what a job would. They stand for each of `levels`."""
    level_rows = dict.fromkeys(levels or [0.0, 1.0], range(len(examples))) if knows_levels(task) else None
    tries_resuming = bool(training.recipe or training.optimizer_class())
    # The preflight's stand-in for a GPU watches the operations itself.
    has_a_budget, is_real = bool(training.flops), device_of(network).type != "meta"
    # Two segments show all that more would.
    short: dict[str, Any] = {
        "steps": _UPDATES if tries_resuming else 2,
        "epochs": None,
        "flops": None,
        "segments": min(training.segments, 2),
    }
    short |= {"keep": "last", "patience": None}
    training = training.model_copy(update=short | {"warmup_steps": min(training.warmup_steps, 1)})

    def train(checkpoint: Checkpoint | None, on_step: Callable[[int, int], None] | None = None) -> bool:
        objective = task_objective(network, task, training)
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            progress = fit(
                network,
                objective,
                examples,
                training,
                0,
                checkpoint,
                on_step,
                level_rows=level_rows,
                measures_costs=is_real,
            )
        if has_a_budget and progress.spending.meter and not progress.divergence:
            check_has_flops(progress.spending.meter.flops())
        return not progress.divergence

    if not tries_resuming:
        train(None)
        return
    with TemporaryDirectory() as folder:
        latest, midway = Path(folder, "latest"), Path(folder, "midway")

        def keep_midway(step: int, _: int) -> None:
            if step == _RESUMED_AFTER + 1:
                shutil.copy(latest, midway)

        if not train(Checkpoint(latest, 0), keep_midway):
            return
        uninterrupted = {name: tensor.clone() for name, tensor in network.state_dict().items()}
        train(Checkpoint(midway, 0))
    if not all(torch.equal(tensor, uninterrupted[name]) for name, tensor in network.state_dict().items()):
        raise InputError(
            "a resumed run would differ from an unbroken one. A recipe must keep all that changes in its "
            "attributes, and an optimiser in its `state`."
        )
