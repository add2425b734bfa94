"""docs/reference/python.md is true."""

import dataclasses
import inspect
import pkgutil
import re
from typing import get_args

import pytest
import torch

import deqlab
from deqlab import problem, seeding, solvers
from deqlab.core.project import ROOT
from deqlab.models import ball, capped, cell, contractive, convolution1d, dense, gradient_descent, monotone, transformer
from deqlab.models.baselines import CNN, MLP, Linear
from deqlab.models.equilibrium import Equilibrium
from deqlab.models.network import Network
from deqlab.models.policy import DepthPolicy, Settled
from deqlab.models.storage import load_network
from deqlab.models.unrolled import FixedDepth, StochasticDepth
from deqlab.reporting import plots
from deqlab.reporting.results import Results, select
from deqlab.tasks import copy, ellipses, examples, loss_constants, prefix_sums, rewrite, targets, task
from deqlab.training.recipe import Recipe, Update
from tests.support.project import page
from tests.support.released import STORED

ROWS = [
    (name, re.findall(r"`(\w+)`", members))
    for names, members in re.findall(r"^\| (`.*?`) \|(.*?)\|", page("python.md").read_text("utf-8"), re.MULTILINE)
    for name in re.findall(r"`([\w.]+)`", names)
]


def fields_of(public):
    if dataclasses.is_dataclass(public):
        return [field.name for field in dataclasses.fields(public)]
    return list(getattr(public, "model_fields", getattr(public, "_fields", ())))


@pytest.mark.parametrize(("name", "members"), ROWS, ids=[name for name, _ in ROWS])
def test_a_name_has_what_the_page_says(name, members):
    public = pkgutil.resolve_name(f"deqlab.{name}")
    if members:
        known = {*dir(public), *fields_of(public), *getattr(public, "__annotations__", ())}
        assert set(members) <= known | set(inspect.signature(public).parameters if callable(public) else ())
    if not (inspect.isclass(public) and issubclass(public, task.Task)):
        assert set(fields_of(public)) <= set(members)


def test_the_page_lists_all_that_the_solver_exports():
    assert {f"solvers.{name}" for name in solvers.__all__} <= dict(ROWS).keys()


def test_the_built_in_notebooks_use_only_public_names():
    public = {name for name, _ in ROWS} | {f"{name}.{member}" for name, members in ROWS for member in members}
    for notebook in (ROOT / "workflow/notebooks").glob("*.py"):
        source = notebook.read_text("utf-8")
        imports = re.findall(r"^from deqlab\.(\S+) import (.*)", source, re.MULTILINE)
        used = {f"{module}.{name}" for module, names in imports for name in names.split(", ")}
        used |= {f"reporting.{name}" for name in re.findall(r"\b(?:plots|captions|redrawn)\.\w+", source)}
        assert used - public <= {"reporting.plots"}, notebook.name


class Parity(task.Task):
    def problem(self):
        return problem.Problem("tagging", (3,), 2)

    def examples(self, split, level):
        length = int(seeding.numpy_stream(split).integers(2, 5))
        tokens = torch.randint(1, 3, (4, length), generator=seeding.torch_stream(split, level))
        return examples.Examples(tokens, tokens.cumsum(1) % 2).padded(6)

    def fresh_examples(self, count, rng):
        return self.examples("train", 0)[torch.from_numpy(rng.integers(2, size=count))]

    def loss_constants(self, problem, output_bound):
        return loss_constants.LossConstants(lipschitz=2, maximum=output_bound)


class Twice(DepthPolicy):
    def run(self, cell, start, injected):
        return Settled.after(cell(cell(start, *injected), *injected), 2)


def test_a_task_of_ones_own():
    for split in get_args(task.Split):
        batch = Parity().examples(split, 1)
        assert torch.equal(batch.inputs, Parity().examples(split, 1).inputs)
        assert torch.equal(batch.inputs == problem.PADDING, batch.targets == targets.UNSCORED)
    assert Parity().loss_constants(None, 3).maximum == 3


