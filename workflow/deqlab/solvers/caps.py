"""What a solver would return at several caps, from one solve without a gradient: its steps do not depend on its cap."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.linalg import vector_norm

from deqlab.solvers._autograd import check_on_the_whole_batch
from deqlab.solvers._layer import Layer
from deqlab.solvers._loops import find_watching
from deqlab.solvers._torch_modes import without_default_tf32
from deqlab.solvers.base import Operator, Solution, State, Status, apply_checked, choose_rows
from deqlab.solvers.methods import Picard, Solver


@torch.no_grad()
def solve_at_caps(
    f: Callable[..., State], z0: State, inputs: Sequence[Tensor], solver: Solver, caps: Collection[int]
) -> dict[int, Solution[State]]:
    """Return what `solve` gives with each of the `caps` as `max_iter`. The solver's must be the highest of them."""
    layer = Layer(f, z0, inputs, per_sample=True)
    with without_default_tf32(layer.start.device):
        solutions = _at_caps(layer.forward.call, layer.start, layer.inputs, solver, caps)
        check_on_the_whole_batch(layer, solutions[solver.max_iter])
    return _unpacked(layer, solutions)


@torch.no_grad()
def solve_and_unroll(
    f: Callable[..., State],
    z0: State,
    inputs: Sequence[Tensor],
    solver: Picard,
    caps: Collection[int],
    depths: Collection[int],
) -> tuple[dict[int, Solution[State]], dict[int, State]]:
    """As `solve_at_caps`, and also return the state after each of the `depths`, with no sample stopped early.

    Plain iteration takes the same steps whether it stops or not, so the solver only reads along.
    """
    layer = Layer(f, z0, inputs, per_sample=True)
    state, calls, states = layer.start, 0, {}

    def advance() -> Tensor:
        nonlocal state, calls
        state, calls = apply_checked(layer.operator, state, layer.inputs), calls + 1
        if calls in depths:
            states[calls] = layer.result(state.clone())
        return state

    def read_along(_: Tensor, rows: Tensor) -> Tensor:
        return advance() if len(rows) == len(state) else advance().index_select(0, rows)

    with without_default_tf32(state.device):
        solutions = _at_caps(read_along, state, [torch.arange(len(state), device=state.device)], solver, caps)
        while calls < max(depths):
            advance()
    return _unpacked(layer, solutions), states


def _unpacked(layer: Layer, solutions: dict[int, Solution[Tensor]]) -> dict[int, Solution[Any]]:
    return {
        cap: Solution(layer.result(each.z), each.iterations, each.residual, each.status)
        for cap, each in solutions.items()
    }


def _at_caps(
    f: Operator, z0: Tensor, inputs: Sequence[Tensor], solver: Solver, caps: Collection[int]
) -> dict[int, Solution[Tensor]]:
    lower = [cap for cap in caps if cap < solver.max_iter]
    recorder = _CapRecorder(z0, lower, keeps_best=solver.at_cap == "best")
    final = find_watching(f, z0, inputs, solver, recorder.record)
    solutions = {solver.max_iter: final}
    for cap in lower:
        stopped = final.iterations <= cap
        z, residual = recorder.at_caps.get(cap, (final.z, final.residual))
        solutions[cap] = Solution(
            choose_rows(stopped, final.z, z),
            final.iterations.clamp(max=cap),
            final.residual.where(stopped, residual),
            final.status.masked_fill(~stopped, Status.CAPPED),
        )
    return solutions


class _CapRecorder:
    """Follows the rule of `Solver.at_cap`. `at_caps` holds its state and residual for the samples running at a cap."""

    def __init__(self, z0: Tensor, caps: Collection[int], keeps_best: bool) -> None:
        self.caps, self.last_cap, self.keeps_best = caps, max(caps, default=0), keeps_best
        self.state, self.residual = torch.zeros_like(z0), z0.new_full((len(z0),), math.inf)
        self.at_caps: dict[int, tuple[Tensor, Tensor]] = {}

    def record(self, count: int, rows: Tensor, z: Tensor, fz: Tensor) -> None:
        if count not in self.caps and not (self.keeps_best and count < self.last_cap):
            return
        state, residual = fz, vector_norm((fz - z).reshape(len(z), -1), dim=1)
        # A solve never returns its start, but the first call's result in its place.
        if self.keeps_best and count > 1:
            least = self.residual.index_select(0, rows)
            improved = residual < least
            state, residual = (
                choose_rows(improved, z, self.state.index_select(0, rows)),
                residual.where(improved, least),
            )
        self.state.index_copy_(0, rows, state)
        self.residual.index_copy_(0, rows, residual)
        if count in self.caps:
            self.at_caps[count] = self.state.clone(), self.residual.clone()
