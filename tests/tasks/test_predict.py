"""`deqlab.predict` prepares raw data exactly as training did, from the model's file alone."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import deqlab
from deqlab.core.errors import InputError
from deqlab.core.project import ROOT
from deqlab.experiments.shift.variants import POLICIES
from deqlab.migrations.models import _split_as_then
from deqlab.models.cell import Cell
from deqlab.models.storage import Blueprint, save_network
from deqlab.tasks.arrays import Arrays
from deqlab.tasks.own_images import OwnImages
from deqlab.tasks.table import Table
from tests.support.idx_files import write_idx_folder
from tests.support.released import SECOND_RELEASE, STORED

RNG = np.random.default_rng


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stored(task, name="Linear"):
    """Save an untrained model as a job would, and return it."""
    blueprint = Blueprint(task.problem(), {"class": f"deqlab.models.baselines:{name}"}, {"class": POLICIES["plain"]})
    network = blueprint.initialise(0).eval().requires_grad_(False)
    save_network(Path.cwd() / "model", network, blueprint, {"preparation": task.preparation()})
    return network


def probabilities(frame):
    return frame.filter(like="p_").to_numpy()


@pytest.fixture
def frame():
    rng = RNG(0)
    return pd.DataFrame(
        {
            "site": ["oslo"] * 60 + ["lima"] * 20,
            "Age": np.where(rng.random(80) < 0.1, np.nan, rng.integers(20, 80, 80)),
            "city": rng.choice(["Zürich", "Bern", "NA"], 80),
            "code": rng.choice(["007", "012"], 80),
            "flag": rng.random(80) < 0.5,
            "income": rng.uniform(0, 9000, 80).round(2),
            "visit": rng.choice([20240131, 20240229], 80),
            "label": ["well", "ill"] * 40,
        }
    )


def table(**options):
    shared = {"target": "label", "domain": "site", "train_levels": ["oslo"], "split": "random"}
    return Table(source="t.csv", **shared | options)


@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}], ids=["commas", "semicolons"])
def test_new_rows_get_the_inputs_that_the_task_gave_the_same_rows(frame, style, tmp_path):
    frame.to_csv("t.csv", index=False, **style)
    expected = stored(task := table())(task.examples("test", "lima").inputs).softmax(1).numpy()
    (tmp_path / "t.csv").unlink()
    new = frame[60:].drop(columns=["site", "label"]).iloc[:, ::-1].rename(columns={"Age": "age"}).assign(note="x")
    new.to_csv("new.csv", index=False, **style)
    new.to_parquet("new.parquet")
    for data in (new, "new.csv", tmp_path / "new.parquet", pd.read_csv("new.csv", **style)):
        found = deqlab.predict("model", data, batch_size=7)
        np.testing.assert_allclose(found[["p_ill", "p_well"]], expected, atol=1e-6)
        assert list(found.prediction) == [["ill", "well"][best] for best in expected.argmax(1)]
    for row in range(60, 80, 3):
        alone = deqlab.predict("model", new.loc[[row]])
        np.testing.assert_allclose(probabilities(alone), expected[[row - 60]], atol=1e-6)


@pytest.mark.parametrize("features", [["income"], ["income", "city", "flag", "code", "dose"]], ids=len)
def test_each_row_gets_one_answer_from_0_on_however_it_is_handed_over(frame, features):
    frame = frame.assign(dose=["None", "low", "high", "low"] * 20)
    frame.to_csv("t.csv", index=False, sep=";", decimal=",")
    stored(table(features=features))
    new = frame.loc[60:67, features].assign(income=lambda rows: rows.income / 1000).round(3).astype(object)
    new.loc[[62, 67]] = None
    expected = pd.concat([deqlab.predict("model", new.loc[[row]]) for row in new.index], ignore_index=True)
    new.infer_objects().to_csv("new.csv", index=False, sep=";", decimal=",")
    new.to_parquet("new.parquet")
    reread = pd.read_csv("new.csv", sep=";", decimal=",")
    for data in (new, new.astype("category"), new.convert_dtypes(), new.fillna("NA"), "new.csv", "new.parquet", reread):
        pd.testing.assert_frame_equal(deqlab.predict("model", data), expected, atol=1e-6)
    assert list(expected.index) == list(range(8))


def test_a_short_line_among_the_rows_is_refused_since_it_would_shift_the_answers(frame, tmp_path):
    frame.to_csv("t.csv", index=False)
    stored(table(features=["income", "city"]))
    (tmp_path / "new.csv").write_text("income,city\n5,Bern\n7\n6,Bern\n")
    with pytest.raises(InputError, match="row 3"):
        deqlab.predict("model", "new.csv")


@pytest.mark.parametrize("targets", [np.arange(40) % 2, np.resize(["a", "b"], 40), RNG(1).normal(size=40)], ids=len)
def test_an_example_on_which_the_model_diverges_has_no_answer(targets):
    np.savez("a.npz", x=RNG(0).normal(size=(40, 1)), y=targets)
    task = Arrays(source="a.npz", standardise="none")
    blueprint = Blueprint(task.problem(), {"class": f"{__name__}:Growing"}, {"class": POLICIES["fixed"], "depth": 20})
    save_network(Path("model"), blueprint.initialise(0), blueprint, {"preparation": task.preparation()})
    answers = deqlab.predict("model", np.array([0.5, 1e5, -0.5]))
    assert answers.isna().all(axis=1).tolist() == answers.isna().any(axis=1).tolist() == [False, True, False]


class Growing(Cell):
    """It overflows on a large input, and its readout hides that."""

    def __init__(self, problem):
        super().__init__()
        self.head = torch.nn.Linear(1, problem.n_outputs)

    def embed(self, inputs):
        return inputs

    def forward(self, z, u):
        return u * z + 1

    def readout(self, z):
        return self.head(z.tanh())


def test_the_trainings_decimal_mark_reads_a_number_that_shows_none(frame, tmp_path):
    frame.to_csv("t.csv", index=False, sep="\t", decimal=",")
    stored(table(features=["income", "city"]))
    (tmp_path / "new.csv").write_text("income\tcity\n1.234\tBern\nSource: us\n")
    expected = deqlab.predict("model", pd.DataFrame({"income": [1234], "city": ["Bern"]}))
    np.testing.assert_allclose(probabilities(deqlab.predict("model", "new.csv")), probabilities(expected))


def test_a_regression_answers_in_the_targets_units_and_numbered_classes_are_numbers(frame):
    frame["weight"] = RNG(1).normal(70, 9, 80)
    frame.to_csv("t.csv", index=False)
    network, examples = stored(task := table(target="income")), task.examples("test", "lima")
    errors = (deqlab.predict("model", frame[60:]).prediction - frame.income[60:].to_numpy()).abs()
    np.testing.assert_allclose(errors, task.score(network(examples.inputs), examples)["absolute_error"], atol=0.01)
    frame.assign(label=[3, 10] * 40).to_csv("t.csv", index=False)
    stored(table())
    assert set(deqlab.predict("model", frame).prediction) <= {3, 10}


def test_rows_that_cannot_be_read_as_in_training_are_refused_or_named(frame):
    frame.to_csv("t.csv", index=False)
    stored(table())
    for data, message in [
        (frame.drop(columns="city"), "column 'city'"),
        (frame.assign(income="much"), "'income'.*'much'"),
        (frame.assign(income=1e30), "'income'.*extreme"),
        (np.ones((1, 9)), "DataFrame.*Age, city"),
        (frame[:0], "no example"),
    ]:
        with pytest.raises(InputError, match=message):
            deqlab.predict("model", data)
    with pytest.warns(UserWarning, match="'city'.*'Genf'"):
        unseen = deqlab.predict("model", frame.assign(city="Genf"))
    pd.testing.assert_frame_equal(unseen, deqlab.predict("model", frame.assign(city=None)))


@pytest.mark.parametrize(
    ("shape", "standardise"),
    [((), "each"), ((3,), "each"), ((3,), "none"), ((2, 3, 3), "each"), ((2, 3, 3), "together")],
)
def test_new_arrays_are_filled_in_and_scaled_as_in_training(shape, standardise):
    x = RNG(0).normal(5, 3, (40, *shape))
    x[35] = np.nan
    np.savez("a.npz", x=x, y=np.arange(40) % 2, site=["a"] * 30 + ["b"] * 10)
    task = Arrays(source="a.npz", domain="site", train_levels=["a"], standardise=standardise)
    expected = stored(task)(task.examples("test", "b").inputs).softmax(1)
    np.savez("a.npz", x=x[30:])
    masked = np.ma.masked_equal(np.nan_to_num(x[30:], nan=-999), -999)
    for data in (x[30:], "a.npz", x[30:].tolist(), torch.tensor(x[30:], requires_grad=True), masked):
        np.testing.assert_allclose(probabilities(deqlab.predict("model", data)), expected, atol=1e-6)
    with pytest.raises(InputError, match=r"shape \(4, 7\)"):
        deqlab.predict("model", np.ones((4, 7)))
    with pytest.raises(InputError, match=r"example 1.*extreme"):
        deqlab.predict("model", np.stack([x[0], x[0] + 1e300]))


def test_a_label_at_each_pixel_comes_as_an_array_at_any_size():
    x = RNG(0).normal(5, 3, (20, 4, 4))
    np.savez("a.npz", x=x, y=np.where(x > 5, 7, 2))
    network, larger = stored(Arrays(source="a.npz", kind="segmentation"), "CNN"), RNG(1).normal(5, 3, (3, 6, 5))
    found = deqlab.predict("model", larger)
    expected = network(torch.tensor((larger[:, None] - 5) / 3).float()).softmax(-1)[..., 1]
    np.testing.assert_allclose(np.stack(found.p_7), expected, atol=0.02)
    np.testing.assert_array_equal(np.stack(found.prediction), np.where(np.stack(found.p_7) > 0.5, 7, 2))
    with pytest.raises(InputError, match="NaN"):
        deqlab.predict("model", x * np.nan)


def write_images(folder, count, largest, dtype=np.uint16):
    folder.mkdir(parents=True)
    for index in range(count):
        Image.fromarray(RNG([index, *str(folder).encode()[-3:]]).integers(largest, size=(9, 7)).astype(dtype)).save(
            folder / f"{index}.png"
        )


def test_new_images_get_the_trainings_size_scale_and_white(tmp_path):
    for name in ("cat", "dog"):
        write_images(tmp_path / "pets/train" / name, 4, 4000)
        # By themselves, these dark images would be taken for ones of 10 bits.
        write_images(tmp_path / "pets/test" / name, 2, 1000)
    task = OwnImages(source="pets", size=6, mean=0.2, std=0.3, classes=["dog", "cat"])
    expected = stored(task, "CNN")(task.examples("test", 0).inputs).softmax(1)[:, 0]
    shutil.rmtree("pets/train")
    found = deqlab.predict("model", "pets/test")
    np.testing.assert_allclose(sorted(found.p_dog), sorted(expected), atol=1e-6)
    assert list(found.file) == [f"pets/test/{name}/{index}.png" for name in ("cat", "dog") for index in (0, 1)]
    last = found[-1:].drop(columns="file").reset_index(drop=True)
    pd.testing.assert_frame_equal(deqlab.predict("model", "pets/test/dog/1.png"), last, atol=1e-6)
    np.testing.assert_allclose(deqlab.predict("model", task.splits["test"].inputs[:, 0]).p_dog, expected, atol=1e-6)
    write_images(tmp_path / "bright", 1, 60000)
    for data, message in (("bright", "white was 4095"), (torch.rand(1, 1, 6, 6), "uint8"), ("none.png", "none.png")):
        with pytest.raises(InputError, match=message):
            deqlab.predict("model", data)


@pytest.mark.parametrize(
    ("mode", "colour"),
    [
        *((mode, False) for mode in ("P", "1", "LA", "RGB", "I;16", "F")),
        *((mode, True) for mode in ("L", "RGBA", "CMYK")),
    ],
)
def test_an_opened_image_of_any_mode_gets_the_answer_of_its_file(tmp_path, mode, colour):
    for name in ("cat", "dog"):
        write_images(tmp_path / "pets" / name, 10, 256, np.uint8)
    stored(OwnImages(source="pets", size=6, colour=colour))
    photo = Image.fromarray(RNG(0).integers(256, size=(6, 6, 3), dtype=np.uint8))
    (photo.convert("L") if mode == "I;16" else photo).convert(mode).save("new.tif")
    expected = deqlab.predict("model", "new.tif")
    with Image.open("new.tif") as opened:
        pixels = [np.asarray(opened)[None]] if mode in ("L", "RGB") else []
        for data in (opened, [opened], (opened.copy(),), [tmp_path / "new.tif"], pd.Series(["new.tif"]), *pixels):
            pd.testing.assert_frame_equal(deqlab.predict("model", data), expected)


def test_a_subclass_that_changes_the_inputs_is_refused(frame):
    class Doubled(Table):
        def collate(self, batch):
            return type(batch)(2 * batch.inputs, batch.targets)

    frame.to_csv("t.csv", index=False)
    stored(Doubled(source="t.csv", target="label", split="random"))
    with pytest.raises(InputError, match="load_model"):
        deqlab.predict("model", frame)


def unpack(release):
    with tarfile.open(release / "run.tar.xz") as archive:
        archive.extractall(filter="data")


def test_a_released_model_of_a_table_works_while_its_data_is_unchanged(tmp_path):
    unpack(SECOND_RELEASE)
    model, rows = "run/models/sites/deq/seed0/model.safetensors", pd.read_csv(ROOT / "examples/sites.csv")
    with pytest.raises(InputError, match=r"sites\.csv.*train it again"):
        deqlab.predict(model, rows)
    (tmp_path / "examples").mkdir()
    rows[1:].to_csv("examples/sites.csv", index=False)
    with pytest.raises(InputError, match="validation loss"):
        deqlab.predict(model, rows)
    shutil.copy(ROOT / "examples/sites.csv", "examples")
    lima = rows[rows.site == "lima"]
    scores = pd.read_parquet("run/evaluations/sites/deq/seed0/metrics.parquet")
    (accuracy,) = scores.query("domain == 'lima' and metric == 'accuracy' and probe == 'native'").value
    assert (deqlab.predict(model, lima).prediction == lima.label.to_numpy()).mean() == pytest.approx(accuracy)


def test_an_old_models_scaling_is_fitted_to_the_rows_that_it_was_trained_on_though_some_are_copies():
    x = RNG(0).normal(size=(60, 2))
    np.savez("distinct.npz", x=np.c_[np.repeat(x[:20, 0], 3), x[:, 1]], y=np.arange(60) // 30)
    np.savez("copies.npz", x=np.repeat(x[:20, 0], 3), y=np.arange(60) // 30)
    row_by_row = Arrays(source="distinct.npz", split="random").examples("train", "all").inputs[:, :1]
    torch.testing.assert_close(_split_as_then(Arrays(source="copies.npz")).examples("train", "all").inputs, row_by_row)


def test_a_model_of_images_from_the_first_release_works_in_its_run_alone(tmp_path):
    unpack(STORED)
    write_idx_folder(tmp_path / "digits")
    model = tmp_path / "run/models/own/fixed/seed0/model.safetensors"
    options = json.loads((tmp_path / "run/jobs/train_data/own.json").read_text())["settings"]["task"]
    pixels = torch.randint(256, (3, 1, 28, 28), dtype=torch.uint8)
    expected = deqlab.load_model(model)((pixels / 255 - options["mean"]) / options["std"]).softmax(1).detach()
    np.testing.assert_allclose(probabilities(deqlab.predict(model, pixels)), expected, atol=1e-6)
    with pytest.raises(InputError, match="run's folder"):
        deqlab.predict(shutil.copy(model, tmp_path), pixels)
