"""Ways to take one training step with the same cell, weights and batch."""

import copy
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self
from unittest.mock import patch

import torch
from torch import Tensor
from torchdeq import get_deq

from benchmarks.cases import Case
from deqlab.models.network import Network
from deqlab.models.unrolled import FixedDepth
from deqlab.solvers import Anderson, solve
from deqlab.solvers._autograd.linear import AutogradProduct
from deqlab.tasks.examples import Examples


class Deqlab:
    """`solve`, with the cell's own Jacobian product if it has one."""

    def __init__(self, case: Case) -> None:
        self.case, self.cell, self.batch = case, copy.deepcopy(case.cell), case.batches[0]
        self.f, self.linearize = self.cell.operator(), self.cell.linearize
        self.solver, self.backward = case.policy.solver, case.policy.backward
        # All of an update's work, at a rate that keeps the weights the same for everyone.
        adam = torch.optim.AdamW if case.training.optimizer == "adamw" else torch.optim.Adam
        self.optimizer = adam(self.cell.parameters(), lr=0.0, weight_decay=case.training.weight_decay, fused=True)

    def on(self, batch: Examples) -> Self:
        other = copy.copy(self)
        other.batch = batch
        return other

    def as_plain_function(self) -> Self:
        """Leave the Jacobian product to autograd, as for a user's function."""
        other = copy.copy(self)
        other.linearize = None
        return other

    def settle(self, injected: Sequence[Tensor]) -> Tensor:
        start = self.cell.initial_state(*injected)
        return solve(self.f, start, injected, self.solver, self.backward, linearize=self.linearize).z

    def inject(self) -> Sequence[Tensor]:
        return Network(self.cell, self.case.policy).inject(self.batch.inputs)

    def step(self) -> None:
        self.cell.zero_grad()
        self.case.task.loss(self.cell.readout(self.settle(self.inject())), self.batch.targets).mean().backward()
        self.optimizer.step()

    @torch.no_grad()
    def evaluate(self) -> Tensor:
        return self.settle(self.inject())

    @torch.no_grad()
    def residuals(self) -> Tensor:
        z = self.evaluate()
        return (self.f(z, *self.inject()) - z).flatten(1).norm(dim=1)

    def gradient(self) -> Tensor:
        self.step()
        return torch.cat(
            [weight.grad.flatten() for weight in self.cell.parameters() if weight.grad is not None]
        ).double()


class Exact(Deqlab):
    """Autograd in float64, with both solves taken far beyond the case's tolerances."""

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.cell.double()
        self.linearize = None
        self.solver = self.backward = Anderson(tol=1e-7, max_iter=500, stop="relative")

    def on(self, batch: Examples) -> Self:
        return super().on(Examples(batch.inputs.double(), batch.targets) if batch.inputs.is_floating_point() else batch)


class Unrolled(Deqlab):
    def settle(self, injected: Sequence[Tensor]) -> Tensor:
        return FixedDepth(self.case.depth).run(self.cell, self.cell.initial_state(*injected), injected).state


class Torchdeq(Deqlab):
    """Anderson with memory 5 and implicit gradients, at deqlab's tolerances and caps."""

    def __init__(self, case: Case, ridge: float) -> None:
        super().__init__(case)
        options: dict[str, Any] = {"ift": True}
        for prefix, solver in (("f", self.solver), ("b", self.backward)):
            options |= {
                f"{prefix}_solver": "anderson",
                f"{prefix}_tol": solver.tol,
                f"{prefix}_max_iter": solver.max_iter,
            }
            options[f"{prefix}_stop_mode"] = "rel" if solver.stop == "relative" else "abs"
        self.deq, self.ridge = get_deq(**options), ridge

    def settle(self, injected: Sequence[Tensor]) -> Tensor:
        self.deq.train(torch.is_grad_enabled())
        start = self.cell.initial_state(*injected)
        return self.deq(lambda z: self.f(z, *injected), start, solver_kwargs={"m": 5, "lam": self.ridge})[0][-1]

    def step(self) -> None:
        # torchdeq passes no options to its backward solver, so its defaults are the only way in.
        solver = self.deq.f_solver
        names = solver.__code__.co_varnames[solver.__code__.co_argcount - len(solver.__defaults__) :]
        defaults = dict(zip(names, solver.__defaults__, strict=False)) | {"m": 5, "lam": self.ridge}
        with patch.object(solver, "__defaults__", tuple(defaults.values())):
            super().step()


def share_in_the_cell(entry: Deqlab) -> float:
    """Return the share of one step's time that goes to the cell's own calls and Jacobian products, on the CPU."""
    spent = 0.0

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            nonlocal spent
            started = time.perf_counter()
            result = function(*arguments, **options)
            spent += time.perf_counter() - started
            return result

        return call

    def linearize(supplied: Callable[..., Any], *arguments: Tensor) -> Any:
        product, tensors = timed(supplied)(*arguments)
        return timed(product), tensors

    with (
        patch.object(entry, "f", timed(entry.f)),
        patch.object(entry, "linearize", entry.linearize and partial(linearize, entry.linearize)),
        patch.object(AutogradProduct, "_product", timed(AutogradProduct._product)),
        patch.object(torch.autograd, "grad", timed(torch.autograd.grad)),
    ):
        started = time.perf_counter()
        entry.step()
        return spent / (time.perf_counter() - started)
