"""The loops that run a solver without a gradient, and the choice of one for a solver and a device."""

from collections.abc import Sequence

import torch
from torch import Tensor

from deqlab.solvers._loops import anderson, device, picard, reference
from deqlab.solvers._torch_modes import without_autocast
from deqlab.solvers.base import Operator, Solution
from deqlab.solvers.methods import Anderson, Picard, Solver


@torch.no_grad()
def find_fixed_point(
    f: Operator, z0: Tensor, inputs: Sequence[Tensor], solver: Solver, *, whole: bool = False, image: bool = False
) -> Solution[Tensor]:
    """Iterate without a gradient. `whole` keeps the batch in one piece, and `image` returns f(z) in place of z."""
    with without_autocast(z0.device):
        if not z0.is_cpu:
            return device.iterate(f, z0, inputs, solver, image=image)
        if type(solver) is Anderson:
            return (anderson.iterate if whole else anderson.iterate_in_parts)(f, z0, inputs, solver, image=image)
        if type(solver) is Picard:
            return picard.iterate(f, z0, inputs, solver, image=image)
        return reference.iterate(f, z0, inputs, solver, image=image)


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
        # The samples of one call have all had the same number of calls.
        count = int(self.calls[rows[0]])
        if count in self.states:
            self.states[count][rows] = z
        return self.f(z, *inputs[:-1])

    def state(self, count: int, solution: Solution[Tensor]) -> Tensor:
        """Return the z that call number `count` received, or the solution of a sample that had stopped by then."""
        stopped = (solution.iterations < count) | solution.diverged
        return torch.where(stopped.view(-1, *[1] * (solution.z.ndim - 1)), solution.z, self.states[count])
