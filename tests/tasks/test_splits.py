"""No test example of a table, of arrays or of images is in effect trained on."""

import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from pydantic import ValidationError
from sklearn.neighbors import KNeighborsClassifier

from deqlab.core.errors import InputError
from deqlab.core.project import ROOT
from deqlab.tasks.arrays import Arrays
from deqlab.tasks.checks import Seen
from deqlab.tasks.own_images import OwnImages
from deqlab.tasks.table import Table

SPLITS = ("train", "validation", "test")
FEATURES = ["a", "b", "c"]
RNG = np.random.default_rng


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(frame, **options):
    frame.to_csv("t.csv", index=False)
    task = Table(source="t.csv", target="label", **options)
    task.problem()
    return task


def arrays(frame, **options):
    """All columns but the features become arrays of their own."""
    others = {name: np.array(cells.tolist()) for name, cells in frame.drop(columns=FEATURES).items()}
    np.savez("a.npz", x=frame[FEATURES], **others)
    task = Arrays(source="a.npz", target="label", **options)
    task.problem()
    return task


both = pytest.mark.parametrize("build", [table, arrays])


def noise(count=200):
    """Independent rows with coin flips for labels."""
    rng = RNG(0)
    return pd.DataFrame(rng.normal(size=(count, 3)), columns=FEATURES).assign(label=rng.choice(["no", "yes"], count))


def visits(patients=60, each=10):
    """A patient's visits resemble each other, and share a coin flip."""
    frame = noise(patients).assign(patient_id=RNG(1).permutation(patients) + 100).loc[np.arange(patients).repeat(each)]
    frame[FEATURES] += RNG(2).normal(0, 0.01, (len(frame), 3))
    return frame.reset_index(drop=True)


def walks(days=200):
    """Unrelated random walks."""
    frame = pd.DataFrame(RNG(0).normal(size=(days, 4)).cumsum(0), columns=[*FEATURES, "label"])
    return frame.assign(date=pd.date_range("2023-11-01", periods=days).strftime("%Y-%m-%d"))


def rows_of(task, frame, split, level="all"):
    """Find a split's rows by their values of the first feature."""
    fitted, inputs = task.preparation()["inputs"], task.examples(split, level).inputs[:, 0].double().numpy()
    mean, scale = (fitted["columns"][0][key] if "columns" in fitted else fitted[key][0] for key in ("mean", "scale"))
    return frame.iloc[np.abs(inputs[:, None] * scale + mean - frame.a.to_numpy()).argmin(1)]


def from_memory(task, level="all"):
    train, test = task.examples("train", level), task.examples("test", level)
    return KNeighborsClassifier(1).fit(train.inputs, train.targets).score(test.inputs, test.targets)


def overlaps(task, train_levels, test_levels):
    seen = Seen([task.mixture(split, train_levels) for split in ("train", "validation")])
    counts = {level: seen.overlap(task.examples("test", level)) for level in test_levels}
    return {level: overlap for level, overlap in counts.items() if overlap.seen}


def are_disjoint(sets):
    return sum(map(len, sets)) == len(set().union(*sets))


@both
def test_a_patient_stays_on_one_side_and_is_the_group_of_its_examples(build):
    frame = visits(200, 3)
    task = build(frame, split={"group": "patient_id"})
    rows = [rows_of(task, frame, split) for split in SPLITS]
    assert [len(part) for part in rows] == [432, 48, 120]
    assert are_disjoint([set(part.patient_id) for part in rows])
    numbers = torch.cat([task.examples(split, "all").groups for split in SPLITS]).numpy()
    assert (pd.factorize(numbers)[0] == pd.factorize(pd.concat(rows).patient_id)[0]).all()
    assert task.problem().input_shape == (3,)
    assert from_memory(task) < 0.7 < 0.9 < from_memory(build(frame.drop(columns="patient_id"), split="random"))


@both
def test_a_patient_of_several_domains_is_on_one_side_in_all(build):
    frame = visits(60, 6).assign(site=["oslo", "pune", "lima"] * 120)
    task = build(frame, split={"group": "patient_id"}, domain="site", train_levels=["oslo", "pune"])
    patients = [set(rows_of(task, frame, split, "oslo").patient_id) for split in SPLITS]
    assert [set(rows_of(task, frame, split, "pune").patient_id) for split in SPLITS] == patients
    assert set(rows_of(task, frame, "test", "lima").patient_id) == patients[2]
    assert set(task.examples("test", "lima").groups.tolist()) == set(task.examples("test", "oslo").groups.tolist())
    assert "lima (96 rows)" in task.summary()
    assert overlaps(task, ["oslo", "pune"], ["lima", "oslo"]) == {}


