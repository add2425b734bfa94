"""The loop for accelerators, where each operation costs a launch and reading a value waits for the device.

It iterates in blocks. Within a block it only computes the next iterate and keeps the norms. At the
block's end it works out, for all of those iterations at once, where each sample would have stopped.
`reference.iterate` defines what it must return.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.linalg import vector_norm

from deqlab.solvers._torch_modes import float32_products
from deqlab.solvers.base import Operator, Solution, Status, apply_checked
from deqlab.solvers.methods import Anderson, Solver, batched_product, rounding_allowance

_BLOCK = 4
# Dropping samples copies the whole history, which pays once this share of them has stopped.
_DROP_SHARE = 0.25


def iterate(
    f: Operator, z0: Tensor, inputs: Sequence[Tensor], solver: Solver, *, image: bool = False
) -> Solution[Tensor]:
    """Run `solver` until every sample has stopped. With `image`, the solution holds f(z) in place of z."""
    batch, *sample_shape = z0.shape
    # States are (batch, 1, size), so that they broadcast against a history and concatenate into one.
    z = z0.reshape(batch, 1, math.prod(sample_shape))
    start, advance = (_start_anderson, _advance_anderson) if type(solver) is Anderson else (_start_any, _advance_any)
    history = start(solver, z)  # type: ignore[arg-type]
    whole = tally = _Tally.start(z)
    rows = torch.arange(batch, device=z.device)

    for first in range(0, solver.max_iter if batch else 0, _BLOCK):
        outcomes, squares, others = [], [], []
        for iteration in range(first, min(first + _BLOCK, solver.max_iter)):
            fz = apply_checked(f, z.view(len(z), *sample_shape), inputs).reshape(z.shape)
            with float32_products():
                proposal, square = advance(solver, iteration, z, fz, history)  # type: ignore[arg-type]
            if iteration == 0:
                first_result, first_residual = fz.clone(), square.sqrt()
            outcomes.append(fz if image else z)
            squares.append(square)
            if solver.stop != "residual":
                others.append(vector_norm(proposal - z if solver.stop == "step" else fz, dim=2, keepdim=True))
            z = proposal
        tally.update(solver, outcomes, squares, others)

        if first + _BLOCK >= solver.max_iter:
            break
        running = tally.running.nonzero()
        if len(running) == 0:
            break
        if len(running) <= (1 - _DROP_SHARE) * len(z):
            kept = running[:, 0]
            whole.write(rows, tally)
            tally, z, rows = tally.select(kept), z[kept], rows[kept]
            inputs, history = ([tensor[kept] for tensor in tensors] for tensors in (inputs, history))

    if batch and solver.at_cap == "last":
        tally.best, tally.residual = (
            fz.where(tally.running, tally.best),
            square.sqrt().where(tally.running, tally.residual),
        )
    whole.write(rows, tally)
    if batch and solver.at_cap == "best":
        unmoved = (whole.status == Status.CAPPED) & (whole.residual == first_residual)
        whole.best = first_result.where(unmoved, whole.best)
    residual = whole.residual.masked_fill(whole.status == Status.NON_FINITE, math.inf)
    return Solution(whole.best.reshape(z0.shape), whole.iterations.view(-1), residual.view(-1), whole.status.view(-1))


@dataclass
class _Tally:
    """What each sample has reached. All but `best` are (batch, 1, 1)."""

    best: Tensor
    residual: Tensor
    iterations: Tensor
    status: Tensor
    running: Tensor

    @staticmethod
    def start(z: Tensor) -> "_Tally":
        shape = (len(z), 1, 1)
        status = z.new_full(shape, Status.CAPPED, dtype=torch.int8)
        iterations, running = z.new_zeros(shape, dtype=torch.int64), z.new_ones(shape, dtype=torch.bool)
        return _Tally(
            z.clone(memory_format=torch.contiguous_format), z.new_full(shape, math.inf), iterations, status, running
        )

    def update(self, solver: Solver, outcomes: list[Tensor], squares: list[Tensor], others: list[Tensor]) -> None:
        """Account for a block: each iteration's state, its squared residual, and its step or ‖f(z)‖."""
        residuals = torch.cat(squares, 1).sqrt_()
        if solver.stop == "relative":
            scales = torch.cat(others, 1)
            finite, met = residuals + scales < math.inf, residuals <= solver.tol * scales
        else:
            finite, met = residuals < math.inf, (torch.cat(others, 1) if others else residuals) <= solver.tol
        stops = met >= finite
        # An iteration counts if the sample has not stopped before it.
        counts = (stops.cumsum(1) == stops) & self.running
        usable = counts & finite
        # A converged iterate beats any other, and else the smallest residual wins.
        score, column = residuals.where(usable, math.inf).masked_fill_(usable & met, -1).min(1, keepdim=True)
        improved = score < self.residual
        self.best = torch.cat(outcomes, 1).gather(1, column.expand_as(self.best)).where(improved, self.best)
        self.residual = residuals.gather(1, column).where(improved, self.residual)
        self.iterations += counts.sum(1, keepdim=True)
        self.status.masked_fill_(score < 0, Status.CONVERGED)
        self.status.masked_fill_((counts > finite).any(1, keepdim=True), Status.NON_FINITE)
        self.running = self.status == Status.CAPPED

    def select(self, rows: Tensor) -> "_Tally":
        return _Tally(*(tensor[rows] for tensor in vars(self).values()))

    def write(self, rows: Tensor, part: "_Tally") -> None:
        if part is not self:
            for name in ("best", "residual", "iterations", "status"):
                getattr(self, name).index_copy_(0, rows, getattr(part, name))


