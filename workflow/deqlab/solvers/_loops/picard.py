"""The fast loop for plain iteration on CPU tensors. `reference.iterate` defines what it must return.

Beside a small cell, every call into torch has a measurable cost. So the loop uses numpy arrays, and one kernel call
per iteration.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from deqlab.solvers._loops import reference
from deqlab.solvers.base import Operator, Solution, Status, apply_checked
from deqlab.solvers.methods import Solver

_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def iterate(
    f: Operator, z0: Tensor, inputs: Sequence[Tensor], solver: Solver, *, image: bool = False
) -> Solution[Tensor]:
    """Apply `f` until every sample has stopped. With `image`, the solution holds f(z) in place of z.

    If `f` returns channels last, so are its later arguments and the solution.
    """
    # Importing numba takes half a second, which GPU jobs need not pay.
    from deqlab.solvers._loops.picard_kernel import load_kernel

    batch = len(z0)
    if batch == 0:
        return reference.iterate(f, z0, inputs, solver)
    output = apply_checked(f, z0 if _has_channels_last(z0) else z0.contiguous(), inputs)
    layout = _Layout(output)
    z, fz = layout.flat(z0), layout.flat(output)
    best, best_residual = np.empty_like(z), np.full(batch, np.inf, z.dtype)
    iterations, status = np.zeros(batch, np.int64), np.full(batch, Status.CAPPED.value, np.int8)
    rows, kept = np.arange(batch, dtype=np.int64), np.empty(batch, np.int64)
    state = rows, kept, best, best_residual, iterations, status, float(solver.tol), solver.stop == "relative", image
    advance, cap = load_kernel(z.dtype), solver.max_iter

    for call in range(1, cap + 1):
        # A copy, since f may return a buffer that it overwrites in its next call.
        following = np.empty_like(z)
        n_kept = advance(z, fz, following, call == cap and solver.at_cap == "last", *state)
        if call == 1 and solver.at_cap == "best":
            first, first_residual = fz.copy(), best_residual.copy()
        if n_kept == 0 or call == cap:
            break
        if n_kept < len(z):
            following, inputs = following[:n_kept], [tensor[torch.from_numpy(kept[:n_kept])] for tensor in inputs]
        z, fz = following, layout.flat(apply_checked(f, layout.shaped(following), inputs))

    if n_kept and solver.at_cap == "best":
        capped = rows[:n_kept]
        unmoved = capped[best_residual[capped] == first_residual[capped]]
        best[unmoved] = first[unmoved]
    counts, residual, reasons = map(torch.from_numpy, (iterations, best_residual, status))
    return Solution(layout.shaped(best), counts, residual, reasons)


class _Layout:
    """A state's memory layout: channels last or contiguous. In both, a sample is one row of a flat array.

    A convolution is fastest on channels last, and a change of layout is a slow copy.
    """

    def __init__(self, state: Tensor) -> None:
        shape, axes = state.shape, range(state.ndim)
        self.order = (0, *axes[2:], 1) if _has_channels_last(state) else tuple(axes)
        self.inverse = tuple(map(self.order.index, axes))
        self.sample_shape, self.size = tuple(shape[axis] for axis in self.order[1:]), math.prod(shape[1:])

    def flat(self, state: Tensor) -> NDArray[np.floating]:
        """Return `state` as (batch, size), which is a view if it has this layout."""
        array = np.ascontiguousarray(state.numpy(force=state.requires_grad).transpose(self.order))
        return array.reshape(len(array), self.size)

    def shaped(self, flat: NDArray[np.floating]) -> Tensor:
        """Return the state that `flat` holds, as a view."""
        return torch.from_numpy(flat.reshape(len(flat), *self.sample_shape).transpose(self.inverse))


def _has_channels_last(state: Tensor) -> bool:
    layout = _CHANNELS_LAST.get(state.ndim)
    return layout is not None and not state.is_contiguous() and state.is_contiguous(memory_format=layout)
