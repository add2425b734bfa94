"""Choose the loop that suits a solver and a device."""

from collections.abc import Sequence

import torch
from torch import Tensor

from deqlab.solvers import device, fused, plain, reference
from deqlab.solvers.anderson import Anderson
from deqlab.solvers.base import Operator, Solution, Solver
from deqlab.solvers.picard import Picard
from deqlab.solvers.torch_modes import without_autocast


@torch.no_grad()
def find_fixed_point(
    f: Operator, z0: Tensor, inputs: Sequence[Tensor], solver: Solver, *, whole: bool = False, image: bool = False
) -> Solution[Tensor]:
    """Iterate without a gradient. `whole` keeps the batch in one piece, and `image` returns f(z) in place of z."""
    with without_autocast(z0.device):
        if not z0.is_cpu:
            return device.iterate(f, z0, inputs, solver, image=image)
        if type(solver) is Anderson:
            return (fused.iterate if whole else fused.iterate_in_parts)(f, z0, inputs, solver, image=image)
        if type(solver) is Picard:
            return plain.iterate(f, z0, inputs, solver, image=image)
        return reference.iterate(f, z0, inputs, solver, drop_every=1, image=image)
