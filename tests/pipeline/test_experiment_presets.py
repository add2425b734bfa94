"""The presets `long_copy`, `mazes`, `deblurring` and `mixup`, together and at a small size."""

import numpy as np
import pytest

from deqlab.tasks.examples import read_examples
from tests.support.project import Project

PRESETS = ["long_copy", "mazes", "deblurring", "mixup"]
FEW = {"seeds": [0], "validations": 0}
BLURRED = {"model": {"class": "deqlab.models.deblurring:Blurred"}}
SMALL = {
    "name": "small",
    "run": ["long_copy", "mazes", "deblurring_again", "mixup"],
    "mnist": {"source": "bundled"},
    "variants": {"blurred": BLURRED, "blurred_all": BLURRED | {"train_levels": [2, 5.5]}},
    "experiments": {
        "long_copy": FEW
        | {
            "task": {"train_size": 20, "validation_size": 2, "test_size": 4, "greedy_size": 1},
            "cell": {"width": 16},
            "variants": ["deq", "fixed"],
            "train": {"steps": 3, "warmup_steps": 0},
            "budgets": [],
        },
        "mazes": FEW
        | {
            "task": {"train_size": 20, "validation_size": 4, "test_size": 3},
            "cell": {"width": 4},
            "train": {"steps": 3, "warmup_steps": 0},
            "budgets": [2, 4],
            "hypotheses": {"deq_beats_fixed": {"budget": 4}, "deq_beats_depth_one": None},
            "pictures": {"iterations": [1, 4]},
        },
        "deblurring_again": FEW
        | {
            "task": {"max_train": 600, "max_test": 100},
            "variants": ["deq_mmse", "mmse", "mmse_clipped", "wiener_clipped", "blurred", "blurred_all"],
            "train_levels": [2],
            "test_levels": [2, 4, 5.5],
            "train": {"epochs": 3},
            "search": {"enabled": False},
            "shifts": {"told_too_little": {"levels": [4]}, "told_too_much": None},
            "hypotheses": {"leads_if_told_too_much": None},
        },
        "mixup": FEW
        | {
            "task": {"max_train": 200, "max_test": 50},
            "cell": {"width": 8},
            "test_levels": [2, 5],
            "train": {"epochs": 1},
        },
    },
}
pytestmark = pytest.mark.xdist_group("presets")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("presets") / "project")
    # The figures of the whole run are the smoke run's business.
    targets = [f"results/small/figures/states/{name}.png" for name in ("mazes", "deblurring_again")]
    project.deqlab("run", *targets, overlays=[*PRESETS, project.overlay(SMALL)])
    return project


def accuracy(project, experiment):
    rows = project.table("metrics", "small").query("experiment == @experiment and metric == 'accuracy'")
    return rows.pivot(index="level", columns="variant", values="value")


def test_the_levels_are_the_papers(finished):
    assert accuracy(finished, "long_copy").index[[0, -1]].tolist() == [10, 80]
    assert accuracy(finished, "mazes").index[[0, -1]].tolist() == [5, 30]
    assert set(finished.table("shifts", "small")["shift"]) == {"cycles", "told_too_little"}


def test_undoing_the_blur_helps(finished):
    strongest = accuracy(finished, "deblurring_again").loc[5.5]
    assert strongest.deq_mmse > strongest.blurred + 0.1


def test_a_variant_with_levels_of_its_own_alone_trains_on_them(finished):
    data, own = finished.results("small") / "data/deblurring_again", "variants/blurred_all"
    for folder, levels in ((".", [2]), (own, [2, 5.5])):
        told = read_examples(data / folder / "train.safetensors")["train"].inputs[:, 1]
        assert told.unique().tolist() == levels
    curves = finished.table("curves", "small").query("experiment == 'deblurring_again'")
    losses = curves.groupby("variant").loss.last()
    assert losses.blurred_all > losses.blurred


def test_the_commonest_prediction_is_counted_from_the_predictions(finished):
    keys = ["variant", "level"]
    shares = finished.table("commonest", "small").query("experiment == 'mixup'")
    kept = finished.table("metrics_by_example", "small").query("experiment == 'mixup' and metric == 'accuracy'")
    assert len(shares) == len(kept) == 8 * 2
    for row in shares.merge(kept, on=keys).itertuples():
        counts = np.bincount(row.predictions.astype(int))
        assert (row.prediction, row.share) == (counts.argmax(), pytest.approx(counts.max() / 50))


def test_the_pictures_start_with_the_input_and_the_digit_gets_sharper(finished):
    states = finished.table("states", "small")
    maze = states.query("experiment == 'mazes' and level == 5")
    assert maze.iteration.tolist() == [0, 1, 4]
    assert {tuple(shape) for shape in maze["shape"]} == {(3, 9, 9)}
    digit = states.query("experiment == 'deblurring_again' and level == 4").set_index("iteration").pixels
    assert digit[100].max() > 1.5 * digit[0].max()
    assert (finished.results("small") / "figures/states/mazes.png").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"experiments": {"mixup": {"pictures": {"iterations": [1]}}}}, "pictures: there is nothing to draw"),
        ({"experiments": {"deblurring_again": {"pictures": {"variant": "mmse"}}}}, "mmse repeats no single cell"),
        ({"experiments": {"mazes": {"pictures": {"levels": [7]}}}}, "7 is not among the `test_levels`"),
        ({"variants": {"blurred_all": {"train_levels": [9]}}}, "train_levels: 9 is no training or test level"),
    ],
)
def test_mistakes_are_found_at_start_up(project, change, cause):
    overlays = [*PRESETS, project.overlay(SMALL), project.overlay(change, "change.yaml")]
    assert cause in project.deqlab("run", overlays=overlays, succeeds=False)
