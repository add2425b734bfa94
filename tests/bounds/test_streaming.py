"""A streamed sample: its examples, its sums, and the risk that it certifies."""

import math
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import torch
from scipy import stats

from deqlab.bounds.assumptions import stream_obstacle
from deqlab.bounds.confidence import hold_out_upper
from deqlab.bounds.constants import certified_constants
from deqlab.bounds.streaming import CHUNK, Stream, certified_risks, scorer
from deqlab.core.errors import InputError
from deqlab.experiments.bounds.claims import with_hold_out_bounds
from deqlab.models.admm import Admm
from deqlab.models.contractive import ContractiveCell
from deqlab.models.network import Network
from deqlab.models.regulariser import ConvolutionalRegulariserCell
from deqlab.models.unrolled import FixedDepth
from deqlab.tasks import ellipses
from deqlab.tasks.ellipses import paint
from deqlab.tasks.examples import Examples
from deqlab.training.checkpoint import Checkpoint
from tests.support import unlike_ours as own
from tests.support.problems import equilibrium

TASK = ellipses.Ellipses(size=8, angles=6, beams=11, train_size=1000, test_size=100)


class FreshSigns(own.Signs):
    def fresh_examples(self, count, rng):
        pixels = torch.from_numpy(rng.integers(256, size=(count, 1, 4, 4), dtype=np.uint8))
        return Examples(pixels, (pixels[:, 0, 0, 0] > 127).long())


def certified(task, cell, policy, sizes):
    constants = certified_constants(cell, task.input_bound(), task)
    return certified_risks(Network(cell, policy), Stream(task, 0), sizes, task.examples("test", 0), constants, 0.01)


@pytest.mark.parametrize("size", [4, 16, 33])
def test_the_kernel_paints_what_numpy_does(size):
    centres = ellipses.Ellipses(size=size, angles=2, beams=2).operator().geometry.pixel_centres()
    ours, theirs = np.random.default_rng(size), np.random.default_rng(size)
    shapes = [ellipses._draw_shapes(ours, min(ours.poisson(40), 70)) for _ in range(100)]
    painted = paint(np.hstack(shapes), np.array([each.shape[1] for each in shapes]), centres)
    np.testing.assert_allclose(painted, [ellipses._draw_image(theirs, centres) for _ in shapes], atol=1e-6)


def test_fresh_examples_are_distributed_like_stored_ones_and_never_repeat():
    fresh, other, stored = Stream(TASK, 0).first(1000), Stream(TASK, 1).first(1000), TASK.examples("train", 0)
    assert len(torch.cat([fresh.inputs, other.inputs, stored.inputs]).unique(dim=0)) == 3000
    assert torch.equal(Stream(TASK, 0).first(300).inputs, fresh.inputs[:300])

    def noise(examples):
        return (examples.inputs.flatten(1) - TASK.operator().project(examples.targets)).norm(dim=1)

    for statistic in (noise, lambda examples: examples.targets.mean(1), lambda examples: examples.targets[:, 27]):
        assert stats.ks_2samp(statistic(fresh), statistic(stored)).pvalue > 0.01


def test_each_size_counts_exactly_its_first_examples_also_after_an_interruption(tmp_path):
    stream, sizes, calls = Stream(FreshSigns(), 3), [1, CHUNK, CHUNK + 1, 4 * CHUNK - 7], []

    def score(examples):
        calls.append(len(examples))
        if len(calls) == 3:
            raise KeyboardInterrupt
        return examples.inputs.flatten(1)[:, :2].double()

    with pytest.raises(KeyboardInterrupt):
        stream.means(score, sizes, Checkpoint(tmp_path / "sums", 0))
    means = stream.means(score, sizes, Checkpoint(tmp_path / "sums", 0))
    assert calls == 5 * [CHUNK]
    np.testing.assert_allclose(means, torch.stack([score(stream.first(size)).mean(0) for size in sizes]))


def test_a_poor_solver_cannot_lower_the_certified_risk():
    cell = ConvolutionalRegulariserCell(TASK.problem(), ridge=1e-3)
    (exact,), (rough,), (none,) = (certified(TASK, cell, how, [500]) for how in (Admm(200), Admm(10), FixedDepth(1)))
    assert exact["solver_error"] < 1e-4 < rough["solver_error"]
    assert exact["certified_risk"] < rough["certified_risk"] < none["certified_risk"] <= 1 + none["bound"]
    assert exact["held_out_loss"] < exact["hold_out_bound"] < rough["hold_out_bound"]
    sample = Stream(TASK, 0).first(500)
    direct = TASK.loss(Network(cell, Admm(200))(sample.inputs), sample.targets).mean().item()
    assert exact["empirical_loss"] == pytest.approx(direct, rel=1e-4)
    # r = 4·L̂·C_params/C_out comes to 8·(kernel·radius)²/ridge.
    complexity = 8 * math.sqrt(4 / 500 * (1 + math.log(1 + 8 * 0.03**2 / 1e-3)))
    assert exact["bound"] == pytest.approx(complexity + 4 * math.sqrt(2 * math.log(400) / 500))


def test_a_classifier_on_a_users_task(device):
    task = FreshSigns()
    (row,) = certified(task, ContractiveCell(task.problem(), width=4).to(device), equilibrium(1e-5), [300])
    assert 0 < row["solver_error"] < 1e-3
    assert row["held_out_loss"] < row["hold_out_bound"] < row["c_loss"] < row["certified_risk"]


@pytest.mark.parametrize(
    ("constant", "message"), [("c_data", "input_bound"), ("c_state", "state_bound"), ("c_loss", "largest loss")]
)
def test_every_streamed_example_is_checked_against_the_constants(constant, message):
    cell = ConvolutionalRegulariserCell(TASK.problem())
    constants = replace(certified_constants(cell, TASK.input_bound(), TASK), **{constant: 0.01})
    with pytest.raises(InputError, match=message):
        scorer(Network(cell, Admm(50)), TASK, constants)(Stream(TASK, 0).chunk(0))


def test_a_task_with_other_images_does_not_inherit_the_stream():
    assert stream_obstacle(TASK) is stream_obstacle(FreshSigns()) is None
    assert "no fresh_images()" in stream_obstacle(own.BrightEllipses(size=8))
    assert "no fresh_examples()" in stream_obstacle(own.Signs())


@pytest.mark.parametrize("risk", [0.02, 0.3])
def test_the_hold_out_bound_fails_less_often_than_delta(risk):
    """Losses of 0 or 1 have the heaviest tails."""
    counts = np.arange(201)
    fails = [hold_out_upper(count / 200, 200, 0.05) < risk for count in counts]
    assert 0.001 < stats.binom.pmf(counts[fails], 200, risk).sum() <= 0.05
    assert hold_out_upper(-2, 200, 0.05, -2, 2) == pytest.approx(-2 + 4 * (1 - 0.05 ** (1 / 200)))


def test_networks_get_a_hold_out_bound_only_where_the_controls_have_one():
    rows = [{"dataset": name, "loss": loss} for name, loss in (("a", 0.1), ("a", math.nan), ("a", 3.0), ("b", 0.1))]
    controls = [
        {"dataset": name, "n_held_out": 50, "delta": 0.01, "hold_out_bound": bound}
        for name, bound in (("a", 0.5), ("b", None))
    ]
    found = with_hold_out_bounds(pa.Table.from_pylist(rows), pa.Table.from_pylist(controls))
    assert found["hold_out_bound"].to_pylist() == [hold_out_upper(0.1, 50, 0.01), None, 1, None]
