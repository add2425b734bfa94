"""The ways in which a gradient passes through a fixed point z = f(z, θ). J is ∂f/∂z there."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from deqlab.solvers.base import Operator, apply_checked


@dataclass(frozen=True)
class Implicit:
    """The exact gradient, dz/dθ = (I − J)⁻¹·∂f/∂θ. It costs a second, linear solve in the backward pass."""


class Surrogate(ABC):
    """An inexact gradient: that of a few calls of f which start at the fixed point."""

    # Whether a solve that records a gradient returns the state after those calls.
    advance = False

    @abstractmethod
    def unroll(self, f: Operator, z: Tensor, inputs: Sequence[Tensor]) -> Tensor:
        """Return the state whose gradient stands in for the fixed point's. `z` carries none."""


@dataclass(frozen=True)
class JacobianFree(Surrogate):
    """dz/dθ ≈ ∂f/∂θ: the gradient of one call, which replaces (I − J)⁻¹ by I (Wu Fung et al., 2022).

    Args:
        advance: Whether a solve that records a gradient returns that call's result, as in the paper.
    """

    advance: bool = True

    def unroll(self, f: Operator, z: Tensor, inputs: Sequence[Tensor]) -> Tensor:
        return apply_checked(f, z, inputs)


@dataclass(frozen=True)
class Phantom(Surrogate):
    """The gradient of a few damped calls z ← (1 − λ)z + λf(z) (Geng et al., 2021).

    That replaces (I − J)⁻¹ by λ·Σₖ((1 − λ)I + λJ)ᵏ, for k below `steps`.

    Args:
        steps: The number of calls. Memory grows with it.
        damping: λ, above 0 and at most 1.
        advance: Whether a solve that records a gradient returns the state after those calls, as in the paper. If not,
            then short of a fixed point the gradient is not that of the returned value.
    """

    steps: int = 5
    damping: float = 0.5
    advance: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.steps, int) or self.steps < 1:
            raise ValueError(f"steps must be a whole number from 1, not {self.steps}")
        if not 0 < self.damping <= 1:
            raise ValueError(f"damping must be above 0 and at most 1, not {self.damping}")

    def unroll(self, f: Operator, z: Tensor, inputs: Sequence[Tensor]) -> Tensor:
        for _ in range(self.steps):
            z = z.lerp(apply_checked(f, z, inputs), self.damping)
        return z


# The type of the `gradient` of a solve.
Gradient = Implicit | Surrogate