SMALL_CT = ellipses.Ellipses(size=4, angles=3, beams=5, train_size=8, test_size=8)
BALL_CELLS = [
    *(contractive.ContractiveCell, monotone.MonotoneCell, gradient_descent.GradientDescentCell),
    *(capped.CappedContractiveCell, capped.CappedMonotoneCell, capped.CappedGradientDescentCell),
]


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (Parity(), convolution1d.Convolution1dCell),
        (prefix_sums.PrefixSums(), convolution1d.Convolution1dCell),
        (copy.SequenceCopy(), transformer.TransformerCell),
        (rewrite.SymbolicRewrite(), transformer.TransformerCell),
        *((SMALL_CT, kind) for kind in (dense.DenseCell, *BALL_CELLS)),
    ],
)
@torch.no_grad()
def test_each_cell_runs_under_each_policy(data, kind):
    layer, batch = kind(data.problem()), data.collate(data.probe_batch(2))
    assert isinstance(layer, ball.BallCell if kind in BALL_CELLS else cell.Cell)
    own, *unrolled = (Network(layer, policy).eval() for policy in (Twice(), FixedDepth(2), StochasticDepth(2)))
    for network in unrolled:
        torch.testing.assert_close(network(batch.inputs), own(batch.inputs))
    solver = {"method": "picard", "tol": 0, "max_iter": 2}
    settled = Network(layer, Equilibrium(solver, solver)).eval().settle(batch.inputs)
    assert data.loss(layer.readout(settled.state), batch.targets).shape == settled.converged.shape == (len(batch),)


def test_both_ways_to_load_a_model():
    first, second = (load(STORED / "dense.safetensors") for load in (deqlab.load_model, load_network))
    torch.testing.assert_close(first.state_dict(), second.state_dict())


@pytest.mark.parametrize("kind", [solvers.Anderson, solvers.Broyden, solvers.Picard])
@pytest.mark.parametrize(
    ("gradient", "slope"), [(solvers.Implicit(), 2), (solvers.JacobianFree(), 1), (solvers.Phantom(2, 1), 1.5)]
)
def test_a_solve_with_a_closed_form(kind, gradient, slope):
    def f(z, u):
        return z / 2 + solvers.Dropout(0)(u)

    u, solver = torch.ones(2, 3, requires_grad=True), kind(tol=1e-5, max_iter=50)
    assert isinstance(solver, solvers.Solver) and isinstance(gradient, solvers.Gradient)
    solution = solvers.solve(f, torch.zeros(2, 3), (u,), solver, gradient=gradient)
    solution.z.sum().backward()
    assert isinstance(solution, solvers.Solution)
    assert isinstance(solution.backward, solvers.BackwardReport) == (slope == 2)
    assert (solution.status == solvers.Status.CONVERGED).all()
    assert u.grad[0, 0] == pytest.approx(slope, abs=1e-3)
    assert solvers.spectral_radius(f, solution.z.detach(), (u,)).tolist() == pytest.approx([0.5] * 2, abs=1e-3)
    assert solvers.jacobian_penalty(f, solution.z.detach(), (u,)).tolist() == pytest.approx([0.25] * 2)


def test_an_inexact_gradient_warns():
    u = torch.ones(2, 3, requires_grad=True)
    solution = solvers.solve(lambda z, u: 0.9 * z + u, torch.zeros(2, 3), (u,), solvers.Picard(max_iter=2))
    with pytest.warns(solvers.ConvergenceWarning):
        solution.z.sum().backward()


def test_a_figure_from_the_published_tables(tmp_path):
    results = Results(ROOT / "results/published/tables")
    rows = select(results.table("metrics", probe="native"), experiment="copy")
    figure, [(axes, experiment)] = plots.panel_rows([results.experiments(having=rows)])
    plots.metric_bands(axes, rows, "level", "accuracy", plots.variant_styles([experiment]))
    plots.level_axis(axes, experiment)
    axes.set_title(plots.wrapped("$5 or $6"))
    plots.save(figure, str(tmp_path / "mine.png"), "A caption.")
    assert {path.suffix for path in tmp_path.iterdir()} == {".png", ".pdf", ".svg", ".txt"}
    assert len(figure.legends[0].texts) == rows.variant.nunique()


@pytest.mark.parametrize("kind", [Linear, MLP, CNN])
def test_an_ordinary_network_gives_an_output_for_each_class(kind):
    assert kind(problem.Problem("classification", (1, 8, 8), 3))(torch.randn(2, 1, 8, 8)).shape == (2, 3)


def test_a_recipe_changes_nothing_unless_it_overrides_and_logs_a_mean():
    update, loss = Update(network=None, task=None, batch=None), torch.ones(())
    assert Recipe().loss(update, loss) is loss
    update.log("mine", torch.tensor([1.0, 2.0]))
    assert update.logged == {"mine": 1.5}
