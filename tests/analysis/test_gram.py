import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score, roc_curve

from deqlab.analysis.gram import (
    READINGS,
    DeviationStudy,
    GramRanges,
    LevelDeviations,
    auroc,
    gram_statistics,
    tnr_at_95_tpr,
)
from deqlab.analysis.stability import alignment
from deqlab.config.training import Training
from deqlab.models.dense import DenseCell
from deqlab.models.equilibrium import Equilibrium
from deqlab.models.network import Network
from deqlab.models.unrolled import FixedDepth
from deqlab.tasks.examples import Examples
from deqlab.tasks.mnist import Mnist
from deqlab.training.loop import fit
from deqlab.training.objective import task_objective
from examples.rings import Rings
from tests.support.problems import PeakMemory, equilibrium

DEFINITIONS = ["row_sums", "triangle"]


def by_definition(positions, definition, orders):
    """`positions` is a list of each real position's channels."""
    channels, entries = range(len(positions[0])), []
    for p in range(1, orders + 1):
        gram = [[sum(f[i] ** p * f[j] ** p for f in positions) / len(positions) for j in channels] for i in channels]
        values = map(sum, gram) if definition == "row_sums" else [gram[i][j] for i in channels for j in channels[i:]]
        entries += [math.copysign(abs(value) ** (1 / p), value) for value in values]
    return entries


@given(st.integers(0, 1000), st.sampled_from(DEFINITIONS), st.integers(1, 4), st.integers(1, 10))
def test_statistics_match_a_plain_loop(seed, definition, length, orders):
    torch.manual_seed(seed)
    features, lengths = 3 * torch.randn(3, length, 4), torch.randint(1, length + 1, (3,))
    found = gram_statistics(features, torch.arange(length) < lengths[:, None], definition, orders)
    for row, count in enumerate(lengths):
        assert found[row].tolist() == pytest.approx(by_definition(features[row, :count].tolist(), definition, orders))


@pytest.mark.parametrize("definition", DEFINITIONS)
@pytest.mark.parametrize("reading", READINGS)
@pytest.mark.parametrize(("length", "non_negative"), [(1, 0), (2, 0), (1, 5), (1, 12), (1, 15)])
def test_deviations_match_a_plain_loop(definition, reading, length, non_negative, device):
    """The first states are `non_negative`: none, the first batch, all of training, or the three for testing too."""
    states, classes = torch.randn(3, 15, length, 4), torch.arange(12) % 2
    states[:, :non_negative].relu_()
    train, test = states[:, :12], 2 * states[:, 12:]
    ranges = GramRanges(definition, 3)
    for rows in (slice(5), slice(5, None)):
        ranges.update(train[:, rows].to(device), None, classes[rows].to(device))
    # Class 2 was never predicted, so it is compared with all of training.
    found = ranges.deviations(test.to(device), None, torch.arange(3, device=device))[READINGS.index(reading)]
    for label in range(3):
        seen = train[:, classes == label] if label < 2 else train
        for step in range(3):
            states = seen.flatten(0, 1) if reading == "pooled" else seen[step]
            columns = list(zip(*(by_definition(f, definition, 3) for f in states.tolist()), strict=True))
            expected = sum(
                max(min(c) - g, 0) / (abs(min(c)) + 1e-6) + max(g - max(c), 0) / (abs(max(c)) + 1e-6)
                for g, c in zip(by_definition(test[step, label].tolist(), definition, 3), columns, strict=True)
            )
            assert found[step, label].item() == pytest.approx(expected)


@pytest.mark.parametrize("definition", DEFINITIONS)
@pytest.mark.parametrize("scale", [0, 1e-30, -1, 1e30])
def test_stays_finite_with_dead_units_and_extreme_values_at_order_ten(definition, scale):
    train, ranges = torch.randn(2, 6, 1, 5) * torch.tensor([0, 0, 1, 1, 1]), GramRanges(definition, 10)
    ranges.update(train, None, torch.zeros(6, dtype=torch.int64))
    assert ranges.deviations(scale * torch.rand(2, 4, 1, 5), None, torch.tensor([0, 0, 9, 9])).isfinite().all()
    assert (ranges.deviations(train, None, torch.zeros(6, dtype=torch.int64)) == 0).all()


def test_detection_metrics_are_scikit_learns():
    familiar, shifted = torch.randint(40, (333,)).double(), torch.randint(10, 60, (200,)).double()
    is_familiar, score = [1] * 333 + [0] * 200, -torch.cat([familiar, shifted])
    assert auroc(familiar, shifted) == pytest.approx(roc_auc_score(is_familiar, score))
    false_positive, true_positive, _ = roc_curve(is_familiar, score, drop_intermediate=False)
    assert tnr_at_95_tpr(familiar, shifted) == pytest.approx(1 - false_positive[true_positive >= 0.95][0])