def test_a_shifted_site_keeps_its_patients_and_one_of_known_patients_alone_is_counted_as_overlap():
    frame = visits(60, 5).assign(site=np.repeat(["oslo", "lima"], [240, 60]))
    options = {"split": {"group": "patient_id"}, "domain": "site", "train_levels": ["oslo"]}
    task = table(frame, **options)
    assert task.examples("test", "lima").groups.unique(return_counts=True)[1].tolist() == [5] * 12
    again = rows_of(task, frame, "train", "oslo")[:7].assign(site="pune", a=9.0)
    task = table(pd.concat([frame, again]), **options)
    assert overlaps(task, ["oslo"], ["lima", "oslo", "pune"]) == {"pune": (7, 7)}


def test_groups_are_text_and_a_slip_in_their_spelling_parts_none():
    names = [*(f"p{number}" for number in range(14)), "NA", "None", "007", "7", "1e3", "1000"]
    frame = visits(20, 3).assign(patient_id=np.repeat(names, 3))
    frame.loc[0, "patient_id"] = "P0"
    task = table(frame, split={"group": "Patient_ID"})
    groups = torch.cat([task.examples(split, "all").groups for split in SPLITS])
    assert groups.unique(return_counts=True)[1].tolist() == [3] * 20


@both
@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y", "%d %b %Y %H:%M", "%Y%m%d", None])
def test_the_latest_rows_are_tested_and_those_before_them_validate(build, form):
    frame = walks().assign(day=range(200)).sample(frac=1, random_state=0)
    dates = pd.to_datetime(frame.date).dt.strftime(form) if form else frame.day
    task = build(frame.assign(date=dates).drop(columns="day"), split={"time": "date"})
    days = [rows_of(task, frame, split).day for split in SPLITS]
    assert [sorted(part) for part in days] == [list(range(*ends)) for ends in ((0, 144), (144, 160), (160, 200))]
    assert task.problem().input_shape == (3,)
    blocks = task.examples("test", "all").groups.numpy()[days[2].argsort()]
    assert (np.diff(blocks) >= 0).all()
    assert len(set(blocks)) == 7
    assert overlaps(task, ["all"], ["all"]) == {}


def test_all_training_domains_are_cut_at_the_same_times_and_never_within_one():
    frame = noise(300).assign(week=np.r_[0:100, 0:100, 50:100, 50:100], site=np.repeat(["oslo", "pune"], [200, 100]))
    task = table(frame, split={"time": "week"}, domain="site")
    train, validation, test = (
        pd.concat(rows_of(task, frame, split, site) for site in ("oslo", "pune")).week for split in SPLITS
    )
    assert train.max() < validation.min() <= validation.max() < test.min()
    assert len(test) == 60


@both
@pytest.mark.parametrize(("split", "relabelled"), [(None, False), (None, True), ("random", True)])
def test_identical_inputs_stay_on_one_side(build, split, relabelled):
    frame = pd.concat([noise()] * 3, ignore_index=True)
    if relabelled:
        frame["label"] = RNG(3).permutation(frame.label)
    # A name of its own makes no row another example.
    task = build(frame.assign(name=[f"row {row}" for row in frame.index]), split=split)
    assert [len(task.examples(part, "all")) for part in SPLITS] == [432, 48, 120]
    assert are_disjoint([set(rows_of(task, frame, part).a) for part in SPLITS])
    assert from_memory(task) < 0.7


@both
def test_a_copy_under_another_group_or_at_a_later_time_is_not_tested(build):
    frame = noise().assign(visit=range(200))
    frame.loc[190:, FEATURES] = frame.loc[:9, FEATURES].to_numpy()
    for key in ("group", "time"):
        task = build(frame, split={key: "visit"})
        assert are_disjoint([set(rows_of(task, frame, split).a) for split in SPLITS])
    assert len(task.examples("test", "all")) == 30


def test_inputs_with_very_few_values_are_split_by_row_and_all_count_as_overlap():
    task = table(noise().assign(a=[0, 1] * 100, b=[0, 0, 1, 1] * 50, c=0))
    assert overlaps(task, ["all"], ["all"]) == {"all": (40, 40)}


def renamed(name, write=lambda number: number):
    return visits().assign(**{name: lambda frame: frame.pop("patient_id").map(write)})


