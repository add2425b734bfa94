"""The measured FLOPs, against a count on paper and against torch's counter, and training to a budget of them."""

import shutil
from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from deqlab.config.base import merge
from deqlab.config.training import Training
from deqlab.core.errors import InputError
from deqlab.models.cell import Cell
from deqlab.models.dense import DenseCell
from deqlab.models.equilibrium import Equilibrium
from deqlab.models.flops import BACKWARD, CALL, Meter
from deqlab.models.network import Network
from deqlab.models.plain import Plain, PlainCell
from deqlab.models.transformer import TransformerCell
from deqlab.models.unrolled import FixedDepth, StochasticDepth
from deqlab.models.untied import Untied
from deqlab.problem import Problem
from deqlab.seeding import torch_stream
from deqlab.stages.support.outcome import judge_model
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task
from deqlab.training import costs
from deqlab.training.checkpoint import Checkpoint, Snapshots
from deqlab.training.loop import fit
from deqlab.training.objective import task_objective
from deqlab.training.trial import try_training

INPUTS, WIDTH, CLASSES, BATCH = 5, 8, 3, 10
PICARD = {"method": "picard", "tol": 1e-3, "max_iter": 30}


class Points(Task):
    def problem(self):
        return Problem("classification", (INPUTS,), CLASSES)

    def examples(self, split, level):
        inputs = torch.randn(60, INPUTS, generator=torch_stream("points", split))
        return Examples(inputs, inputs[:, :CLASSES].argmax(1))


class Tanh(Cell):
    def __init__(self, problem):
        super().__init__()
        self.input, self.layer, self.head = nn.Linear(INPUTS, WIDTH), nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, CLASSES)

    def embed(self, inputs):
        return self.input(inputs)

    def forward(self, z, drive):
        return (self.layer(z) + drive).tanh()

    def readout(self, z):
        return self.head(z)


class TwoStates(Tanh):
    def initial_state(self, drive):
        return torch.zeros_like(drive), torch.zeros_like(drive)

    def forward(self, z, drive):
        low = super().forward(z[0] + z[1], drive)
        return low, super().forward(low, z[1]) / 2

    def readout(self, z):
        return self.head(z[1])


TASK = Points()
DATA = TASK.examples("train", 0)


def network_of(policy, cell=Tanh):
    torch.manual_seed(0)
    return Network(cell(TASK.problem()), policy)


def train(network, checkpoint=None, on_step=None, on_step_is_due=lambda *_: True, measures_costs=True, **settings):
    training = Training(batch_size=BATCH, **settings)
    objective = task_objective(network, TASK, training)
    options = {"on_step_is_due": on_step_is_due, "measures_costs": measures_costs}
    return fit(network, objective, DATA, training, 0, checkpoint, on_step, **options)


def on_paper(depth):
    """One update. A product's backward pass is two products, or one if its input needs no gradient."""
    return 2 * BATCH * (2 * INPUTS * WIDTH + (3 * depth - 1) * WIDTH**2 + 3 * WIDTH * CLASSES)


def test_a_fixed_depth_costs_what_it_does_on_paper():
    network = network_of(FixedDepth(4))
    spent = costs.training_costs(train(network, steps=7).spending)
    assert spent["train_flops"] == 7 * on_paper(4)
    assert spent["cell_calls"] == spent["backward_calls"] == 7 * BATCH * 4
    assert costs.testing_costs(network, TASK, DATA, 25) == {
        "test_flops": 2 * (INPUTS * WIDTH + 4 * WIDTH**2 + WIDTH * CLASSES),
        "test_calls": 4,
        "call_flops": 2 * WIDTH**2,
    }


@pytest.mark.parametrize(
    ("policy", "cell", "settings"),
    [
        (lambda: StochasticDepth(6), Tanh, {}),
        (lambda: StochasticDepth(6, {"method": "truncated", "steps": 2}), Tanh, {}),
        (lambda: FixedDepth(5, {"method": "progressive"}), Tanh, {}),
        (lambda: FixedDepth(2), TwoStates, {"segments": 3, "ema": 0.9}),
        (lambda: Untied(3), Tanh, {}),
        (lambda: Equilibrium(PICARD), Tanh, {"jacobian_penalty": 0.1}),
        (lambda: Equilibrium(PICARD), TwoStates, {}),
        (lambda: Equilibrium(PICARD | {"method": "anderson"}), DenseCell, {}),
        (lambda: Equilibrium(PICARD, gradient={"method": "phantom"}), Tanh, {}),
    ],
)
def test_the_tally_agrees_with_watching_every_operation(policy, cell, settings):
    measured, watched = network_of(policy(), cell), network_of(policy(), cell)
    for network in (measured, watched):
        network(DATA.inputs)
    meter = train(measured, steps=12, lr=0.03, **settings).spending.meter
    with FlopCounterMode(display=False) as counter:
        # Its tracking of modules cannot follow a backward solve.
        counter.mod_tracker.__exit__()
        train(watched, measures_costs=False, steps=12, lr=0.03, **settings)
    assert meter.flops() == pytest.approx(counter.get_total_flops(), rel=1e-9)
    assert all(map(torch.allclose, measured.parameters(), watched.parameters()))


