"""A Dataset that is read a batch at a time, against the same tensors in memory."""

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset, TensorDataset, random_split

from deqlab.config.training import Training
from deqlab.core.errors import InputError
from deqlab.core.fingerprints import are_alike
from deqlab.core.project import DEFAULT_CONFIG
from deqlab.experiments.run_config import Resolved
from deqlab.experiments.shift.jobs import TrainData
from deqlab.models.network import Network
from deqlab.models.unrolled import FixedDepth
from deqlab.planning.config_files import load_config
from deqlab.planning.preflight import resolve
from deqlab.seeding import seeded, torch_stream
from deqlab.tasks.duplicates import with_copies_grouped
from deqlab.tasks.task import seeded_mixture
from deqlab.tasks.torch_dataset import TorchDataset
from deqlab.training.checkpoint import Checkpoint
from deqlab.training.loop import fit
from deqlab.training.objective import task_objective
from tests.support.preflight import run_preflight_in_process
from tests.support.small_training import TASK, assert_same, start

SIZE = 200


class Points(Dataset):
    """`edit` changes the example 150 of the training split."""

    edit = None

    def __init__(self, split, level):
        self.split, self.level = split, level
        self.points = torch.randn(SIZE, 2, generator=torch_stream(split))

    def __len__(self):
        return SIZE

    def __getitem__(self, index):
        point = self.points[index].numpy().astype(float)
        pair = point + self.level * np.random.randn(2), index % 3
        return Points.edit(*pair) if Points.edit and (self.split, index) == ("train", 150) else pair


def rings(split, level):
    examples = TASK.examples(split, level)
    return TensorDataset(examples.inputs, examples.targets)


def words(split, level):
    return [([1, 2, 3][:length], [0, 1, 0][:length]) for length in {"short": (1, 2, 1), "long": (3, 2)}[level]]


def task_of(make, **options):
    return TorchDataset(**{"make": f"{__name__}:{make}", "kind": "classification", "n_outputs": 3} | options)


def trained(task, levels, **fitting):
    network, settings = Network(start(), FixedDepth(2)), Training(steps=9, batch_size=8, segments=2)
    fit(network, task_objective(network, task), seeded_mixture(task, "train", levels), settings, 0, **fitting)
    return network


def test_it_trains_as_the_same_tensors_in_memory_do():
    assert_same(trained(task_of("rings"), [0.0, 0.1]), trained(TASK, [0.0, 0.1]), exactly=True)


def test_resuming_is_exact_with_random_augmentation(tmp_path):
    def interrupt(step, _):
        if step == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trained(task_of("Points"), [1], checkpoint=Checkpoint(tmp_path / "state", 0), on_step=interrupt)
    resumed = trained(task_of("Points"), [1], checkpoint=Checkpoint(tmp_path / "state", 0))
    assert_same(resumed, trained(task_of("Points"), [1]), exactly=True)


def test_only_training_examples_get_new_draws():
    def read(split, seed, rows):
        with seeded(seed):
            return task_of("Points").collate(task_of("Points").examples(split, 1)[rows]).inputs[-1]

    assert not torch.equal(read("train", 0, slice(3)), read("train", 1, slice(3)))
    assert torch.equal(read("test", 0, slice(3)), read("test", 1, slice(2, 3)))


def test_tokens_are_padded_and_copies_and_shared_targets_are_found():
    task = task_of("words", kind="tagging", n_tokens=4, domain_names=["short", "long"])
    batch = task.collate(task.mixture("train", ["short", "long"])[1:4])
    assert batch.inputs.tolist() == [[1, 2, 0], [1, 0, 0], [1, 2, 3]]
    assert batch.targets.tolist() == [[0, 1, -100], [0, -100, -100], [0, 1, 0]]
    assert with_copies_grouped({0: task.examples("test", "short")})[0].groups.tolist() == [0, 1, 0]
    points = task_of("Points")
    assert torch.equal(*(points.targets_to_compare(points.examples("test", level)) for level in (0, 1)))


@pytest.fixture
def preflight(monkeypatch, tmp_path):
    def run(make="Points") -> Resolved:
        task = {"class": "deqlab.tasks.torch_dataset:TorchDataset", **task_of(make).model_dump(exclude_defaults=True)}
        mine = {"task": task, "train_levels": [0], "test_levels": [0, 1], "variants": ["mlp"]}
        return resolve(load_config([DEFAULT_CONFIG], {"run": ["mine"], "experiments": {"mine": mine}}))

    monkeypatch.chdir(tmp_path)
    run_preflight_in_process(monkeypatch)
    return run


def test_an_edit_to_one_example_changes_the_training_data_and_make_is_its_code(preflight, monkeypatch):
    before = TrainData.of(preflight(), "mine")
    assert f"{__name__}:Points" in before.code() and TrainData.of(preflight(), "mine") == before
    for edit in (lambda x, y: (x, y + 1), lambda x, y: (x + 0.1, y)):
        monkeypatch.setattr(Points, "edit", edit)
        assert not are_alike(TrainData.of(preflight(), "mine").examples, before.examples)


def test_overlap_is_counted(preflight, monkeypatch):
    monkeypatch.setattr(Points, "edit", lambda x, y: (Points("test", 0).points[7], y))
    run = preflight()
    assert run.tasks["mine"].overlap == {"0.0": 1} and not run.config.experiment("mine").paper_claims


OWN_GENERATOR = np.random.default_rng(0)


class OwnGenerator(Points):
    def __getitem__(self, index):
        return OWN_GENERATOR.normal(size=2), 0


def loader(split, level):
    return DataLoader(Points(split, level))


def empty(split, level):
    return []


def split_anew(split, level):
    return random_split(Points("all", level), [0.5, 0.5])[split == "train"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("missing", "cannot import the `make`"),
        ("loader", "returned a DataLoader, and must return one map-style Dataset"),
        ("empty", "without examples"),
        ("OwnGenerator", "differs when it is read again"),
        ("split_anew", "other examples at each call.*random_split"),
        (lambda x, y: {"x": x}, r"\[150\] is a dict, and must be a pair"),
        (lambda x, y: (Image.new("L", (2, 2)), y), r"input of .*\[150\] is a Image.*ToTensor"),
        (lambda x, y: (x, "cat"), r"target of .*\[150\] is a str"),
        (lambda x, y: (x, 3), r"make\('train', 0\)\[150\], the task's targets include 3"),
        (lambda x, y: (x * np.nan, y), r"\[150\].*NaN"),
        (lambda x, y: (x[:1], y), r"\[150\].*shape \(1,\)"),
        (lambda x, y: x[5], r"\[150\] raised IndexError.*at line \d+ of .*test_torch_dataset"),
    ],
)
def test_a_mistake_is_named_before_any_job(preflight, monkeypatch, mistake, message):
    monkeypatch.setattr(Points, "edit", mistake if callable(mistake) else None)
    with pytest.raises(InputError, match=rf"^experiments\.mine\.task: .*{message}"):
        preflight("Points" if callable(mistake) else mistake)