ASKED = {
    "an ignored identifier": (visits(), {"ignore": ["patient_id"]}, "group: patient_id"),
    "one by which the file is sorted": (renamed("who").sort_values("who"), {"ignore": ["who"]}, "group: who"),
    "one among a spreadsheet's day numbers": (renamed("id", lambda n: n + 45000), {"ignore": ["id"]}, "group: id"),
    "one that `features` leaves out": (renamed("code"), {"features": FEATURES}, "group: code"),
    "one that is a number among the inputs": (visits().sample(frac=1, random_state=0), {}, "group: patient_id"),
    "one that is a category": (visits(), {"categorical": ["patient_id"]}, "group: patient_id"),
    "one with an odd name": (renamed("who"), {}, "group: who"),
    "names as inputs": (renamed("full name", "Kim {}".format), {}, 'group: "full name"'),
    "names that are left out": (
        visits(200, 2)[::-1][100:].assign(patient_id=lambda f: "p" + f.patient_id.astype(str)),
        {},
        "group",
    ),
    "dates": (walks(), {}, "time: date"),
    "ignored dates": (walks().assign(date=45000 + np.arange(200)), {"ignore": ["date"]}, "time: date"),
    "dates as categories": (noise().assign(seen=np.repeat(walks().date[:20], 10).to_numpy()), {}, "time: seen"),
    "dates as an unnamed index": (walks().set_index("date").rename_axis("").reset_index(), {}, 'time: "Unnamed: 0"'),
    "days as an input": (walks().drop(columns="date").assign(day=range(200)), {"numeric": ["day"]}, "time: day"),
    "a counter along which the inputs drift": (walks().drop(columns="date").assign(id=range(200)), {}, "time: id"),
}


@pytest.mark.parametrize(("frame", "options", "line"), ASKED.values(), ids=ASKED)
def test_a_table_that_may_have_groups_or_times_is_refused_until_split_is_set(frame, options, line):
    with pytest.raises(InputError, match=f"`split: {{{line}.*`split: random`"):
        table(frame, **options)
    assert table(frame, split="random", **options).examples("test", "all").groups is None


def test_arrays_that_may_have_groups_or_times_are_refused_until_split_is_set():
    frame, days = visits(), np.datetime64("2024-01-01") + np.arange(600)
    x, patients = frame[FEATURES].to_numpy(), frame.patient_id.to_numpy()
    for more, message in [
        ({"who": patients}, "group: who"),
        ({"who": patients, "x": x.repeat(4).reshape(600, 3, 2, 2)}, "group: who"),
        ({"who": patients.astype(object)}, "astype.*group: who"),
        ({"x": np.c_[x, patients]}, r"x\[:, 3\].*`split: random`"),
        ({"seen": days}, "time: seen"),
    ]:
        np.savez("a.npz", **{"x": x, "y": frame.label.to_numpy(str), "names": FEATURES} | more)
        with pytest.raises(InputError, match=message):
            Arrays(source="a.npz").problem()
    latest = Arrays(source="a.npz", split={"time": "seen"}, standardise="none").examples("test", "all")
    np.testing.assert_allclose(sorted(latest.inputs[:, 0]), sorted(x[480:, 0]), rtol=1e-6)


def test_columns_that_can_be_neither_a_group_nor_a_time_need_no_split():
    rng = RNG(5)
    harmless = {
        "serial": rng.permutation(10**4)[:200],
        "sex": rng.choice(["f", "m"], 200),
        "kg": rng.normal(70, 2, 200),
    }
    inputs = {"patient_age": rng.integers(20, 80, 200), "time": rng.integers(60, size=200), "f": np.arange(200) % 12}
    frame = noise().assign(**harmless, **inputs).round({"kg": 1}).sort_values("label")
    frame["label"] = np.where(frame.patient_age > 50, "old", "young")
    found, expected = (table(frame, ignore=list(harmless), split=split) for split in (None, "random"))
    for split in SPLITS:
        torch.testing.assert_close(vars(found.examples(split, "all")), vars(expected.examples(split, "all")))
    assert found.settled_options() == {"split": "random"}


def test_independent_rows_are_split_as_stored_models_had_them():
    task = Table(source=str(ROOT / "examples/sites.csv"), target="label", domain="site", train_levels=["oslo"])
    fitted = task.preparation()["inputs"]["columns"][1]
    firsts = [task.examples(split, "oslo").inputs[:2, 2] * fitted["scale"] + fitted["mean"] for split in SPLITS]
    np.testing.assert_allclose(firsts, [[37.6, 46.5], [50.0, 50.2], [34.6, 44.2]], atol=1e-4)


