"""The fast loop for plain iteration on CPU tensors. `reference.iterate` defines what it must return.

Beside a small cell, every call into torch or numpy has a measurable cost. So an iteration in which no sample
stops makes few of them, and the results are written only when one does.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.linalg import vector_norm

from deqlab.solvers.base import Operator, Solution, Status, apply_checked
from deqlab.solvers.methods import Solver

Floats = NDArray[np.floating]
_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def iterate(
    f: Operator, z0: Tensor, inputs: Sequence[Tensor], solver: Solver, *, image: bool = False
) -> Solution[Tensor]:
    """Apply `f` until every sample has stopped. With `image`, the solution holds f(z) in place of z.

    If `f` returns channels last, so are its later arguments and the solution.
    """
    if len(z0) == 0:
        return _Results(z0.new_empty(0, 0)).solution(z0.clone())
    output = apply_checked(f, z0.contiguous(memory_format=_Layout.of(z0).memory_format), inputs)
    layout = _Layout.of(output)
    # Copies, since f may return a buffer that it overwrites in its next call.
    z, fz = layout.flat_copy(z0), layout.flat_copy(output)
    results = _Results(z)
    # These hold only the samples that still run, and `rows` are their places in the batch.
    rows, best, best_residual = np.arange(len(z)), z.numpy(), z.new_full((len(z),), math.inf).numpy()
    tolerance = z.new_tensor(solver.tol)

    for call in range(1, solver.max_iter + 1):
        # The step of plain iteration is its residual, so two of the rules are one.
        residual = vector_norm(fz - z, dim=1).numpy()
        limit = vector_norm(fz, dim=1).mul_(tolerance).numpy() if solver.stop == "relative" else solver.tol
        candidate = (fz if image else z).numpy()
        if call == 1:
            first, first_residual = fz.numpy(), residual

        going = (limit < residual) & (residual < math.inf)
        if np.count_nonzero(going) < len(rows):
            failed = ~(np.isfinite(residual) & np.isfinite(limit))
            converged = ~going & ~failed
            results.write(rows[failed], best[failed], math.inf, call, Status.NON_FINITE)
            results.write(rows[converged], candidate[converged], residual[converged], call, Status.CONVERGED)
            rows, best, best_residual, candidate, residual = (
                array[going] for array in (rows, best, best_residual, candidate, residual)
            )
            if len(rows) == 0:
                return results.solution(layout.shaped(results.z))
            kept = torch.from_numpy(np.flatnonzero(going))
            fz, inputs = fz.index_select(0, kept), [tensor[kept] for tensor in inputs]

        best, best_residual = _better(best, best_residual, candidate, residual)
        if call < solver.max_iter:
            z, fz = fz, layout.flat_copy(apply_checked(f, layout.shaped(fz), inputs))

    if solver.at_cap == "last":
        best, best_residual = fz.numpy(), residual
    else:
        unmoved = best_residual == first_residual[rows]
        if unmoved.any():
            best = np.where(unmoved[:, None], first[rows], best)
    results.write(rows, best, best_residual, solver.max_iter, Status.CAPPED)
    return results.solution(layout.shaped(results.z))


def _better(best: Floats, best_residual: Floats, candidate: Floats, residual: Floats) -> tuple[Floats, Floats]:
    """Return each sample's state with the smaller residual, and that residual. As a rule this copies nothing."""
    improved = residual < best_residual
    count = np.count_nonzero(improved)
    if count == len(improved):
        return candidate, residual
    if count == 0:
        return best, best_residual
    # Row by row, which is several times as fast as `np.where`.
    merged = best.copy()
    merged[improved] = candidate[improved]
    return merged, np.minimum(best_residual, residual)


class _Results:
    """The outcome for each sample that has stopped. `z` is flat."""

    def __init__(self, like: Tensor) -> None:
        self.z, self.residual = torch.empty_like(like), like.new_empty(len(like))
        self.iterations, self.status = np.empty(len(like), np.int64), np.empty(len(like), np.int8)

    def write(self, rows: NDArray[np.int64], z: Floats, residual: Floats | float, calls: int, status: Status) -> None:
        self.z.numpy()[rows], self.residual.numpy()[rows] = z, residual
        self.iterations[rows], self.status[rows] = calls, status.value

    def solution(self, z: Tensor) -> Solution[Tensor]:
        return Solution(z, torch.from_numpy(self.iterations), self.residual, torch.from_numpy(self.status))


@dataclass(frozen=True)
class _Layout:
    """A state's memory layout: channels last or contiguous. In both, a sample is one row of a flat tensor.

    A convolution is fastest on channels last, and a change of layout is a slow copy.
    """

    sample_shape: tuple[int, ...]
    strides: tuple[int, ...]
    memory_format: torch.memory_format

    @staticmethod
    def of(state: Tensor) -> "_Layout":
        shape = tuple(state.shape[1:])
        channels_last = _CHANNELS_LAST.get(state.ndim)
        if channels_last and not state.is_contiguous() and state.is_contiguous(memory_format=channels_last):
            batch, *pixels, channel = _contiguous_strides((*shape[1:], shape[0]))
            return _Layout(shape, (batch, channel, *pixels), channels_last)
        return _Layout(shape, _contiguous_strides(shape), torch.contiguous_format)

    def flat_copy(self, state: Tensor) -> Tensor:
        """Return a copy of `state` as (batch, size), with each sample's entries in this layout's order."""
        size = self.strides[0]
        return state.clone(memory_format=self.memory_format).as_strided((len(state), size), (size, 1))

    def shaped(self, flat: Tensor) -> Tensor:
        """Return the state that `flat` holds, as a view."""
        return flat.as_strided((len(flat), *self.sample_shape), self.strides)


def _contiguous_strides(sample_shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(sample_shape[dim:]) for dim in range(len(sample_shape) + 1))
