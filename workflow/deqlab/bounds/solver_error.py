"""Solving for a fixed point, together with a proven limit on the distance from the exact one.

The bound is about exact fixed points. Each limit is computed in float64 from the solver's result, and trusts nothing
that the solver did.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from deqlab.bounds.constants import ball_cell
from deqlab.models.admm import Admm, quadratic_of
from deqlab.models.network import Network


class Solved(NamedTuple):
    """In float64. Each row of `states` is within its `distances` of the exact fixed point."""

    states: Tensor
    outputs: Tensor
    distances: Tensor


def checked_solver(network: Network) -> Callable[[Tensor], Solved]:
    """Return a function of a batch of inputs, for the network's present weights."""
    return _by_admm(network, network.policy.steps) if isinstance(network.policy, Admm) else _by_residual(network)


def _by_residual(network: Network) -> Callable[[Tensor], Solved]:
    """For a contraction, ‖T(z) − x*‖ ≤ L_x/(1 − L_x)·‖T(z) − z‖."""
    precise = ball_cell(network).in_float64()
    factor = precise.contraction() / (1 - precise.contraction())

    @torch.no_grad()
    def solve(inputs: Tensor) -> Solved:
        found, embedded = network.settle(inputs).state.double(), precise.embed(inputs.double())
        states = precise.operator()(found, *([embedded] if isinstance(embedded, Tensor) else embedded))
        return Solved(states, precise.readout(states), factor * (states - found).norm(dim=1))

    return solve


@torch.no_grad()
def _by_admm(network: Network, steps: int) -> Callable[[Tensor], Solved]:
    precise = ball_cell(network).in_float64()
    fast, exact = quadratic_of(ball_cell(network)), quadratic_of(precise)

    @torch.no_grad()
    def solve(inputs: Tensor) -> Solved:
        targets = precise.embed(inputs.double())
        assert isinstance(targets, Tensor)
        points = fast.iterate(targets.float(), steps).double()
        states = exact.project(points)
        return Solved(states, precise.readout(states), exact.distance(points, targets))

    return solve
