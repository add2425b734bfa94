"""All budgets cost one pass to the largest, and give what each would give alone."""

import pytest
import torch

from deqlab.analysis.probes import budget_policies, sharing_passes
from deqlab.analysis.scoring import score_examples
from deqlab.experiments.shift.jobs import SweepBudgets
from deqlab.models.network import Network
from deqlab.models.passes import Iteration
from deqlab.models.state import flat
from deqlab.models.unrolled import FixedDepth, StochasticDepth
from deqlab.stages.support.measured_model import MeasuredModel
from deqlab.stages.sweep_budgets import _level_scores
from tests.support.cells import Loop, Tanh, TwoParts
from tests.support.problems import PeakMemory, equilibrium
from tests.support.unlike_ours import Bytes

TASK = Bytes()
DAMPED = Iteration(0.7, "random", 5)
NATIVE = {
    "fixed": FixedDepth(3),
    "stochastic": StochasticDepth(3),
    "custom": Loop(),
    "picard": equilibrium(0, method="picard", at_cap="last"),
    "anderson": equilibrium(0, memory=2),
}


def solvers(tol, **more):
    return {method: {"method": method, "tol": tol, **more} for method in ("picard", "anderson", "broyden")}


def unstable_cell(kind):
    """Return a cell on which residuals rise and fall, and some samples never settle."""
    cell = kind(TASK.problem(), width=12).double().eval()
    cell.layer.weight.data *= 7
    return cell


@pytest.mark.parametrize("at_cap", ["best", "last"])
@pytest.mark.parametrize(("kind", "iteration"), [(Tanh, None), (TwoParts, DAMPED)])
@torch.no_grad()
def test_each_budget_gets_what_a_solve_of_its_own_would(kind, iteration, at_cap, device):
    cell = unstable_cell(kind).to(device)
    network = Network(cell, equilibrium(1e-3, method="picard", at_cap=at_cap), iteration)
    inputs = (torch.randn(40, 4).double() * torch.logspace(-2, 1.5, 40)[:, None]).to(device)
    inputs[7] = torch.inf
    tried = solvers(1e-3, at_cap=at_cap)
    policies = [policy for budget in (1, 2, 3, 7, 12, 25) for policy, _ in budget_policies(network, tried, budget)]
    shares = set()
    for shared, policy in zip(sharing_passes(network, policies), policies, strict=True):
        found, expected = shared.settle(inputs), Network(cell, policy, iteration).settle(inputs)
        torch.testing.assert_close(vars(found), vars(expected), equal_nan=True)
        if found.converged is not None:
            shares.add(found.converged.double().mean().item())
    assert len(shares) > 4
    assert flat(found.state).shape == (40, 12)


def sweep(network, budgets, examples=20, tol=0):
    settings = SweepBudgets(
        task={}, train_levels=[0], test_levels=[0], batch_size=12, budgets=budgets, solvers=solvers(tol)
    )
    measured = MeasuredModel(settings, network, TASK, {0: TASK.examples("test", 0)[:examples]})
    with torch.no_grad():
        return list(_level_scores(measured, settings, 0))


@pytest.mark.parametrize(
    ("name", "iteration"), [*((name, None) for name in NATIVE), ("fixed", DAMPED), ("picard", DAMPED)]
)
def test_each_way_of_iterating_applies_the_cell_once_up_to_the_largest_budget(name, iteration):
    cell, rows = unstable_cell(Tanh).float(), []
    cell.register_forward_pre_hook(lambda _, arguments: rows.append(len(arguments[0])))
    found = sweep(Network(cell, NATIVE[name], iteration).eval(), [1, 2, 3, 4, 5, 6])
    assert len(found) == 6 * (4 if name in ("picard", "anderson") else 3)
    # A DEQ that iterates plainly reads along with the unrolled network.
    ways = 4 if name == "anderson" else 3
    # Path independence takes a second start for 16 examples.
    assert sum(rows) == 6 * (20 * ways + 16)


def test_equal_states_are_scored_once_and_get_the_scores_that_each_would_alone():
    cell, budgets, tol, readouts = Tanh(TASK.problem(), width=12).eval(), [1, 2, 30, 40], 1e-2, []
    network = Network(cell, equilibrium(tol, method="picard", at_cap="last")).eval()
    with cell.head.register_forward_hook(lambda *_: readouts.append(None)):
        found = sweep(network, budgets, tol=tol)
    policies = [policy for budget in budgets for policy, _ in budget_policies(network, solvers(tol), budget)]
    for (_, _, scores), policy in zip(found, policies, strict=True):
        scores.pop("alignment", None)
        expected = score_examples(Network(cell, policy), TASK, TASK.examples("test", 0)[:20], 12)
        assert list(scores) == list(expected)
        torch.testing.assert_close(scores, expected)
    # In both batches, two budgets stop no sample of the plain solve early, and the other two suffice for three solvers.
    assert len(readouts) <= 2 * (len(policies) - 2 - 3)


def test_memory_does_not_grow_with_the_budgets():
    network, peaks = Network(unstable_cell(Tanh).float(), NATIVE["picard"], DAMPED).eval(), []
    # Both are beyond the length of Broyden's history, which grows until it is full.
    for largest in (40, 80):
        with PeakMemory() as memory:
            sweep(network, [largest // 2, largest], examples=4)
        peaks.append(memory.peak)
    assert peaks[1] <= peaks[0]
