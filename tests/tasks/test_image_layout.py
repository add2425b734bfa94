import re
import unicodedata
from pathlib import Path

import pytest
import torch
from PIL import Image

from deqlab.core.errors import InputError
from deqlab.tasks.own_images import OwnImages
from deqlab.tasks.own_images.files import ImageReader
from tests.support.idx_files import write_idx_folder

COMPOSED, DECOMPOSED = (unicodedata.normalize(form, "café") for form in ("NFC", "NFD"))


def write(root, folders, count=4, suffix=".png"):
    """Fill each folder with images, whose grey is 10 times the folder's place in the list."""
    for place, name in enumerate(folders.split()):
        (root / name).mkdir(parents=True, exist_ok=True)
        for index in range(count):
            Image.new("L", (2, 2), 10 * place).save(root / name / f"{index}{suffix}")
    return root


def read(root, **options):
    task = OwnImages(source=str(root), size=2, **options)
    task.problem()
    return task


def greys(task, split):
    """Return the grey of each class in a split."""
    examples = task.splits[split]
    return sorted(set(zip(examples.targets.tolist(), examples.inputs[:, 0, 0, 0].tolist(), strict=True)))


@pytest.mark.parametrize(
    ("folders", "options"),
    [
        ("training/a training/b testing/a testing/b", {}),
        ("seg_train/a seg_train/b seg_test/a seg_test/b seg_pred", {}),
        ("TrainSet/a TrainSet/b TestSet/a TestSet/b", {}),
        ("train/a train/b eval/a eval/b", {}),
        ("train/a train/b val/a val/b test", {}),
        ("train/a train/b val/a val/b test/unknown", {}),
        ("train/a train/b test/a test/b val/a val/b", {}),
        ("a b test/a test/b", {}),
        (f"train/a train/{COMPOSED} test/a test/{DECOMPOSED}", {}),
        ("old/a old/b new/a new/b", {"train_folder": "old", "test_folder": "new"}),
    ],
)
def test_splits_are_found(tmp_path, folders, options):
    task = read(write(tmp_path, folders), **options)
    assert (greys(task, "train"), greys(task, "test")) == ([(0, 0), (1, 10)], [(0, 20), (1, 30)])


@pytest.mark.parametrize(
    ("folders", "options", "classes"),
    [
        ("bus car train", {}, "bus car train"),
        ("invalid valid", {}, "invalid valid"),
        ("cat/2019 cat/2020 dog/2019 dog/2020", {}, "cat dog"),
        ("cat/tabby cat/manx dog/pug dog/collie", {}, "cat dog"),
        ("cat/in cat/out dog/in dog/out", {"layout": "classes"}, "cat dog"),
        ("bus car train/steam train/diesel", {"layout": "classes"}, "bus car train"),
        ("train/a train/b figures", {}, "a b"),
    ],
)
def test_classes_are_found(tmp_path, folders, options, classes):
    assert read(write(tmp_path, folders), **options).class_names() == classes.split()


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        ("old/a old/b new/a new/b", "old.*a, b.*`train_folder`"),
        ("a/train a/test b/train b/test", "a, b.*test, train.*`layout"),
        ("training testing", "look like splits"),
        ("a b test", "look like splits"),
        ("my_train my_val", "look like splits"),
        ("a b test/a test/b val/a val/b", "look like splits"),
        ("bus car train/steam train/diesel", "splits or classes"),
        ("train/a train/b extra/a extra/b", "extra.*same classes.*`test_folder`"),
        ("train/a train/b test_1/a test_2/a", "test_1, test_2.*`test_folder`"),
        ("train/a train/b test", "test .*class folders"),
        ("train/a train/b test/a test/c val/a val/b", "test .*class folders.* c\\b"),
    ],
)
def test_an_unclear_layout_is_refused(tmp_path, folders, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path, folders))


def test_files_are_exactly_the_images_read_through_every_link(tmp_path, monkeypatch):
    store, root = write(tmp_path / "store", "b more"), write(tmp_path / "set", "train/a test/a val/a")
    (root / "train/b").symlink_to(store / "b")
    (store / "b/nested").symlink_to(store / "more")
    for name, target in (("train/a/up", root), ("train/a/out", tmp_path), ("train/loop", "."), ("train/a/me", "me")):
        (root / name).symlink_to(target)
    for stray in ("README.txt", "train/a/Thumbs.db"):
        (root / stray).write_text("stray")
    opened, original = [], ImageReader.read
    monkeypatch.setattr(ImageReader, "read", lambda self, path: opened.append(path) or original(self, path))
    folders = ("train/a", "train/b", "train/b/nested", "test/a")
    assert read(root).files() == opened == [root / name / f"{index}.png" for name in folders for index in range(4)]


def test_idx_files_are_listed_without_their_neighbours(tmp_path):
    write_idx_folder(tmp_path)
    expected = set(tmp_path.iterdir())
    (tmp_path / "README.txt").write_text("stray")
    assert set(read(tmp_path).files()) == expected


@pytest.mark.parametrize(("target", "message"), [("gone", "c .*link.*nowhere"), ("a", "c .*a .*one folder")])
def test_a_link_to_nowhere_or_to_another_class_is_refused(tmp_path, target, message):
    (write(tmp_path, "a b") / "c").symlink_to(target)
    with pytest.raises(InputError, match=message):
        read(tmp_path)


@pytest.mark.parametrize("suffix", [".jfif", ".avif", ".jp2", ".tga"])
def test_a_class_in_a_rarer_format_is_read(tmp_path, suffix):
    if suffix not in Image.registered_extensions():
        pytest.skip("this Pillow cannot write it")
    task = read(write(write(tmp_path, "a"), "a b", suffix=suffix))
    torch.testing.assert_close(torch.tensor(greys(task, "train")), torch.tensor([(0, 0), (1, 10)]), atol=1, rtol=0)


def test_a_class_that_cannot_be_read_or_trained_on_is_named(tmp_path):
    (write(tmp_path, "a b") / "c").mkdir()
    (tmp_path / "c/0.HEIC").touch()
    with pytest.raises(InputError, match=r"c .*0\.HEIC"):
        read(tmp_path)
    with pytest.raises(InputError, match=r"'c'.*too few.*\b2\b"):
        read(write(tmp_path, "c", count=2))
    assert read(write(tmp_path, "c", count=3)).splits["train"].targets.bincount().tolist() == [2, 2, 1]


def test_the_summary_gives_classes_counts_and_what_is_not_read(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, "train/Cats train/dogs val/cats test train"))
    Path("train/empty").mkdir()
    Path("train/dogs/0.heic").touch()
    counts, notes = read(".").summary().splitlines()
    assert re.search("Cats, dogs.*6 train.*2 validation.*4 test", counts)
    assert re.search(r"test.* val\b.*test/.*train/empty/.* 4 .*train/0\.png.* 1 .*train/dogs/0\.heic", notes)


def test_a_set_too_large_for_memory_is_refused_before_it_is_read(tmp_path):
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        for index in range(400):
            (tmp_path / name / f"{index}.png").touch()
    with pytest.raises(ValueError, match=r"limit.*\bsize\b"):
        OwnImages(source=str(tmp_path), size=2048, colour=True).problem()
