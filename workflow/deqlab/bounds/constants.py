"""The covering-number bound, and its constants: certified in closed form, or estimated as the paper does.

docs/reference/bounds.md derives them.
"""

import math
from collections.abc import Mapping, Sequence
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
# At this relative gain a step, all the steps together would add a millionth. Each takes 0.2 s at the paper's CT size.
_STALLED = 1e-8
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
def maxima_of_draw(network: Network, task: Task, examples: Examples, draw: int, batch_size: int) -> dict[str, float]:
    """Give the network its random weights number `draw`, and return the maxima over `examples`: a row of `draws`."""
    cell = ball_cell(network)
    seed_globals("constants", draw)
    cell.draw_weights(cell.radii)
    row, converged = {"l_x": spectral_norm(cell)}, 0
    for batch in model_batches(network, task, examples, batch_size):
        settled = network.settle(batch.inputs)
        outputs = cell.readout(settled.state)
        losses, gradients = loss_and_gradient(task, outputs, batch.targets)
        vectors = {"c_data": batch.inputs, "c_state": settled.state, "c_out": outputs, "loss_slope": gradients}
        sizes = {name: values.flatten(1).norm(dim=1) for name, values in vectors.items()} | {"c_loss": losses}
        row |= {name: max(row.get(name, 0.0), float(values.max())) for name, values in sizes.items()}
        converged += 0 if settled.converged is None else int(settled.converged.sum())
    return row | {"draw": draw, "n_examples": len(examples), "converged": converged / len(examples)}


def estimated_constants(cell: BallCell, task: Task, draws: Sequence[Mapping[str, float]]) -> BoundConstants:
    """Return the constants that follow from several `maxima_of_draw`. They are no suprema."""
    c_data, c_state, c_out, c_loss, l_x, l_loss = (
        max(row[name] for row in draws) for name in ("c_data", "c_state", "c_out", "c_loss", "l_x", "loss_slope")
    )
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
    estimate = 0.0
    for _ in range(_POWER_STEPS + 1):
        image = multiply(vector)
        previous, estimate = estimate, float(image.double().norm() / vector.double().norm())
        if estimate <= previous * (1 + _STALLED):
            break
        vector = torch.nn.functional.normalize(transposed(image))
    return estimate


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
