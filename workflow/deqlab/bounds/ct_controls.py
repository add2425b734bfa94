"""Reconstructions that need no weights, as baselines for a CT network."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from deqlab.core.radon import Radon, radon_of
from deqlab.models.admm import MAX_SIZE, BoxQuadratic
from deqlab.problem import Problem
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task

_RIDGES = (1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5)
_EXAMPLES_FOR_THE_RIDGE = 250
_ADMM_STEPS = 100

# From sinograms to images in [0, 1].
Method = Callable[[Tensor], Tensor]


class Control(NamedTuple):
    name: str
    reconstruct: Method
    ridge: float | None = None


def controls(task: Task, problem: Problem, train: Examples, device: torch.device) -> list[Control]:
    """Return the controls, with what little they learn taken from `train`. Very large images get no least squares."""
    radon = radon_of(problem)
    # No other constant has a lower ℓ1 loss than the median.
    median = train.targets.median(0).values.clamp(0, 1).to(device)
    methods = [
        Control("best constant image", lambda sinograms: median.expand(len(sinograms), -1)),
        Control("filtered back-projection", lambda sinograms: radon.filtered_back_projection(sinograms).clamp(0, 1)),
    ]
    if problem.n_outputs <= MAX_SIZE:
        few = train[:_EXAMPLES_FOR_THE_RIDGE].to(device)

        def loss(ridge: float) -> float:
            return float(task.loss(least_squares(radon, ridge, device)(few.inputs), few.targets).mean())

        ridge = min(_RIDGES, key=loss)
        methods.append(Control("constrained least squares", least_squares(radon, ridge, device), ridge))
    return methods


def least_squares(radon: Radon, ridge: float, device: torch.device) -> Method:
    """Minimise ‖Ax − d‖² + ridge·‖x‖² over the images in [0, 1]."""
    identity = torch.eye(radon.geometry.size**2, device=device)
    hessian = radon.adjoint(radon.project(identity)).add(identity, alpha=ridge)
    quadratic = BoxQuadratic(hessian, (ridge, 1 + ridge))
    return lambda sinograms: quadratic.project(quadratic.iterate(radon.adjoint(sinograms.flatten(1)), _ADMM_STEPS))