@pytest.mark.parametrize(("policy", "definition"), [(equilibrium(1e-3, 20), "row_sums"), (FixedDepth(6), "triangle")])
def test_the_detector_finds_inputs_multiplied_by_five(policy, definition):
    task = Mnist(max_train=1000, max_test=200)
    train, validation, test = (task.examples(split, 2) for split in ("train", "validation", "test"))
    network = Network(DenseCell(task.problem(), width=16), policy)
    fit(network, task_objective(network, task), train, Training(lr=3e-3, steps=80), 0)
    study = DeviationStudy(network, task, GramRanges(definition, 10), 100)
    study.fit(train, validation)
    tests = {factor: Examples(factor * test.inputs, test.targets) for factor in (0.2, 1, 5)}
    measured = study.measure_levels(tests)
    for reading in READINGS:
        gram, detection = study.rows(measured, [1], reading)
        found = {(row["level"], row["metric"]): row["value"] for row in (*detection, *study.norm_rows(measured, [1]))}
        assert found[5, "gram_auroc"] > 0.95
        assert found[1, "gram_auroc"] == pytest.approx(0.5)
        assert min(found[0.2, "norm_auroc"], found[5, "norm_auroc"]) > 0.95
        assert {row["n"] for row in gram} == {200}
        if isinstance(policy, Equilibrium):
            assert found[1, "spurious_share"] < 0.05 < 0.5 < found[5, "spurious_share"]


@pytest.mark.parametrize("definition", DEFINITIONS)
def test_a_state_that_shrinks_back_to_an_early_one_is_seen_per_step_only(definition):
    train = torch.tensor([0.1, 1, 3]).view(3, 1, 1, 1) * (1 + torch.rand(50, 1, 6))
    ranges, classes = GramRanges(definition, 4), torch.zeros(50, dtype=torch.int64)
    ranges.update(train, None, classes)
    pooled, per_step = ranges.deviations(train[[0, 1, 1]], None, classes)
    assert not pooled.any()
    assert per_step.all(1).tolist() == [False, False, True]


def test_ten_times_the_examples_needs_little_more_memory():
    def peak(count):
        task = Rings(size=count)
        examples, network = task.examples("train", 0.1), Network(DenseCell(task.problem(), width=32), FixedDepth(10))
        study = DeviationStudy(network, task, GramRanges("row_sums", 10), 100)
        with PeakMemory() as memory:
            study.fit(examples, examples)
        return memory.peak

    assert peak(2000) < 1.2 * peak(200)


def test_alignment_tells_one_fixed_point_from_several():
    class Bistable(DenseCell):
        def forward(self, z, u):
            return torch.tanh(3 * z + u / 100)

    task, picard = Rings(size=100), {"method": "picard", "tol": 1e-6, "max_iter": 200}
    one, several = (
        alignment(
            Network(cell(task.problem(), width=16), Equilibrium(picard, picard)), task, task.examples("test", 0), 50
        )
        for cell in (DenseCell, Bistable)
    )
    assert one.min() > 0.999
    assert several.mean() < 0.7


def test_non_negative_vectors_of_training_never_deviate_and_only_nan_gives_nan():
    train, classes, ranges = torch.randn(4, 40, 1, 37).relu(), torch.arange(40) % 2, GramRanges("triangle", 10)
    ranges.update(train[:, :6], None, classes[:6])
    assert ranges.deviations(train[:, 6:], None, classes[6:]).all()
    ranges.update(train[:, 6:], None, classes[6:])
    assert not ranges.deviations(train, None, classes).any()
    train[3, 8, 0, 0] = torch.nan
    assert ranges.deviations(train, None, classes).isnan().nonzero().tolist() == [[0, 3, 8], [1, 3, 8]]


def test_the_papers_outliers_are_counted_among_the_converged_and_among_all():
    """One of 200 deviates by 1,000, and is not among the converged. The mean is then 5.5, with a spread of 71."""
    final, converged = torch.tensor([1000.0, *[0, 1] * 99, 0]), torch.arange(200) > 0
    measured = LevelDeviations({}, *[final.expand(2, -1)] * 2, final, final, converged, all_finite=True)
    _, rows = DeviationStudy(None, None, None, 1).rows({5: measured}, [], "pooled")
    found = {row["metric"]: row["value"] for row in rows}
    assert (found["outlier_share"], found["outlier_share_of_all"]) == (1, 1 / 200)
    assert found["deviation_without_outliers_of_all"] == pytest.approx(99 / 199)


@pytest.mark.parametrize("definition", DEFINITIONS)
@given(st.integers(0, 1000), st.integers(1, 4), st.integers(1, 10), st.sampled_from([1e-20, 1, 1e20]))
def test_training_examples_never_deviate_in_any_batch_and_only_nan_gives_nan(definition, seed, length, orders, scale):
    torch.manual_seed(seed)
    train, classes = scale * torch.randn(4, 9, length, 5), torch.arange(9) % 2
    train[:, 0] = 0
    real, ranges = torch.arange(length) < torch.randint(1, length + 1, (9, 1)), GramRanges(definition, orders)
    ranges.update(train, real, classes)
    for rows in (slice(None), slice(3, 4), slice(2, 7)):
        assert not ranges.deviations(train[:, rows], real[rows], classes[rows]).any()
    train[3, 8, 0, 0] = torch.nan
    assert ranges.deviations(train, real, classes).isnan().nonzero().tolist() == [[0, 3, 8], [1, 3, 8]]
