"""A phantom gradient that advances the state is plain truncation, also where the solve has not converged."""

import pytest
import torch

from deqlab.config.gradient import GradientSettings
from deqlab.config.solver import SolverSettings
from deqlab.models.equilibrium import Equilibrium
from deqlab.models.network import Network
from deqlab.models.passes import Iteration
from deqlab.models.unrolled import FixedDepth
from tests.support.cells import Tanh
from tests.support.unlike_ours import Bytes


@pytest.mark.parametrize("damping", [1.0, 0.5])
def test_it_trains_as_a_truncated_stack_and_is_tested_at_the_cap(damping):
    cell, inputs, iteration = Tanh(Bytes().problem(), width=6).double(), torch.randn(5, 4).double(), Iteration(damping)
    solver = SolverSettings(method="picard", tol=0, max_iter=4).model_dump()
    gradient = {"method": "phantom", "steps": 3, "damping": damping}
    ours = Network(cell, Equilibrium(solver, solver, gradient), iteration)
    stack = Network(cell, FixedDepth(7, {"method": "truncated", "steps": 3}), iteration)
    outputs = [network(inputs) for network in (ours, stack)]
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(torch.autograd.grad(own.square().sum(), list(cell.parameters())) for own in outputs))
    with torch.no_grad():
        torch.testing.assert_close(ours(inputs), Network(cell, FixedDepth(4), iteration)(inputs))
    torch.testing.assert_close(ours.eval()(inputs), Network(cell, FixedDepth(4), iteration)(inputs))


def test_only_the_gradients_that_make_further_calls_take_it():
    with pytest.raises(ValueError, match="no effect"):
        GradientSettings(method="truncated", advance=True)
    assert GradientSettings(method="phantom").model_dump()["advance"] is True
    assert GradientSettings(method="phantom", advance=False).model_dump()["advance"] is False
