"""The interface of a depth policy: how often a cell is applied."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from deqlab.core.plugins import import_class, options_of
from deqlab.models.cell import Cell


@dataclass(frozen=True)
class Settled:
    """Each sample's final state and how it got there. `converged` is None without a solver."""

    state: Tensor
    iterations: Tensor
    diverged: Tensor
    converged: Tensor | None = None


class DepthPolicy(ABC):
    @abstractmethod
    def run(self, cell: Cell, start: Tensor, injected: Sequence[Tensor]) -> Settled:
        """Apply the cell from `start`."""

    @abstractmethod
    def trace(self, cell: Cell, start: Tensor, injected: Sequence[Tensor]) -> tuple[Settled, Tensor]:
        """Run as in evaluation, and also return the states after `start`, as (steps, batch, ...)."""


def build_policy(component: Mapping[str, Any]) -> DepthPolicy:
    # By import path, so that unrolled models do not depend on the solvers' code.
    return import_class(component["class"], DepthPolicy)(**options_of(component))
