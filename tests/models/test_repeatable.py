"""A model depends on its settings and its seed, and on nothing else about the process."""

import random
import sys

import numpy as np
import pytest
import torch
from torch import nn

from deqlab.config.training import Training
from deqlab.core.errors import InputError
from deqlab.models.checks.interface import check_cell
from deqlab.models.checks.repeatable import check_repeatable, check_same_outputs
from deqlab.models.contractive import ContractiveCell
from deqlab.models.dense import DenseCell
from deqlab.models.network import Network
from deqlab.models.storage import Blueprint, load_network, save_network
from deqlab.models.unrolled import FixedDepth
from deqlab.seeding import seed_globals, seeded, torch_stream
from deqlab.solvers import Dropout
from deqlab.training.checkpoint import Checkpoint
from deqlab.training.loop import fit
from deqlab.training.objective import task_objective
from examples.rings import Rings
from tests.support.problems import equilibrium

TASK = Rings(size=40)
PROBLEM, EXAMPLES = TASK.problem(), TASK.examples("train", 0.1)
FIXED = {"class": "deqlab.models.unrolled:FixedDepth", "depth": 2}
SOLVER = {"method": "anderson", "tol": 1e-4, "max_iter": 50}
DEQ = {"class": "deqlab.models.equilibrium:Equilibrium", "solver": SOLVER, "backward": SOLVER}


class FromEveryGenerator(DenseCell):
    def __init__(self, problem):
        super().__init__(problem, width=8)
        self.register_buffer("of_numpy", torch.tensor(np.random.randn(2)).float())
        self.register_buffer("of_python", torch.tensor(random.random()))
        self.norm = nn.BatchNorm1d(2)

    def embed(self, inputs):
        noise = np.random.normal() + random.random() + torch.rand(())
        return super().embed(self.norm(inputs) * self.of_numpy + self.of_python + noise / 10)


class WithDropout(DenseCell):
    def __init__(self, problem):
        super().__init__(problem, width=8)
        self.dropout = Dropout(0.3)

    def forward(self, z, drive):
        return super().forward(self.dropout(z) / 2, drive)


class Scaled(DenseCell):
    def __init__(self, problem):
        super().__init__(problem, width=8)
        self.prepare()

    def embed(self, inputs):
        return super().embed(inputs * self.scale)


class FromANamedStream(Scaled):
    def prepare(self):
        self.scale = torch.randn(2, generator=torch_stream("scale"))


class PlainAttribute(Scaled):
    def prepare(self):
        self.scale = torch.randn(2)


class UnsavedBuffer(Scaled):
    def prepare(self):
        self.register_buffer("scale", torch.randn(2), persistent=False)


class PlainNumber(Scaled):
    def prepare(self):
        self.scale = random.random()


class DrawnAtFirstUse(Scaled):
    def prepare(self):
        self.scale = None

    def embed(self, inputs):
        self.scale = torch.randn(2) if self.scale is None else self.scale
        return super().embed(inputs)


class FromEntropy(Scaled):
    def prepare(self):
        self.register_buffer("scale", torch.tensor(np.random.default_rng().normal()))


class OwnGenerator(Scaled):
    def prepare(self):
        self.scale, self.generator = 1, np.random.default_rng(0)

    def embed(self, inputs):
        return super().embed(inputs + self.training * self.generator.normal())


class Annealed(Scaled):
    def prepare(self):
        self.scale = torch.ones(())

    def project(self):
        self.scale = 0.9 * self.scale


def blueprint(cell, policy=FIXED):
    return Blueprint(PROBLEM, {"class": f"{__name__}:{cell.__name__}"}, policy)


def trained(cell, seed, policy=FIXED, checkpoint=None, **more):
    network, training = blueprint(cell, policy).initialise(seed), Training(steps=6, batch_size=10, **more)
    progress = fit(network, task_objective(network, TASK, training), EXAMPLES, training, seed, checkpoint)
    assert progress.divergence is None
    return network


def same_weights(first, second):
    return all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


def test_each_seed_gets_its_own_draws_from_every_generator_whatever_came_before():
    networks = []
    for before, seed in [(1, 0), (2, 0), (1, 1)]:
        np.random.seed(before), random.seed(before), torch.manual_seed(before)
        networks.append(trained(FromEveryGenerator, seed))
    first, again, other = networks
    assert same_weights(first, again)
    assert (first.cell.of_numpy != other.cell.of_numpy).all() and first.cell.of_python != other.cell.of_python


