"""A model that was trained elsewhere names each class by the user's number."""

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from deqlab.core.errors import InputError
from deqlab.migrations.tasks import batch_to_compare
from deqlab.tasks.arrays import Arrays
from deqlab.tasks.own_images import OwnImages
from deqlab.tasks.table import Table
from tests.support.idx_files import write_idx_folder

# The training site lacks class 1.
LABELS = np.r_[np.tile([0, 2, 3], 20), np.tile([0, 1, 2, 3], 10)]
SITES = np.repeat(["home", "away"], [60, 40])
WORDS = np.array(["ant", "bee", "cat", "dog"])


@pytest.fixture(params=["table", "arrays"])
def rows(request, tmp_path):
    def build(targets, **options):
        inputs, options = np.arange(100.0), {"target": "y", "domain": "site", "train_levels": ["home"]} | options
        if request.param == "table":
            pd.DataFrame({"x": inputs, "y": targets, "site": SITES}).to_csv(tmp_path / "t.csv", index=False)
            return Table(source=str(tmp_path / "t.csv"), **options)
        np.savez(tmp_path / "a.npz", x=inputs, y=targets, site=SITES)
        return Arrays(source=str(tmp_path / "a.npz"), **options)

    return build


def accuracy_of_a_perfect_model(task, labels):
    outputs = torch.eye(task.problem().n_outputs)[labels[60:]]
    return task.score(outputs, task.examples("test", "away"))["accuracy"].float().mean()


@pytest.mark.parametrize("targets", [LABELS, LABELS + 1, LABELS.astype(float), LABELS.astype(str)])
def test_numbered_classes_keep_their_order_when_training_lacks_one(rows, targets):
    task = rows(targets)
    assert accuracy_of_a_perfect_model(task, LABELS) == 1
    assert task.weights_obstacle() is None


def test_one_hot_classes_keep_their_columns(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.arange(100.0), y=np.eye(12)[LABELS * 3], site=SITES)
    task = Arrays(source=str(tmp_path / "a.npz"), domain="site", train_levels=["home"], classes=list(range(12)))
    assert accuracy_of_a_perfect_model(task, LABELS * 3) == 1


def test_classes_may_list_some_that_the_file_lacks(rows):
    task = rows(LABELS * 2, classes=list(range(8)))
    assert task.problem().n_outputs == 8
    assert accuracy_of_a_perfect_model(task, LABELS * 2) == 1
    assert "1, 2, 3, 5, 7" in task.summary()


def test_words_that_training_lacks_come_last_so_imported_weights_need_their_order(rows):
    assert accuracy_of_a_perfect_model(rows(WORDS[LABELS]), np.array([0, 3, 1, 2])[LABELS]) == 1
    assert "`classes`" in rows(WORDS[LABELS]).weights_obstacle()
    assert rows(WORDS[LABELS], train_levels=["away"]).weights_obstacle() is None
    task = rows(WORDS[LABELS], classes=list(WORDS[::-1]))
    assert accuracy_of_a_perfect_model(task, 3 - LABELS) == 1
    assert task.weights_obstacle() is None


def test_classes_that_differ_in_letter_case_alone_are_kept(rows):
    task = rows(np.array(["AA", "Aa", "aa"])[np.arange(100) % 3])
    assert accuracy_of_a_perfect_model(task, np.arange(100) % 3) == 1


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"classes": [0, 1, 2]}, "'3'.*`classes`"),
        ({"classes": [0, 1, 2, 3, 3]}, "`classes`.*more than once"),
        ({"classes": [0, 1, 2, 3], "kind": "regression"}, "regression.*`classes`"),
    ],
)
def test_classes_must_fit_the_file(rows, options, named):
    with pytest.raises(InputError, match=named):
        rows(LABELS, **options).problem()


def test_reuse_can_tell_the_data_that_a_release_renumbered(rows):
    for targets, count in ((LABELS, 3), (WORDS[LABELS], 2), (np.arange(100) % 4, 2)):
        task = rows(targets)
        assert len(batch_to_compare(task, "home", task.probe_batch("home"))) == count


def write_greys(folder, greys):
    for name, grey in greys.items():
        (folder / name).mkdir()
        for index in range(5):
            Image.new("L", (2, 2), grey).save(folder / name / f"{index}.png")
    return str(folder)


@pytest.mark.parametrize("names", [list(map(str, range(12))), ["Zebra", "ant"]])
def test_image_folders_that_sort_in_two_ways_need_their_order(tmp_path, names):
    source = write_greys(tmp_path, {name: label for label, name in enumerate(names)})
    assert "`classes`" in OwnImages(source=source).weights_obstacle()
    task = OwnImages(source=source, classes=[*names, "without a folder"])
    assert (task.weights_obstacle(), task.problem().n_outputs) == (None, len(names) + 1)
    for split in task.splits.values():
        assert split.targets.tolist() == split.inputs[:, 0, 0, 0].tolist()


def test_an_image_folder_for_a_number_may_be_missing(tmp_path):
    source = write_greys(tmp_path, {"0": 0, "2": 2, "3": 3})
    assert OwnImages(source=source).weights_obstacle() is None
    test = OwnImages(source=source, classes=[0, 1, 2, 3]).splits["test"]
    assert test.targets.tolist() == test.inputs[:, 0, 0, 0].tolist()


def test_idx_labels_follow_classes_too(tmp_path):
    source = str(write_idx_folder(tmp_path))
    turned = OwnImages(source=source, classes=list(range(9, -1, -1)))
    assert torch.equal(turned.splits["test"].targets, 9 - OwnImages(source=source).splits["test"].targets)
