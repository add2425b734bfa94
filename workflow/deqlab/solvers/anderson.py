"""Anderson acceleration (Walker and Ni, 2011)."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import torch
from torch import Tensor

from deqlab.solvers.base import Solver

RidgeMode = Literal["scaled", "absolute"]


@dataclass(frozen=True, kw_only=True)
class Anderson(Solver):
    """zₖ₊₁ = Σ αᵢ(zᵢ + mixing·gᵢ) over the last `memory` iterates, where gᵢ = f(zᵢ) − zᵢ.

    α minimises ‖Σ αᵢgᵢ‖² + λ‖α‖² subject to Σ αᵢ = 1. With `ridge_mode="scaled"`,
    λ = ridge·‖gₖ‖². With `"absolute"`, λ = ridge, which stalls the solve once ‖gₖ‖² is below it.
    """

    memory: int = 5
    ridge: float = 1e-4
    ridge_mode: RidgeMode = "scaled"
    mixing: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.memory < 1:
            raise ValueError(f"memory must be at least 1, not {self.memory}")
        if not 0 <= self.ridge < math.inf:
            raise ValueError(f"ridge must be finite and at least 0, not {self.ridge}")
        if self.ridge_mode not in get_args(RidgeMode):
            raise ValueError(f"ridge_mode must be one of {get_args(RidgeMode)}, not {self.ridge_mode!r}")
        if not 0 < self.mixing < math.inf:
            raise ValueError(f"mixing must be finite and above 0, not {self.mixing}")

    def start(self, z: Tensor) -> list[Tensor]:
        batch, size = z.shape
        residuals = z.new_empty(batch, self.memory, size)
        gram = z.new_empty(batch, self.memory, self.memory, dtype=torch.float64)
        return [residuals, torch.empty_like(residuals), gram]

    def propose(self, iteration: int, z: Tensor, fz: Tensor, history: list[Tensor]) -> Tensor:
        residuals, points, gram = history
        slot, filled = iteration % self.memory, min(iteration + 1, self.memory)
        residual = fz - z
        point = z + self.mixing * residual
        residuals[:, slot], points[:, slot] = residual, point
        products = (residuals[:, :filled] * residual[:, None]).sum(-1)
        gram[:, slot, :filled] = gram[:, :filled, slot] = products

        system = gram[:, :filled, :filled].clone()
        diagonal = system.diagonal(dim1=1, dim2=2)
        diagonal *= 1 + rounding_allowance(z.dtype)
        diagonal += self.ridge * (gram[:, slot, slot, None] if self.ridge_mode == "scaled" else 1)
        weights = torch.linalg.solve_ex(system, system.new_ones(len(z), filled, 1)).result
        weights = (weights / weights.sum(1, keepdim=True)).to(z.dtype)
        # A singular system, as at an exact fixed point, leaves the plain step.
        usable = weights.isfinite().all(1)
        return torch.where(usable, (weights * points[:, :filled]).sum(1), point)


def rounding_allowance(dtype: torch.dtype) -> float:
    """Return the relative lift of the diagonal that keeps a rounded Gram matrix positive definite."""
    return 16 * torch.finfo(dtype).eps