def _start_any(solver: Solver, z: Tensor) -> list[Tensor]:
    return solver.start(z.squeeze(1))


def _advance_any(solver: Solver, iteration: int, z: Tensor, fz: Tensor, history: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Return the next iterate and the squared residual."""
    # A copy, since the proposal may be f's own output, which f may overwrite before the block ends.
    proposal = solver.propose(iteration, z.squeeze(1), fz.squeeze(1), history).unsqueeze(1)
    return proposal.clone(memory_format=torch.contiguous_format), (fz - z).square_().sum(2, keepdim=True)


def _start_anderson(solver: Anderson, z: Tensor) -> list[Tensor]:
    residuals = z.new_zeros(len(z), solver.memory, z.shape[2])
    gram, weights = z.new_zeros(len(z), solver.memory, solver.memory), z.new_empty(len(z), solver.memory, 1)
    return [residuals, torch.zeros_like(residuals), gram, weights]


def _advance_anderson(
    solver: Anderson, iteration: int, z: Tensor, fz: Tensor, history: list[Tensor]
) -> tuple[Tensor, Tensor]:
    """`Anderson.propose` in fewer operations, and the squared residual."""
    residuals, points, gram, weights = history
    slot = iteration % solver.memory
    fixed = _constants(solver, slot, min(iteration + 1, solver.memory), z.dtype, z.device)
    residual = torch.sub(fz, z, out=residuals.narrow(1, slot, 1))
    torch.add(z, residual, alpha=solver.mixing, out=points.narrow(1, slot, 1))
    products = batched_product(residual, residuals.mT)
    gram[:, fixed.rows, fixed.columns] = products
    square = products.narrow(2, slot, 1)

    system = torch.addcmul(fixed.diagonal, gram, fixed.lift)
    if solver.ridge_mode == "scaled":
        system.addcmul_(square, fixed.ridge)
    solved = torch.linalg.solve_ex(system, fixed.ones).result
    torch.div(solved, solved.sum(1, keepdim=True), out=weights)
    # The weights sum to 1, or to NaN if the system was singular. That leaves the plain step.
    weights = weights.where(weights.sum(1, keepdim=True) < math.inf, fixed.newest)
    return batched_product(weights.mT, points), square


@dataclass(frozen=True)
class _Constants:
    """Tensors that let one Anderson iteration work on the whole memory, however much of it is filled.

    An empty slot gets a 1 on the system's diagonal and a 0 on its right-hand side, and so no weight.
    `rows` and `columns` index the newest slot's row and column of the Gram matrix together.
    """

    rows: Tensor
    columns: Tensor
    lift: Tensor
    diagonal: Tensor
    ridge: Tensor
    ones: Tensor
    newest: Tensor


@functools.lru_cache(maxsize=1024)
def _constants(solver: Anderson, slot: int, filled: int, dtype: torch.dtype, device: torch.device) -> _Constants:
    slots, identity = torch.arange(solver.memory), torch.eye(solver.memory, dtype=torch.float64)
    rows, used = torch.stack([slots, torch.full_like(slots, slot)]), (slots < filled).double()
    tensors = (
        rows,
        rows.flip(0),
        1 + rounding_allowance(dtype) * identity,
        identity * (1 - used + (solver.ridge if solver.ridge_mode == "absolute" else 0)),
        identity * solver.ridge,
        used.view(1, -1, 1),
        identity[:, slot, None].to(dtype),
    )
    return _Constants(*(tensor.to(device) for tensor in tensors))
