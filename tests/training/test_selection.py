"""`keep: best` and `patience`, against the weights that an ordinary training passes through."""

import math

import pytest

from deqlab.config.training import Training
from deqlab.core.errors import InputError
from deqlab.experiments.shift.jobs import Train
from deqlab.models.network import Network
from deqlab.models.unrolled import FixedDepth
from deqlab.training.checkpoint import Checkpoint
from deqlab.training.loop import fit
from deqlab.training.measuring import Validation
from deqlab.training.objective import task_objective
from deqlab.training.selection import best_point, validations_since_best
from tests.support.small_training import DATA, LR, SEED, STEPS, TASK, assert_same, start, train

# At the updates 2, 4, ..., 12. The best is at 4 until the one at 10.
ACCURACIES = [0.3, 0.6, 0.5, 0.6, 0.9, 0.1]


def validated(keys, **fitting):
    """Train with scores that follow `ACCURACIES`. The loss tells which weights were validated."""
    network = Network(start(), FixedDepth(3))
    settings, curves = Training(**{"lr": LR, "steps": STEPS, "batch_size": 8} | keys), []

    def score(examples):
        step = curves[0][-1]["step"]
        return {"accuracy": ACCURACIES[step // 2 - 1], "loss": step, "output": network(examples.inputs).sum().item()}

    validation = Validation(network, score, DATA, len(ACCURACIES), len(DATA), "accuracy")
    objective = task_objective(network, TASK, settings)
    progress = fit(network, objective, DATA, settings, SEED, validation=validation, on_curve=curves.append, **fitting)
    return network, progress


@pytest.mark.parametrize("recipes", [{}, {"ema": 0.7, "segments": 3}], ids=str)
@pytest.mark.parametrize(
    ("keys", "stops_at", "keeps"),
    [
        ({"keep": "best"}, 12, 10),
        ({"keep": "best", "patience": 3}, 12, 10),
        ({"keep": "best", "patience": 2}, 8, 4),
        ({"patience": 1}, 6, 6),
    ],
)
def test_it_stops_and_keeps_the_weights_that_were_validated(keys, stops_at, keeps, recipes):
    network, progress = validated(keys | recipes)
    assert (progress.step, progress.kept_update) == (stops_at, keeps if "keep" in keys else None)
    assert_same(network.cell, train(steps=keeps, **recipes)[0], exactly=True)
    assert network(DATA.inputs).sum().item() == progress.curve[keeps - 1]["validation_output"]


def test_resuming_after_any_update_is_exact_and_a_stopped_training_stays_stopped(tmp_path):
    def stop_one_update_on(step, _):
        if step > stop_after:
            raise KeyboardInterrupt

    keys, checkpoint = {"keep": "best", "patience": 2, "ema": 0.7, "segments": 3}, Checkpoint(tmp_path / "state", 0)
    for stop_after in range(1, 8):  # noqa: B007
        with pytest.raises(KeyboardInterrupt):
            validated(keys, checkpoint=checkpoint, on_step=stop_one_update_on)
    unbroken, progress = validated(keys)
    for _ in range(2):
        resumed, its_progress = validated(keys, checkpoint=checkpoint)
        assert_same(resumed, unbroken, exactly=True)
        assert its_progress == progress


def test_under_a_budget_of_flops_it_stops_at_the_same_share_and_spends_only_that(tmp_path):
    keys = {"keep": "best", "patience": 2}
    budget = validated({}, measures_costs=True)[1].spending.meter.flops()
    # The second time, it resumes after it has stopped.
    for _ in range(2):
        network, progress = validated(keys | {"steps": None, "flops": budget}, checkpoint=Checkpoint(tmp_path / "a", 0))
        assert (progress.step, progress.kept_update) == (8, 4)
        assert progress.spending.meter.flops() == pytest.approx(budget * 8 / STEPS)
        assert_same(network.cell, validated(keys)[0].cell, exactly=True)


@pytest.mark.parametrize(
    ("metric", "scores", "losses", "best"),
    [
        ("accuracy", [0.5, 0.9, 0.9, 0.8], [1, 3, 2, 0], 2),
        ("squared_error", [3, 1, 1, 2], [1, 1, 1, 0], 1),
        ("accuracy", [0.5, 0.9], [1, math.nan], 0),
        ("squared_error", [math.nan, 2], [1, 2], 1),
        ("accuracy", [0, 0], [math.inf, math.nan], None),
    ],
)
def test_the_best_point(metric, scores, losses, best):
    curve = [
        {"step": step, f"validation_{metric}": score, "validation_loss": loss}
        for step, (score, loss) in enumerate(zip(scores, losses, strict=True))
    ]
    curve.append({"step": len(curve)})
    assert best_point(curve, metric) is (None if best is None else curve[best])
    assert validations_since_best(curve, metric) == len(scores) - (0 if best is None else best + 1)


def test_scores_count_as_a_trainings_code_only_where_they_choose():
    def covers_scores(**keys):
        return Train(task={}, cell={}, policy={}, seed=0, train=Training(**keys)).code_coverage() == ((), True)

    assert covers_scores(keep="best") and covers_scores(patience=2) and not covers_scores()


def test_it_is_refused_without_validation_data():
    with pytest.raises(InputError, match="`patience` needs validation data"):
        train(patience=2)
