"""An example on which a model diverges has no score, and leaving it out flatters no mean."""

import math

import pytest
import torch
from torch import nn

from deqlab.analysis.gram import DeviationStudy, GramRanges
from deqlab.analysis.predictions import Answers, commonest_prediction
from deqlab.analysis.scoring import mean_of, score_examples, score_with_model
from deqlab.analysis.stability import alignment
from deqlab.models.cell import Cell
from deqlab.models.equilibrium import Equilibrium
from deqlab.models.network import Network
from deqlab.models.passes import Iteration
from deqlab.models.unrolled import FixedDepth
from deqlab.problem import Problem
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task

# The state z ← rate·z + 1 settles at 2 in the first two examples, and overflows in the third.
RATES = torch.tensor([[0.5], [0.5], [1e15]])
SOLVED = Equilibrium({"method": "picard", "tol": 1e-6})


class Growing(Cell):
    """Its outputs are bounded, so they do not show that the state overflowed."""

    def __init__(self):
        super().__init__()
        self.scale = nn.Parameter(torch.tensor([1.0, -1.0]))

    def embed(self, inputs):
        return inputs

    def forward(self, z, rates):
        return rates * z + 1

    def readout(self, z):
        return z.clamp(max=2) * self.scale


class Given(Task):
    kind: str

    def problem(self):
        return Problem(self.kind, (1,), 2)

    def examples(self, split, level):
        return Examples(
            RATES, torch.zeros(3).long() if self.kind == "classification" else torch.tensor([[2.0, -2]] * 3)
        )

    def score_with_model(self, predict, examples):
        return {"is_positive": predict(examples.inputs).argmax(1) == 0}


def strict_first_output(outputs, batch):
    assert outputs.isfinite().all()
    return outputs[:, 0]


@pytest.fixture(params=[(SOLVED, 1), (FixedDepth(30), 1), (SOLVED, 2)], ids=["solved", "unrolled", "segments"])
def network(request):
    policy, segments = request.param
    return Network(Growing(), policy, Iteration(segments=segments)).eval()


def scored(network, kind, observe=None):
    task, metrics = Given(kind=kind), {"own": f"{__name__}:strict_first_output"}
    return score_examples(network, task, task.examples("test", 0), 3, metrics, observe)


def test_the_network_gives_nan(network):
    torch.testing.assert_close(network(RATES), torch.tensor([[2, -2], [2, -2], [math.nan] * 2]), equal_nan=True)


def test_a_regression_has_no_score_and_no_mean(network):
    scores = scored(network, "regression")
    for metric in ("squared_error", "loss", "own", "state_norm"):
        assert scores[metric].isnan().tolist() == [False, False, True]
        assert math.isnan(mean_of(scores, metric)[0])
    assert mean_of(scores, "diverged") == (1 / 3, 3)


def test_a_classification_is_wrong_and_predicts_no_class(network):
    scores = scored(network, "classification", (answers := Answers()).add)
    assert mean_of(scores, "accuracy") == (2 / 3, 3)
    assert answers.predictions.flatten().nan_to_num(-1).tolist() == [0, 0, -1]
    assert commonest_prediction(answers, scores) == {"prediction": 0, "share": 2 / 3, "n": 3}


def test_a_head_that_gives_nan_has_diverged_too():
    network = Network(Growing(), FixedDepth(1)).eval()
    network.cell.scale.data[0] = math.nan
    scores = scored(network, "classification")
    assert (mean_of(scores, "accuracy")[0], mean_of(scores, "diverged")[0]) == (0, 1)


@torch.no_grad()
def test_no_other_measure_rests_on_the_survivors_alone(network):
    task = Given(kind="classification")
    failing = task.examples("test", 0)
    sound = failing[:2]
    assert score_with_model(network, task, sound)["is_positive"].all()
    assert score_with_model(network, task, failing)["is_positive"].isnan().all()
    assert alignment(network, task, failing, 3)[2].isnan()
    study = DeviationStudy(network, task, GramRanges("row_sums", 1), 3)
    study.fit(sound, sound)
    gram, detection = study.rows(study.measure_levels({0: sound, 1: failing}), [0], "pooled")
    assert {(row["level"], math.isnan(row["deviation"])) for row in gram} == {(0, False), (1, True)}
    aurocs = {row["level"]: row["value"] for row in detection if row["metric"] == "gram_auroc"}
    assert aurocs == pytest.approx({0: 0.5, 1: math.nan}, nan_ok=True)
