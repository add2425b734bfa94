"""The covering-number bound, and its constants: certified in closed form, or estimated as the paper does.

docs/reference/bounds.md derives them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch

from deqlab.bounds.assumptions import (
    check_balls,
    check_targets,
    check_task,
    check_weights,
    has_unit_loss,
    loss_and_gradient,
    obstacle,
    stated_loss,
)
from deqlab.core.errors import InputError
from deqlab.models.ball import BallCell
from deqlab.models.network import Network
from deqlab.seeding import seed_globals
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task
from deqlab.training.measuring import model_batches

Form = Literal["published", "corrected"]

_POWER_STEPS = 100
_PROBED_INPUTS = 8
_PAPER_CROSS_ENTROPY_CONSTANT = 2.0


@dataclass(frozen=True)
class BoundConstants:
    """Bounds (`c_`) on the input, fixed point, output, weights and loss, and Lipschitz constants (`l_`)."""

    n_params: int
    c_data: float
    c_state: float
    c_out: float
    c_params: float
    c_loss: float
    l_x: float
    l_psi: float
    l_hat: float
    l_loss: float

    def bound(self, form: Form, n_samples: int, delta: float) -> float:
        """Return 8·L_ℓ·C_out·√(p/N)·√(1 + ln(1 + r)) + 4·C_ℓ·√(2·ln(4/δ)/N).

        r is 4·L̂·C_params/C_out in the `corrected` form, and that over √N in the `published` one.
        """
        ratio = 4 * self.l_hat * self.c_params / self.c_out / {"published": math.sqrt(n_samples), "corrected": 1}[form]
        complexity = 8 * self.l_loss * self.c_out * math.sqrt(self.n_params / n_samples * (1 + math.log1p(ratio)))
        return complexity + 4 * self.c_loss * math.sqrt(2 * math.log(4 / delta) / n_samples)


def certified_constants(cell: BallCell, c_data: float, task: Task) -> BoundConstants:
    """Return constants that hold for all weights in the balls and all inputs of norm up to `c_data`.

    They rest on what the cell and the task state. `checked_constants` first tries to refute that.
    """
    c_out, problem = _output_bound(cell, c_data), cell.problem
    loss = stated_loss(task, problem, c_out)
    if loss is None:
        raise InputError(f"certified constants for this {problem.kind} need a task that states its loss_constants()")
    is_unit = problem.kind == "tomography" and has_unit_loss(task)
    c_loss = 1.0 if cell.is_clipped and is_unit else loss.maximum
    return _complete(cell, c_data, cell.state_bound(c_data), c_out, c_loss, cell.contraction(), loss.lipschitz)


def checked_constants(cell: BallCell, c_data: float, task: Task, sets: Sequence[Examples]) -> BoundConstants | None:
    """Return the certified constants, or None if something that they need is not stated.

    Raises InputError if `sets` or a draw of weights refute what is stated. The cell's weights are overwritten.
    """
    if not cell.contraction() < 1:
        raise InputError(f"{type(cell).__name__} is no contraction: L_x may reach {cell.contraction():.6g}")
    check_task(task, cell.problem, sets, c_data, _output_bound(cell, c_data))
    for examples in sets:
        check_targets(cell, task, examples)
    check_balls(cell.eval(), task.collate(sets[0][:_PROBED_INPUTS]).inputs, c_data)
    return None if obstacle(cell, task) else certified_constants(cell, c_data, task)


def check_trained(network: Network, c_data: float, task: Task, examples: Examples) -> None:
    """Raise InputError if training, which searches further than any draw, has found weights that exceed a constant."""
    if all(weight.isfinite().all() for weight in network.parameters()):
        check_weights(ball_cell(network), task.collate(examples[:_PROBED_INPUTS]).inputs, c_data)


def _output_bound(cell: BallCell, c_data: float) -> float:
    return cell.gain("head") * cell.state_bound(c_data) if "head" in cell.radii else cell.state_bound(c_data)


@torch.no_grad()
def estimated_constants(
    network: Network, task: Task, examples: Examples, draws: int, batch_size: int
) -> BoundConstants:
    """Return maxima over `examples` and `draws` random weights. They are no suprema."""
    cell = ball_cell(network)
    is_stated = stated_loss(task, cell.problem, 1.0) is not None
    c_data = c_state = c_out = c_loss = l_x = l_loss = 0.0
    for draw in range(draws):
        seed_globals("constants", draw)
        cell.draw_weights(cell.radii)
        l_x = max(l_x, spectral_norm(cell))
        for batch in model_batches(network, task, examples, batch_size):
            state = network.settle(batch.inputs).state
            outputs = cell.readout(state)
            c_data = max(c_data, float(batch.inputs.flatten(1).norm(dim=1).max()))
            c_state = max(c_state, float(state.norm(dim=1).max()))
            c_out = max(c_out, float(outputs.norm(dim=1).max()))
            c_loss = max(c_loss, float(task.loss(outputs, batch.targets).max()))
            if not is_stated:
                l_loss = max(l_loss, float(loss_and_gradient(task, outputs, batch.targets)[1].norm(dim=1).max()))
    stated = stated_loss(task, cell.problem, c_out)
    if cell.problem.kind == "classification" and type(task).loss is Task.loss:
        l_loss = _PAPER_CROSS_ENTROPY_CONSTANT
    elif stated:
        l_loss = stated.lipschitz
    return _complete(cell, c_data, c_state, c_out, c_loss, l_x, l_loss)


@torch.no_grad()
def spectral_norm(cell: BallCell) -> float:
    """Estimate ‖M‖₂ for the cell's present weights by power iteration, from below."""
    multiply, transposed = cell.linear_part()
    vector = torch.randn(1, cell.state_size).to(next(cell.parameters()))
    for _ in range(_POWER_STEPS):
        vector = torch.nn.functional.normalize(transposed(multiply(vector)))
    return float(multiply(vector).norm())


def ball_cell(network: Network) -> BallCell:
    if not isinstance(network.cell, BallCell):
        raise ValueError(
            f"the bound needs a subclass of deqlab.models.ball.BallCell, not {type(network.cell).__name__}"
        )
    return network.cell


def _complete(
    cell: BallCell, c_data: float, c_state: float, c_out: float, c_loss: float, l_x: float, l_loss: float
) -> BoundConstants:
    l_psi = cell.weight_lipschitz(c_state, c_data)
    l_state = l_psi / (1 - l_x)
    l_hat = math.hypot(cell.gain("head") * l_state, c_state) if "head" in cell.radii else l_state
    n_params = sum(weight.numel() for weight in cell.parameters())
    return BoundConstants(n_params, c_data, c_state, c_out, cell.parameter_bound(), c_loss, l_x, l_psi, l_hat, l_loss)
