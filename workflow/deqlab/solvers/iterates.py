"""Intermediate iterates of a solve, for auxiliary losses."""

from collections.abc import Sequence

import torch
from torch import Tensor

from deqlab.solvers.base import Operator, Solution, Solver
from deqlab.solvers.dispatch import find_fixed_point


def find_with_iterates(
    f: Operator, z0: Tensor, inputs: Sequence[Tensor], solver: Solver, keep: Sequence[int]
) -> tuple[Solution[Tensor], list[Tensor]]:
    """Return the solution, and for each count k in `keep` the z that the k-th call of `f` received."""
    recorder = _Recorder(f, z0, keep)
    solution = find_fixed_point(recorder, z0, [*inputs, torch.arange(len(z0), device=z0.device)], solver)
    return solution, [recorder.state(count, solution) for count in keep]


class _Recorder:
    """`f` with one more input at the end, the samples' places in the batch. It keeps the z of the calls `keep`."""

    def __init__(self, f: Operator, z0: Tensor, keep: Sequence[int]) -> None:
        self.f, self.calls = f, torch.zeros(len(z0), dtype=torch.int64, device=z0.device)
        self.states = {count: torch.zeros_like(z0) for count in keep}

    def __call__(self, z: Tensor, *inputs: Tensor) -> Tensor:
        rows = inputs[-1]
        self.calls[rows] += 1
        # The samples of one call have all been through the same number.
        if (count := int(self.calls[rows[0]])) in self.states:
            self.states[count][rows] = z
        return self.f(z, *inputs[:-1])

    def state(self, count: int, solution: Solution[Tensor]) -> Tensor:
        """Return the z that call number `count` received, or the solution of a sample that had stopped by then."""
        stopped = (solution.iterations < count) | solution.diverged
        return torch.where(stopped.view(-1, *[1] * (solution.z.ndim - 1)), solution.z, self.states[count])
