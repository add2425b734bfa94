"""What a network minimises."""

import importlib
from collections import ChainMap
from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from deqlab.config.training import Training
from deqlab.core.errors import InputError
from deqlab.models.network import Network
from deqlab.models.policy import Settled
from deqlab.models.state import flat
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task

# Returns the scalar to minimise, and scalars for the training curve, which are read after the backward pass.
Objective = Callable[[Examples], tuple[Tensor, Mapping[str, Tensor]]]
# extra_loss(network, batch, settled) returns a scalar, or one value for each example.
ExtraLoss = Callable[[Network, Examples, Settled], Tensor]


def task_objective(
    network: Network, task: Task, training: Training | float | None = None, *, penalty: float | None = None
) -> Objective:
    """Return the task's mean loss, plus the terms that `training` asks for.

    - `penalty`·mean(z²), over the real positions of the final state z.
    - `jacobian_penalty`·‖J‖²_F/d, where J is the last layer's Jacobian at z and d the number of z's real entries.
    - The mean of `extra_loss(network, batch, settled)`, a user's function.

    A number in place of `training` is the `penalty` alone. The curve's `loss` leaves all three terms out.
    """
    if training is not None and penalty is not None:
        raise TypeError("give either the training settings or a penalty")
    if isinstance(training, Training):
        state_weight, jacobian_weight = training.penalty, training.jacobian_penalty
        extra_loss = import_extra_loss(training.extra_loss) if training.extra_loss else None
    else:
        state_weight, jacobian_weight, extra_loss = training or penalty or 0.0, 0.0, None

    def objective(stored: Examples) -> tuple[Tensor, Mapping[str, Tensor]]:
        batch = task.collate(stored)
        run = network.begin(batch.inputs)
        settled = run.settle()
        loss = task.loss(network.cell.readout(settled.state), batch.targets).mean()
        # A solver hands back a finite state for a failed sample, which would hide a wrecked model.
        loss = loss.masked_fill(settled.diverged.all(), float("nan"))
        logged = {"loss": loss, "iterations": settled.iterations.mean(dtype=torch.float32)}
        if settled.converged is not None:
            logged["converged"] = settled.converged.mean(dtype=torch.float32)
        if state_weight or jacobian_weight:
            real = network.cell.real_positions(batch.inputs)
            real_share = 1.0 if real is None else real.float().mean()
            if state_weight:
                loss = loss + state_weight * flat(settled.state).square().mean() / real_share
            if jacobian_weight and not settled.diverged.all():
                loss = loss + jacobian_weight * run.jacobian_penalty(settled).mean() / real_share
        if extra_loss:
            loss = loss + _mean_term(extra_loss(network, batch, settled), len(batch))
        return loss, ChainMap(settled.backward_log, logged)  # type: ignore[arg-type]

    return objective


def import_extra_loss(path: str) -> ExtraLoss:
    """Import `package.module:function`."""
    module, _, name = path.partition(":")
    try:
        function: ExtraLoss = getattr(importlib.import_module(module), name)
    except Exception as error:
        raise InputError(
            f"cannot import the extra_loss {path} ({type(error).__name__}: {error}). "
            "Modules are looked up in the working folder and on PYTHONPATH."
        ) from error
    if not callable(function):
        raise InputError(f"the extra_loss {path} must be a function of (network, batch, settled)")
    return function


def _mean_term(term: Tensor, batch_size: int) -> Tensor:
    if not isinstance(term, Tensor) or term.shape not in ((), (batch_size,)):
        found = f"shape {tuple(term.shape)}" if isinstance(term, Tensor) else type(term).__name__
        raise InputError(f"extra_loss must return a scalar tensor or one value for each example, not {found}")
    return term.mean()
