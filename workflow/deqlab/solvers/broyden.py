"""Broyden's first method, with limited memory."""

from dataclasses import dataclass

import torch
from torch import Tensor

from deqlab.solvers.base import Solver


@dataclass(frozen=True, kw_only=True)
class Broyden(Solver):
    """zₖ₊₁ = zₖ + H·(f(zₖ) − zₖ), where H = I + Σ uᵢvᵢᵀ estimates (I − J)⁻¹ from `memory` secants."""

    memory: int = 30

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.memory < 1:
            raise ValueError(f"memory must be at least 1, not {self.memory}")

    def start(self, z: Tensor) -> list[Tensor]:
        left = z.new_zeros(len(z), min(self.memory, self.max_iter), z.shape[1])
        return [left, torch.zeros_like(left), torch.zeros_like(z), torch.zeros_like(z)]

    def propose(self, iteration: int, z: Tensor, fz: Tensor, history: list[Tensor]) -> Tensor:
        left, right, last_step, last_residual = history
        residual = fz - z
        if iteration > 0:
            slot = (iteration - 1) % self.memory
            if slot == 0:
                # Each term corrects the ones before it, so a full memory starts afresh.
                left.zero_()
            predicted = _identity_plus_low_rank(left, right, last_residual - residual)
            direction = _identity_plus_low_rank(right, left, last_step)
            update = (last_step - predicted) / (last_step * predicted).sum(1, keepdim=True)
            # Repeated residuals carry no secant information.
            left[:, slot] = torch.where(update.isfinite().all(1, keepdim=True), update, 0)
            right[:, slot] = direction
        last_step.copy_(_identity_plus_low_rank(left, right, residual))
        last_residual.copy_(residual)
        return z + last_step


def _identity_plus_low_rank(left: Tensor, right: Tensor, vector: Tensor) -> Tensor:
    return vector + (left.mT @ (right @ vector[..., None]))[..., 0]
