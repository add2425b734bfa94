"""The figures of a sweep, of test-time iterations, and of mistakes."""

import pytest
import torch
from torch.nn import functional

from deqlab.analysis.mistakes import first_mistakes
from deqlab.analysis.predictions import Answers
from deqlab.problem import Problem
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task
from tests.support.judging import judged, plan_of
from tests.support.report import draw
from tests.support.tables import write_tables

VARIANTS, SEEDS = ["wide-8", "wide-16", "mlp"], [0, 1]
MODEL = {"experiment": "x", "variant": "mlp", "seed": 0, "level": 1, "in_distribution": False}


class Labels(Task):
    has_pictures: bool = False

    def problem(self):
        return Problem("classification", (4,), 4)

    def examples(self, split, level):
        raise NotImplementedError

    def picture(self, inputs):
        return inputs if self.has_pictures else None


def results_of(folder, **rows):
    models = [MODEL | {"variant": variant, "seed": seed} for variant in VARIANTS for seed in SEEDS]
    score = {"metric": "accuracy", "probe": "native", "n": 10}
    rows["metrics"] = [model | score | {"value": 0.2 * (1 + VARIANTS.index(model["variant"]))} for model in models]
    budgets = [score | {"probe": "picard", "budget": budget, "value": budget / 10} for budget in (1, 4)]
    rows["budgets"] = [model | each for model in models[:4] for each in budgets]
    outcomes = {variant: {"n_params": 100 * (place + 1)} for place, variant in enumerate(VARIANTS)}
    plan = plan_of(VARIANTS, SEEDS, sweeps=["wide", "wide", ""])
    return write_tables(folder / "tables", rows | judged([plan], rows, outcomes=outcomes))


def test_a_sweep_is_drawn_against_what_is_known(tmp_path):
    figure = draw("compute/x", results_of(tmp_path), tmp_path)
    assert [axes.get_xlabel() for axes in figure.axes] == ["trained weights"]
    costs = [
        {"experiment": "x", "variant": variant, "seed": seed, "train_flops": 1e6, "test_flops": 10 * place + seed}
        for place, variant in enumerate(VARIANTS, 1)
        for seed in SEEDS
    ]
    figure = draw("compute/x", results_of(tmp_path, costs=costs), tmp_path)
    joined = [axes.lines[0].get_xydata().tolist() for axes in figure.axes]
    assert joined == [[[100, 0.2], [200, 0.4]], [[1e6, 0.2], [1e6, 0.4]], [[10.5, 0.2], [20.5, 0.4]]]


def test_a_model_of_one_depth_is_a_level_line_among_the_iterations(tmp_path):
    (axes,) = draw("more_iterations/x", results_of(tmp_path), tmp_path).axes
    lines = {line.get_label(): list(line.get_ydata()) for line in axes.lines}
    assert lines == {"WIDE-8": [0.1, 0.4], "WIDE-16": [0.1, 0.4], "MLP": pytest.approx([0.6, 0.6])}


def mistakes_of(task, inputs, shape):
    """Every label is 1. The model says 2 at the first position of the second example."""
    examples, answers = Examples(inputs, torch.ones(3, *shape, dtype=torch.int64)), Answers()
    said = examples.targets.clone()
    said.view(3, -1)[1, 0] = 2
    outputs = functional.one_hot(said, 4).float()
    scores = task.score(outputs, examples) | {"diverged": torch.zeros(3)}
    answers.add(outputs, examples, scores)
    return [MODEL | row for row in first_mistakes(task, examples, answers, scores)]


def test_each_kind_of_mistake_is_drawn(tmp_path):
    torch.manual_seed(0)
    cases = [
        (Labels(), torch.randint(1, 5, (3, 14)), (14,)),
        (Labels(), functional.one_hot(torch.randint(5, (3, 4, 4))).movedim(3, 1).float(), (4, 4)),
        (Labels(), torch.rand(3, 2, 20, 20), (20, 20)),
        (Labels(), torch.randn(3, 7), ()),
        (Labels(has_pictures=True), torch.rand(3, 3, 128, 64), ()),
        (Labels(), torch.rand(3, 5000), ()),
    ]
    rows = [row for case in cases for row in mistakes_of(*case)]
    assert [(row["example"], row["predictions"][0]) for row in rows] == [(1, 2)] * len(cases)
    assert rows[4]["shape"] == [3, 64, 32]
    rows[4]["names"] = ["cat", "$dog$"]
    below = draw("mistakes/x", results_of(tmp_path, mistakes=rows), tmp_path).axes[len(cases) :]
    texts = [[text.get_text() for text in axes.texts if text.get_text()] for axes in below]
    assert texts[:4] == [["2→1", *"1" * 13], ["2→1", *"1" * 15], [], ["answer: 2\nright: 1"]]
    assert texts[4] == ["answer: cat\nright: \\$dog\\$"]


def test_models_without_a_mistake_still_get_their_figure(tmp_path):
    assert draw("mistakes/x", results_of(tmp_path), tmp_path).texts[0].get_text() == "No mistake was recorded."
