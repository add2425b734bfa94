"""What a network minimises."""

from collections.abc import Callable

from torch import Tensor

from deqlab.models.network import Network
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task

# Returns the scalar to minimise, and scalars for the training curve.
Objective = Callable[[Examples], tuple[Tensor, dict[str, Tensor]]]


def task_objective(network: Network, task: Task, penalty: float) -> Objective:
    """Return the task's mean loss plus penalty·mean(z²), the mean taken over real positions."""

    def objective(stored: Examples) -> tuple[Tensor, dict[str, Tensor]]:
        batch = task.collate(stored)
        settled = network.settle(batch.inputs)
        loss = task.loss(network.cell.readout(settled.state), batch.targets).mean()
        # A solver hands back a finite state for a failed sample, which would hide a wrecked model.
        loss = loss.masked_fill(settled.diverged.all(), float("nan"))
        logged = {"loss": loss, "iterations": settled.iterations.float().mean()}
        if settled.converged is not None:
            logged["converged"] = settled.converged.float().mean()
        if penalty:
            real = network.cell.real_positions(batch.inputs)
            real_share = 1.0 if real is None else real.float().mean()
            loss = loss + penalty * settled.state.square().mean() / real_share
        return loss, logged

    return objective
