"""How exact each contender is, and the settings at which deqlab is no worse than torchdeq."""

import copy
import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import torch

from benchmarks.cases import Case
from benchmarks.contenders import Deqlab, Exact
from deqlab.solvers import Solver

Peer = TypeVar("Peer", bound=Deqlab)

_PEER_RIDGES = (1e-4, 1e-7, 1e-10, 1e-13, 1e-16)
_MAX_TIGHTENINGS = 40
_TOLERANCE_FACTOR = 1.5


@dataclass(frozen=True)
class Accuracy:
    mean_residual: float
    worst_residual: float
    gradient_error: float

    def no_worse_than(self, other: "Accuracy") -> bool:
        return all(value <= getattr(other, name) for name, value in vars(self).items())


class Referee:
    """Judges on all of a case's batches, since a few samples can decide one batch's gradient error."""

    def __init__(self, case: Case) -> None:
        self.case, exact = case, Exact(case)
        self.gradients = [exact.on(batch).gradient() for batch in case.batches]

    def accuracy(self, contender: Deqlab) -> Accuracy:
        entries = [contender.on(batch) for batch in self.case.batches]
        residuals = torch.cat([entry.residuals() for entry in entries])
        errors = [
            float((entry.gradient() - exact).norm() / exact.norm())
            for entry, exact in zip(entries, self.gradients, strict=True)
        ]
        return Accuracy(float(residuals.mean()), float(residuals.max()), statistics.mean(errors))

    def best_peer(self, build: Callable[[Case, float], Peer]) -> Peer:
        """Return a peer with the ridge at which its gradient is most accurate."""
        errors = {}
        for ridge in _PEER_RIDGES:
            try:
                error = self.accuracy(build(self.case, ridge)).gradient_error
            except RuntimeError:  # its system is singular
                break
            errors[ridge] = math.inf if math.isnan(error) else error
        return build(self.case, min(errors, key=errors.__getitem__))

    def matched(self, target: Accuracy) -> Deqlab:
        """Tighten our tolerances and raise our caps, step by step, until nothing is worse than `target`."""
        deqlab = Deqlab(self.case)
        for _ in range(_MAX_TIGHTENINGS):
            measured, solver = self.accuracy(deqlab), deqlab.solver
            if measured.no_worse_than(target):
                break
            if measured.worst_residual > max(target.worst_residual, solver.tol):
                deqlab.solver = replace(solver, max_iter=solver.max_iter + 1)
            elif measured.worst_residual > target.worst_residual or measured.mean_residual > target.mean_residual:
                deqlab.solver = _stricter(solver)
            else:
                forward, backward = copy.copy(deqlab), copy.copy(deqlab)
                forward.solver, backward.backward = _stricter(solver), _stricter(deqlab.backward)
                deqlab = min(forward, backward, key=lambda entry: self.accuracy(entry).gradient_error)
        return deqlab


def _stricter(solver: Solver) -> Solver:
    return replace(solver, tol=solver.tol / _TOLERANCE_FACTOR, max_iter=solver.max_iter + 1)
