"""The MNIST cell in JAX, solved by jaxopt's Anderson solver, with the whole update compiled as one program.

It needs `pip install jax jaxopt`, which nothing else does.
"""

import functools
from collections.abc import Callable
from typing import Any, Self

import jax
import numpy as np
import torch
from jaxopt import AndersonAcceleration
from torch import Tensor

from benchmarks.cases import Case
from benchmarks.contenders import Deqlab
from deqlab.solvers import Solver
from deqlab.tasks.examples import Examples


class Jaxopt(Deqlab):
    """Memory 5 and implicit gradients, at our tolerances and caps. `per_sample` maps the solver over the batch."""

    def __init__(self, case: Case, ridge: float, per_sample: bool) -> None:
        super().__init__(case)
        self.ridge, self.device = ridge, jax.devices(case.device.type)[0]
        self.weights = {name: self._array(weight) for name, weight in self.cell.named_parameters()}
        self.moments = jax.tree.map(lambda weight: (0 * weight, 0 * weight), self.weights)
        self.arrays = self._array(self.batch.inputs), self._array(self.batch.targets)
        self.compiled_settle, self.compiled_update = _programs(self.solver, self.backward, per_sample)

    def on(self, batch: Examples) -> Self:
        other = super().on(batch)
        other.arrays = self._array(batch.inputs), self._array(batch.targets)
        return other

    def step(self) -> None:
        given = self.weights, self.moments, *self.arrays, self.ridge, 0.0
        self.gradients = jax.block_until_ready(self.compiled_update(*given))[0]

    def evaluate(self) -> Tensor:
        return torch.utils.dlpack.from_dlpack(
            self.compiled_settle(self.weights, self.arrays[0], self.ridge).block_until_ready()
        )

    def gradient(self) -> Tensor:
        self.step()
        flat = np.concatenate([np.ravel(self.gradients[name]) for name in self.weights])
        return torch.from_numpy(flat).to(self.case.device, torch.float64)

    def _array(self, tensor: Tensor) -> Any:
        return jax.device_put(tensor.numpy(force=True), self.device)


@functools.cache
def _programs(forward: Solver, backward: Solver, per_sample: bool) -> tuple[Callable[..., Any], Callable[..., Any]]:
    # Left to itself, JAX multiplies in TF32 on a GPU.
    jax.config.update("jax_default_matmul_precision", "highest")

    def settle(weights: dict[str, Any], inputs: Any, ridge: float) -> Any:
        def anderson(f: Callable[..., Any], solver: Solver, **options: Any) -> Any:
            return AndersonAcceleration(f, 5, maxiter=solver.max_iter, tol=solver.tol, ridge=ridge, **options)

        def solve_linear(product: Callable[[Any], Any], b: Any) -> Any:
            return anderson(lambda v: product(v) + v - b, backward, implicit_diff=False, unroll=False).run(-b).params

        def solve(drive: Any) -> Any:
            solver = anderson(lambda z, w, u: jax.nn.relu(z @ w.T + u), forward, implicit_diff_solve=solve_linear)
            return solver.run(jax.numpy.zeros_like(drive), matrix, drive).params

        matrix = weights["layer.weight"]
        drive = inputs.reshape(len(inputs), -1) @ weights["input.weight"].T @ matrix.T + weights["layer.bias"]
        return (jax.vmap(solve) if per_sample else solve)(drive)

    def loss(weights: dict[str, Any], inputs: Any, targets: Any, ridge: float) -> Any:
        logits = settle(weights, inputs, ridge) @ weights["head.weight"].T + weights["head.bias"]
        return -jax.numpy.take_along_axis(jax.nn.log_softmax(logits), targets[:, None], 1).mean()

    def update(weights: dict[str, Any], moments: Any, inputs: Any, targets: Any, ridge: float, lr: float) -> Any:
        def adam(weight: Any, gradient: Any, old: Any) -> Any:
            mean, square = 0.9 * old[0] + 0.1 * gradient, 0.999 * old[1] + 0.001 * gradient**2
            return weight - lr * mean / (square**0.5 + 1e-8), mean, square

        gradients = jax.grad(loss)(weights, inputs, targets, ridge)
        return gradients, jax.tree.map(adam, weights, gradients, moments)

    return jax.jit(settle), jax.jit(update)