@pytest.mark.parametrize(("cell", "policy"), [(FromEveryGenerator, FIXED), (WithDropout, DEQ)])
def test_a_resumed_run_draws_what_an_unbroken_one_does(tmp_path, cell, policy):
    class Stopping(Checkpoint):
        def save(self, tensors, progress, **header):
            super().save(tensors, progress, **header)
            if progress["step"] == 3:
                raise KeyboardInterrupt

    path = tmp_path / "checkpoint.safetensors"
    with pytest.raises(KeyboardInterrupt):
        trained(cell, 0, policy, Stopping(path, 0), jacobian_penalty=0.1)
    resumed = trained(cell, 0, policy, Checkpoint(path, 0), jacobian_penalty=0.1)
    assert same_weights(resumed, trained(cell, 0, policy, jacobian_penalty=0.1))


def test_the_three_generators_are_not_one_stream():
    seed_globals("any")
    draws = [torch.randint(256, (50,)).tolist(), np.random.randint(256, size=50).tolist()]
    assert draws[0] != draws[1] != [random.getrandbits(32) % 256 for _ in range(50)] != draws[0]


def test_a_seeded_block_leaves_the_generators_as_it_found_them():
    def draws():
        return torch.rand(()).item(), np.random.rand(), random.random()

    seed_globals("outer")
    expected = draws()
    seed_globals("outer")
    with seeded("inner"):
        inner = draws()
    assert draws() == expected
    assert not set(inner) & set(expected)


def test_a_module_that_sets_a_seed_on_import_does_not_give_all_seeds_one_start(tmp_path, monkeypatch):
    code = "import torch\nfrom deqlab.models.dense import DenseCell\ntorch.manual_seed(0)\n"
    (tmp_path / "seeds_itself.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    networks = []
    for seed in (0, 1):
        networks.append(Blueprint(PROBLEM, {"class": "seeds_itself:DenseCell"}, FIXED).initialise(seed))
        del sys.modules["seeds_itself"]
    assert not same_weights(*networks)


@pytest.mark.parametrize("policy", [FIXED, DEQ, {"class": "deqlab.models.untied:Untied", "depth": 2}])
@pytest.mark.parametrize("cell", [FromEveryGenerator, FromANamedStream, WithDropout])
def test_randomness_that_the_seed_and_the_file_account_for_is_accepted(cell, policy):
    assert check_cell(cell(PROBLEM), PROBLEM, EXAMPLES.inputs[:4]).shape == (4, 3)
    check_repeatable(blueprint(cell, policy), EXAMPLES.inputs[:2])


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (PlainAttribute, r"loses cell\.scale.*register_buffer"),
        (UnsavedBuffer, r"loses cell\.scale"),
        (DrawnAtFirstUse, r"loses cell\.scale"),
        (PlainNumber, "neither a parameter nor a buffer"),
        (FromEntropy, r"same seed gave cell\.scale two"),
        (OwnGenerator, "resumed"),
    ],
)
def test_any_other_is_refused_before_training(cell, message):
    with pytest.raises(InputError, match=message):
        check_repeatable(blueprint(cell), EXAMPLES.inputs[:2])


def test_what_only_training_changes_is_found_in_the_saved_model(tmp_path):
    network, path = trained(Annealed, 0), tmp_path / "model.safetensors"
    save_network(path, network, blueprint(Annealed), {})
    with pytest.raises(InputError, match=r"loses cell\.scale"):
        check_same_outputs(network, load_network(path), EXAMPLES.inputs)


class OwnForward(ContractiveCell):
    def forward(self, z, drive):
        return super().forward(z, drive).tanh()


class OwnOperator(ContractiveCell):
    def operator(self):
        layer = super().operator()
        return lambda z, drive: layer(z, drive).tanh()


@pytest.mark.parametrize("kind", [OwnForward, OwnOperator])
def test_a_ball_cells_own_layer_is_the_one_that_is_solved_and_differentiated(kind):
    cell, inputs = kind(PROBLEM, width=4).double(), EXAMPLES.inputs.double()
    check_cell(cell, PROBLEM, inputs)
    z = torch.zeros(len(inputs), 4).double()
    for _ in range(300):
        z = nn.functional.leaky_relu(z @ cell.weights["W"].T + cell.embed(inputs)).tanh()
    for policy in (equilibrium(), FixedDepth(300)):
        actual = Network(cell, policy).settle(inputs).state
        torch.testing.assert_close(actual, z)
        gradients = (torch.autograd.grad(each.sum(), cell.weights["W"], retain_graph=True) for each in (actual, z))
        torch.testing.assert_close(*gradients)


def test_a_forward_that_the_cells_operator_would_bypass_is_refused():
    class Derived(DenseCell):
        def operator(self):
            return lambda z, drive: DenseCell.forward(self, z, drive)

    class Bypassed(Derived):
        def forward(self, z, drive):
            return super().forward(z, drive).tanh()

    with pytest.raises(ValueError, match=r"forward\(\) and operator\(\)"):
        check_cell(Bypassed(PROBLEM), PROBLEM, EXAMPLES.inputs)
