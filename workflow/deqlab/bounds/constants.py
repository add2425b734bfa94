"""The constants of the bound: certified in closed form, or estimated as the paper does."""

import math

import torch

from deqlab.bounds.covering import Constants
from deqlab.core.seeding import seed_torch
from deqlab.models.ball import BallCell
from deqlab.models.network import Network
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task
from deqlab.training.measuring import model_batches

_POWER_STEPS = 100
_PAPER_CROSS_ENTROPY_CONSTANT = 2.0


def certified_constants(cell: BallCell, c_data: float) -> Constants:
    """Return constants that hold for all weights in the balls and all inputs of norm up to `c_data`."""
    c_state = cell.drive_bound(c_data) / (1 - cell.contraction())
    if "head" in cell.radii:
        c_out, l_loss = cell.gain("head") * c_state, math.sqrt(2)
        loss_at_zero = math.log(len(cell.weights["head"]))
    else:
        # The mean ℓ1 distance to an image in [0, 1].
        c_out, l_loss, loss_at_zero = c_state, 1 / math.sqrt(cell.state_size), 1.0
    return _complete(cell, c_data, c_state, c_out, loss_at_zero + l_loss * c_out, cell.contraction(), l_loss)


@torch.no_grad()
def estimated_constants(network: Network, task: Task, examples: Examples, draws: int, batch_size: int) -> Constants:
    """Return maxima over `examples` and `draws` random weights. They are no suprema."""
    cell = ball_cell(network)
    c_state = c_out = c_loss = l_x = 0.0
    for draw in range(draws):
        seed_torch("constants", draw)
        cell.draw_weights(cell.radii)
        l_x = max(l_x, spectral_norm(cell))
        for batch in model_batches(network, task, examples, batch_size):
            state = network.settle(batch.inputs).state
            outputs = cell.readout(state)
            c_state = max(c_state, float(state.norm(dim=1).max()))
            c_out = max(c_out, float(outputs.norm(dim=1).max()))
            c_loss = max(c_loss, float(task.loss(outputs, batch.targets).max()))
    c_data = float(examples.inputs.flatten(1).norm(dim=1).max())
    l_loss = _PAPER_CROSS_ENTROPY_CONSTANT if "head" in cell.radii else 1 / math.sqrt(cell.state_size)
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
) -> Constants:
    l_psi = cell.weight_lipschitz(c_state, c_data)
    l_state = l_psi / (1 - l_x)
    l_hat = math.hypot(cell.gain("head") * l_state, c_state) if "head" in cell.radii else l_state
    n_params = sum(weight.numel() for weight in cell.parameters())
    return Constants(n_params, c_data, c_state, c_out, cell.parameter_bound(), c_loss, l_x, l_psi, l_hat, l_loss)