@pytest.mark.parametrize("split", [None, "random"])
def test_a_running_number_in_a_file_sorted_by_label_is_no_input_or_refused(split):
    frame = noise().sort_values("label")
    task = table(frame.assign(id=range(200)), split=split)
    assert task.problem().input_shape == (3,)
    assert "id (numbers the rows)" in task.summary()
    for numbered in (frame.assign(n=range(0, 600, 3)), frame.assign(n=range(200)).sample(frac=1, random_state=0)):
        with pytest.raises(InputError, match=r"'n'.*`ignore`.*`numeric`"):
            table(numbered, split=split)
        assert table(numbered, split=split, numeric=["n"]).problem().input_shape == (4,)
        assert table(numbered, split=split, ignore=["n"]).problem().input_shape == (3,)
    with pytest.raises(InputError, match=r"x\[:, 0\].*number the rows"):
        arrays(frame.assign(a=range(200)))


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (visits(), {"split": {"group": "person"}}, "'person'.*`split`"),
        (visits(), {"split": {"group": "label"}}, "`split`.*`target`"),
        (visits(), {"split": {"group": "patient_id"}, "features": ["a", "patient_id"]}, "`features`.*group"),
        (visits().replace({"patient_id": {100: None}}), {"split": {"group": "patient_id"}}, r"row \d+.*blank"),
        (visits(2), {"split": {"group": "patient_id"}}, "2 groups of 'patient_id'"),
        (walks().replace("2023-11-05", "soon"), {"split": {"time": "date"}}, "'date'.*2024-01-31"),
        (noise().assign(day=["01/02/2024", "02/01/2024"] * 100), {"split": {"time": "day"}}, "day or the month"),
        (walks().assign(era=np.repeat(["a", "b"], 100)), {"split": {"time": "date"}, "domain": "era"}, "same times"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_split_that_cannot_be_made_is_refused(frame, options, message):
    with pytest.raises(InputError, match=message):
        table(frame, **options)


@pytest.mark.parametrize("split", ["patient_id", {"groups": "a"}, {"group": "a", "time": "b"}, {}, ["a"]], ids=str)
def test_another_form_of_split_is_refused(split):
    with pytest.raises(ValidationError, match="group: <column>"):
        Table(source="t.csv", target="label", split=split)


def test_a_bound_refuses_dependent_rows():
    with pytest.raises(ValueError, match="independent"):
        arrays(visits(), split={"group": "patient_id"}).unshifted_level()


def write_images(folder, names):
    """Write an image for each name, and return the names by the images' pixels."""
    images = RNG(0).integers(256, size=(len(names), 4, 4), dtype=np.uint8)
    for name, image in zip(names, images, strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / name)
    return {image.tobytes(): name for name, image in zip(names, images, strict=True)}


def names_by_split(task, names):
    return [[names[image.numpy().tobytes()] for image in task.splits[split].inputs] for split in SPLITS]


def test_copies_of_an_image_stay_on_one_side_and_count_once_under_noise(tmp_path):
    names = write_images(tmp_path, [f"{label}/{index}.png" for label in "ab" for index in range(20)])
    for name in names.values():
        shutil.copy(name, name.replace(".", " copy."))
    shutil.copy("a/0.png", "b/mislabelled.png")
    task = OwnImages(source=".", size=4, shift="noise")
    found = names_by_split(task, names)
    assert are_disjoint(list(map(set, found)))
    assert (pd.factorize(task.examples("test", 0.5).groups.numpy())[0] == pd.factorize(np.array(found[2]))[0]).all()
    assert len(set(found[2])) == 8


@pytest.mark.parametrize("form", ["{label}/patient_{number}/{index}.png", "{label}/Subject{number}-{index}.png"])
def test_images_whose_paths_name_one_person_stay_on_one_side(tmp_path, form):
    people = {
        form.format(label="ab"[number % 2], number=number, index=index): number
        for number in range(20)
        for index in range(3)
    }
    names = write_images(tmp_path, list(people))
    task = OwnImages(source=".", size=4, classes=["b", "a"])
    assert are_disjoint([{people[name] for name in part} for part in names_by_split(task, names)])
    assert task.examples("test", 1).groups.unique(return_counts=True)[1].tolist() == [3] * 4


def test_a_training_image_in_the_test_folder_is_counted_as_overlap(tmp_path):
    names = [f"{part}/{label}/{index}.png" for part in ("train", "test") for label in "ab" for index in range(10)]
    write_images(tmp_path, names)
    shutil.copy("train/a/0.png", "test/b/again.png")
    task = OwnImages(source=".", size=4)
    assert overlaps(task, [0], [0]) == {0: (1, 21)}
