"""The loops that run a solver without a gradient, and the choice of one for a solver and a device."""

import itertools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from deqlab.solvers._loops import anderson, device, picard, reference
from deqlab.solvers._torch_modes import without_autocast
from deqlab.solvers.base import Operator, Solution, choose_rows
from deqlab.solvers.methods import Anderson, Picard, Solver

# watch(count, rows, z, fz) gets the call's number from 1, its samples' places in the batch, its argument and result.
Watch = Callable[[int, Tensor, Tensor, Tensor], None]


@torch.no_grad()
def find_fixed_point(
    f: Operator, z0: Tensor, inputs: Sequence[Tensor], solver: Solver, *, whole: bool = False, image: bool = False
) -> Solution[Tensor]:
    """Iterate without a gradient. `whole` keeps the batch in one piece, and `image` returns f(z) in place of z."""
    with without_autocast(z0.device):
        return _loop_for(solver, z0.is_cpu, whole)(f, z0, inputs, solver, image=image)


def _loop_for(solver: Solver, on_cpu: bool, whole: bool) -> Callable[..., Solution[Tensor]]:
    stops_at_once = solver.stop == "batch_step"
    if on_cpu and type(solver) is Anderson:
        return anderson.iterate if whole or stops_at_once else anderson.iterate_in_parts
    if stops_at_once:
        return reference.iterate
    if not on_cpu:
        return device.iterate
    return picard.iterate if type(solver) is Picard else reference.iterate


def find_watching(f: Operator, z0: Tensor, inputs: Sequence[Tensor], solver: Solver, watch: Watch) -> Solution[Tensor]:
    """Solve, and show each call of `f` to `watch`. It may also see samples that have just stopped."""
    counts = itertools.count(1)

    def watched(z: Tensor, rows: Tensor, *rest: Tensor) -> Tensor:
        fz = f(z, *rest)
        watch(next(counts), rows, z, fz)
        return fz

    # In one piece, all samples of a call have had the same number of calls, so no count is read from the device.
    return find_fixed_point(watched, z0, [torch.arange(len(z0), device=z0.device), *inputs], solver, whole=True)


def find_with_iterates(
    f: Operator, z0: Tensor, inputs: Sequence[Tensor], solver: Solver, keep: Sequence[int]
) -> tuple[Solution[Tensor], list[Tensor]]:
    """Return the solution, and for each count k in `keep` the z that the k-th call of `f` received.

    A sample that had stopped by then has its solution there.
    """
    states = {count: torch.zeros_like(z0) for count in keep}

    def record(count: int, rows: Tensor, z: Tensor, _: Tensor) -> None:
        if count in states:
            states[count][rows] = z

    solution = find_watching(f, z0, inputs, solver, record)
    return solution, [
        choose_rows((solution.iterations < count) | solution.diverged, solution.z, states[count]) for count in keep
    ]
