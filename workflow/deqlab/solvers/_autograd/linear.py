"""The linear systems behind a derivative: products with Jᵀ, where J = ∂f/∂z, and solving x = Ax + b."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.autograd.graph import _engine_run_backward
from torch.linalg import vector_norm

from deqlab.solvers._torch_modes import call_twice_differentiable, uncompiled
from deqlab.solvers.base import PER_SAMPLE_ADVICE, ConvergenceWarning, Operator, Solution, Status, apply_checked
from deqlab.solvers.methods import Solver

_HARMLESS_ERROR = 0.01


class AutogradProduct:
    """Jᵀv from a recorded call `fz = f(z, *inputs)`, for the samples `rows`.

    A recorded graph cannot drop samples, so finished ones are padded with zeros until half are
    gone. Then the call is recorded again on the rest.
    """

    def __init__(self, f: Operator, z: Tensor, fz: Tensor, inputs: Sequence[Tensor]) -> None:
        self.f, self.z, self.fz, self.inputs = f, z, fz, inputs
        self.rows = torch.arange(len(z), device=z.device)
        self.positions, self.padded = self.rows, z
        self.can_record, self.known_independent = True, False

    def __call__(self, v: Tensor, rows: Tensor) -> Tensor:
        if self.can_record and 2 * len(rows) <= len(self.rows):
            self.record(rows)
        if len(rows) == len(self.rows):
            return self._product(v)
        # Samples only ever leave, so the same number means the same samples.
        if len(self.positions) != len(rows):
            self.positions, self.padded = torch.searchsorted(self.rows, rows), v.new_zeros(self.z.shape)
        positions = self.positions
        product = self._product(self.padded.index_copy_(0, positions, v))
        if not self.known_independent:
            if product.index_fill(0, positions, 0).nan_to_num_(0, 0, 0).any():
                raise ValueError(f"f couples the samples: one's gradient reaches another. {PER_SAMPLE_ADVICE}")
            self.known_independent = True
        return product.index_select(0, positions)

    def _product(self, v: Tensor) -> Tensor:
        if not self.fz.requires_grad:
            return torch.zeros_like(v)
        # torch.autograd.grad without its checks of the arguments, which cost as much as a small cell's product.
        (product,) = _engine_run_backward((self.fz,), (v,), True, False, (self.z,), True, accumulate_grad=False)
        return torch.zeros_like(v) if product is None else product

    def record(self, rows: Tensor) -> None:
        """Record f again on `rows` alone, or keep the present graph if that gives another result."""
        positions = torch.searchsorted(self.rows, rows)
        z = self.z.detach()[positions].requires_grad_()
        try:
            with torch.enable_grad(), uncompiled():
                fz = apply_checked(self.f, z, [tensor[rows] for tensor in self.inputs])
        except (RuntimeError, ValueError):
            # f needs the whole batch, which the present graph has.
            self.can_record = False
            return
        # f may have changed since the forward pass: swapped parameters, or another train() mode.
        before = self.fz.detach()[positions]
        self.can_record = fz.requires_grad and same_values(fz, before, 100 * torch.finfo(before.dtype).eps)
        if self.can_record:
            self.z, self.fz, self.rows = z, fz, rows


@torch.no_grad()
def same_values(actual: Tensor, expected: Tensor, tolerance: float) -> bool:
    return bool((actual - expected).norm() <= tolerance * expected.norm())


def differentiable_product(f: Operator, z: Tensor, inputs: Sequence[Tensor], v: Tensor) -> Tensor:
    """Return Jᵀv. With autograd on, it carries the gradient to z, v, the inputs and the parameters of f."""
    create_graph = torch.is_grad_enabled()
    with torch.enable_grad():
        # An alias, so that the derivative is only that by f's first argument.
        z = z.view_as(z) if z.requires_grad else z.detach().requires_grad_()
        fz = call_twice_differentiable(lambda z: apply_checked(f, z, inputs), z)
    product = (
        torch.autograd.grad(fz, z, v, create_graph=create_graph, retain_graph=True, allow_unused=True)[0]
        if fz.requires_grad
        else None
    )
    return torch.zeros_like(v) if product is None else product


def solve_linear(
    run: Callable[[Tensor, Tensor | None], Solution[Tensor]], b: Tensor, solver: Solver
) -> Solution[Tensor]:
    """Return `run(b, None)`, which solves for x, with two safeguards.

    Where the squares in a sample's norms would overflow or underflow, `run(b/unit, unit)` solves for
    x/unit instead. `unit` holds a power of two for each sample, so nothing is lost to rounding.

    The relative rule compares the residual with ‖x‖, but x's relative error is nearer to residual/‖b‖.
    When A has an eigenvalue near 1, x is far larger than b, and the rule stops too soon. Such a
    sample is reported as ILL_CONDITIONED.
    """
    if b.numel() == 0:
        return run(b, None)
    # Lists, because each further torch operation has a measurable cost beside a small cell.
    sizes, unit = _norms(b), None
    limit = math.frexp(torch.finfo(b.dtype).max)[1] // 4
    if not 2.0**-limit <= min(sizes) <= max(sizes) <= 2.0**limit:
        unit = _unit(b, limit, solver)
        b = b / unit
        sizes = _norms(b)
    solution = run(b, unit)
    if solver.stop == "relative":
        allowed, converged = max(10 * solver.tol, _HARMLESS_ERROR), Status.CONVERGED.value
        rows = enumerate(zip(solution.status.tolist(), solution.residual.tolist(), sizes, strict=True))
        loose = [row for row, (status, residual, size) in rows if status == converged and residual > allowed * size]
        if loose:
            solution.status[loose] = Status.ILL_CONDITIONED
    if unit is None:
        return solution
    return replace(solution, z=solution.z * unit, residual=solution.residual * unit.flatten())


def _norms(b: Tensor) -> list[float]:
    return vector_norm(b if b.ndim == 2 else b.reshape(len(b), -1), dim=1).tolist()


def _unit(b: Tensor, limit: int, solver: Solver) -> Tensor:
    """Return the powers of two that bring each sample's largest entry within 2^±`limit`."""
    exponent = torch.frexp(b.reshape(len(b), -1).abs().amax(1)).exponent
    # An absolute tolerance is met at once by a tiny b, and rightly so.
    excess = exponent - exponent.clamp(-limit if solver.stop == "relative" else None, limit)
    return torch.exp2(excess.to(b.dtype)).view(-1, *[1] * (b.ndim - 1))


def warn_if_inexact(solution: Solution[Tensor]) -> None:
    if not solution.converged.all():
        warnings.warn(
            "the backward solve did not converge for some samples, so their derivatives are inexact. See "
            "`solution.backward`, and pass `backward=` a solver with a lower tol and a higher max_iter.",
            ConvergenceWarning,
            stacklevel=1,
        )