def test_a_backward_solve_counts_as_it_ran():
    progress = train(network_of(Equilibrium(PICARD), DenseCell), steps=5)
    products = sum(point["backward_iterations"] for point in progress.curve)
    # One more backward pass, through the recorded call, gives the weights' gradients.
    assert progress.spending.meter.count(BACKWARD) == round(BATCH * (products + 5))
    assert progress.spending.meter.count(CALL) == round(BATCH * sum(each["iterations"] + 1 for each in progress.curve))


@pytest.mark.parametrize("length", [6, 20])
def test_attention_and_the_fused_kernels_are_counted(length):
    width, tokens, meter = 32, torch.ones(3, length, dtype=torch.int64), Meter()
    network = Network(TransformerCell(Problem("sequence", (), 7), width=width), FixedDepth(2)).eval()
    for _ in range(2):
        with torch.no_grad(), meter.measuring(tokens):
            network(tokens)
    block = 2 * length * (12 * width**2 + 2 * length * width)
    assert meter.flops() == 2 * 3 * (2 * block + 2 * length * width * 7)


@pytest.mark.parametrize(
    ("make", "for_each_token"),
    [
        (lambda: nn.LSTM(4, 6, batch_first=True), 2 * 4 * 6 * (4 + 6)),
        (lambda: nn.GRU(4, 6, batch_first=True), 2 * 3 * 6 * (4 + 6)),
        (lambda: nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), 2 * (4 * 4**2 + 2 * 4 * 8 + 2 * 5 * 4)),
    ],
)
def test_torchs_own_fused_layers_are_counted(make, for_each_token):
    layer, inputs, meter = make().eval(), torch.randn(3, 5, 4), Meter()
    with torch.no_grad(), meter.measuring(inputs):
        layer(inputs)
    assert meter.flops() == 3 * 5 * for_each_token


def test_frozen_weights_cost_less_and_are_not_counted_as_trained():
    network = network_of(FixedDepth(4))
    network.cell.input.requires_grad_(False)
    assert train(network, steps=2).spending.meter.flops() == 2 * (on_paper(4) - 2 * BATCH * INPUTS * WIDTH)
    outcome = judge_model(network, TASK, DATA, BATCH, None)
    assert (outcome["n_params"], outcome["n_frozen"]) == ((WIDTH + 1) * (WIDTH + CLASSES), (INPUTS + 1) * WIDTH)


def test_pretraining_is_added_unless_it_is_unknown():
    spending = train(network_of(FixedDepth(1)), steps=2).spending
    once = costs.training_costs(spending)
    assert costs.training_costs(spending, once) == {name: 2 * value for name, value in once.items()}
    assert costs.training_costs(spending, {}) == costs.training_costs(replace(spending, meter=None)) == {}


@pytest.mark.parametrize("decay_after_warmup", [True, False])
def test_at_a_constant_cost_a_budget_trains_as_its_steps_do(decay_after_warmup):
    settings = {"schedule": "cosine", "warmup_steps": 3, "decay_after_warmup": decay_after_warmup, "lr": 0.05}
    by_steps, by_flops = network_of(FixedDepth(3)), network_of(FixedDepth(3))
    expected = train(by_steps, steps=20, **settings)
    assert train(by_flops, flops=20 * on_paper(3), **settings).curve == expected.curve
    assert all(map(torch.equal, by_flops.parameters(), by_steps.parameters()))


def test_a_deq_stops_at_its_budget_with_all_its_snapshots_and_resumes_exactly(tmp_path):
    settings = {"flops": 6e5, "schedule": "cosine", "warmup_steps": 2, "segments": 2, "lr": 0.03}
    network, dues = network_of(Equilibrium(PICARD)), []
    snapshots = Snapshots(network, 3, tmp_path)

    def is_due(before, spent, limit):
        dues.append(snapshots.is_due(before, spent, limit))
        if len(dues) == 6:
            shutil.copy(tmp_path / "latest", tmp_path / "midway")
        return False

    whole = train(network, Checkpoint(tmp_path / "latest", 0), snapshots, is_due, **settings)
    assert 6e5 <= whole.spending.meter.flops() < 6e5 * (1 + 2 / whole.step)
    assert (sum(dues), dues[-1]) == (3, True)
    resumed = network_of(Equilibrium(PICARD))
    assert train(resumed, Checkpoint(tmp_path / "midway", 0), **settings) == whole
    assert all(map(torch.equal, resumed.parameters(), network.parameters()))


def test_a_warm_up_that_outlasts_the_budget_is_refused_at_the_first_update():
    network, passes = network_of(FixedDepth(1)), []
    network.cell.register_forward_hook(lambda *_: passes.append(None))
    with pytest.raises(InputError, match="`warmup_steps` is 20, but training has only 20 updates"):
        train(network, flops=20 * on_paper(1), warmup_steps=20)
    assert len(passes) == 1
    assert train(network, flops=20 * on_paper(1), warmup_steps=19).step == 20


def test_a_budget_that_cannot_work_is_refused():
    with pytest.raises(InputError, match="this model has none"):
        train(Network(PlainCell(nn.PReLU()), Plain()), flops=1e6)
    with pytest.raises(InputError, match="this model has none"):
        try_training(Network(PlainCell(nn.PReLU()), Plain()), TASK, Training(flops=1e6), DATA)
    with pytest.raises(ValueError, match="only one of"):
        Training(flops=1e6, steps=3)
    assert merge({"epochs": 2}, {"flops": 1e6}, "train") == {"flops": 1e6}
    assert merge({"flops": 1e6}, {"steps": 2}, "train") == {"steps": 2}
