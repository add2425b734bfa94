"""A task's splits are apart, and the same in every job."""

import json
import random
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest
import torch

from deqlab.core.project import DEFAULT_CONFIG
from deqlab.planning import preflight
from deqlab.planning.config_files import load_config
from deqlab.problem import Problem
from deqlab.seeding import torch_stream
from deqlab.stages.preflight import check_experiment
from deqlab.tasks.checks import Seen, check_same_in_every_job, check_tensors
from deqlab.tasks.copy import SequenceCopy
from deqlab.tasks.duplicates import with_copies_grouped
from deqlab.tasks.examples import Examples, read_examples, write_examples
from deqlab.tasks.images import ImageTask
from deqlab.tasks.mnist import Mnist
from deqlab.tasks.prefix_sums import PrefixSums
from deqlab.tasks.rewrite import SymbolicRewrite
from deqlab.tasks.task import Task, build_task, seeded_examples
from examples.rings import Rings
from tests.support.preflight import run_preflight_in_process


class Careless(Rings):
    def examples(self, split, level):
        return super().examples("train", level)


class Relabelled(Rings):
    def examples(self, split, level):
        examples = super().examples("train", level)
        return Examples(examples.inputs, examples.targets if split == "train" else 2 - examples.targets)


class ValidatedOnTest(Rings):
    def examples(self, split, level):
        return super().examples("train" if split == "train" else "test", level)


class Visits(Rings):
    """Ten visits of each patient. Training has the patients 0 to 49, and testing those from 40."""

    def examples(self, split, level):
        examples, first = super().examples(split, level), 40 if split == "test" else 0
        return Examples(examples.inputs, examples.targets, first + torch.arange(len(examples)) // 10)


class Padded(PrefixSums):
    def examples(self, split, level):
        return super().examples("train", level)


class Leaky(ImageTask):
    def read(self):
        images = Examples(
            torch.randint(256, (110, 1, 4, 4), dtype=torch.uint8, generator=torch_stream("images")),
            torch.arange(110) % 2,
        )
        return images[:100], images


class FromGlobals(Task):
    def problem(self):
        return Problem("regression", (3,), 1)

    def examples(self, split, level):
        inputs = torch.tensor([[torch.rand(()), np.random.rand(), random.random()] for _ in range(20)]).float()
        return Examples(inputs, inputs[:, :1])


class FromEntropy(FromGlobals):
    def examples(self, split, level):
        return Examples(torch.tensor(np.random.default_rng().random((4, 3))).float(), torch.ones(4, 1))


class LateTeacher(FromGlobals):
    """Each job would draw its own teacher, from the stream of the split that it asks for first."""

    @cached_property
    def teacher(self):
        return torch.randn(3, 1)

    def examples(self, split, level):
        inputs = super().examples(split, level).inputs
        return Examples(inputs, inputs @ self.teacher)


def component(kind, **options):
    return {"class": f"{__name__}:{kind.__name__}", **options}


def overlap_of(task, train_levels, test_levels):
    experiment = {"task": task, "variants": ["shallow"], "train_levels": train_levels, "test_levels": test_levels}
    result = check_experiment(load_config([DEFAULT_CONFIG], {"run": ["x"], "experiments": {"x": experiment}}), "x")
    assert not result.mistakes
    return {float(level): count for level, count in result.tasks["x"].overlap.items()}


@pytest.mark.parametrize(
    ("task", "counts"),
    [
        (component(Careless), {2: 500, 4: 500}),
        (component(Relabelled), {2: 500, 4: 500}),
        (component(ValidatedOnTest), {2: 500, 4: 500}),
        (component(Visits), dict.fromkeys([2, 4, 5], 100)),
        (component(Padded, train_size=30), {2: 30, 4: 30}),
        (component(Leaky, source="", shift="noise"), dict.fromkeys([2, 4, 5], 100)),
        (component(FromGlobals), {}),
    ],
)
def test_test_examples_that_are_trained_on_are_counted(task, counts):
    assert overlap_of(task, [2, 4], [2, 4, 5]) == counts


def test_the_overlap_of_each_task_and_shift_reaches_the_plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shared = {"variants": ["shallow"], "gram": None, "paper_claims": False, "test_levels": [1, 3]}
    shifts = {"again": {"task": {"size": 250}, "levels": [2]}}
    experiments = {
        "visits": shared | {"task": component(Visits), "train_levels": [1], "shifts": shifts},
        "bits": shared | {"task": {"class": "deqlab.tasks.prefix_sums:PrefixSums"}, "train_levels": [1, 3]},
    }
    Path("mine.yaml").write_text(json.dumps({"run": list(experiments), "experiments": experiments}))
    run_preflight_in_process(monkeypatch)
    tasks = preflight.resolve(load_config([DEFAULT_CONFIG, Path("mine.yaml")])).tasks
    assert {name: facts.overlap for name, facts in tasks.items()} == {
        "visits": {"1.0": 100, "3.0": 100},
        "visits/again": {"2.0": 100},
        "bits": {"1.0": 200},
    }
    assert "100 of 500 at level 3" in tasks["visits"].summary


def test_groups_stay_with_their_examples(tmp_path):
    short, long = (
        Examples(torch.ones(3, length, dtype=torch.int64), torch.zeros(3, length, dtype=torch.int64), groups)
        for length, groups in ((2, torch.tensor([7, 7, 8])), (4, torch.tensor([8, 9, 9])))
    )
    joined = Examples.concatenate([short, long])[torch.tensor([5, 0, 2])].trimmed().to(torch.device("cpu"))
    write_examples(tmp_path / "sets", {"with": joined, "without": Examples(long.inputs, long.targets)}, {})
    sets = read_examples(tmp_path / "sets")
    assert (sets["with"].groups.tolist(), sets["without"].groups) == ([9, 7, 8], None)
    with pytest.raises(ValueError, match="`groups` at some levels only"):
        Examples.concatenate(list(sets.values()))


@pytest.mark.parametrize("groups", [torch.zeros(4), torch.zeros(3, dtype=torch.int64), np.arange(4)])
def test_groups_of_another_form_are_refused(groups):
    with pytest.raises(ValueError, match="the task's groups"):
        check_tensors(Examples(torch.ones(4, 2), torch.ones(4), groups))


@pytest.mark.parametrize(
    "task",
    [
        Rings(),
        Mnist(),
        *(kind(train_size=100, test_size=30) for kind in (PrefixSums, SequenceCopy, SymbolicRewrite)),
    ],
    ids=lambda task: type(task).__name__,
)
def test_the_built_in_tasks_keep_their_splits_apart(task):
    seen = Seen([task.mixture(split, [2, 3]) for split in ("train", "validation")])
    assert [seen.overlap(task.examples("test", level)).seen for level in (2, 3, 4)] == [0, 0, 0]


def test_a_task_that_draws_from_the_global_generators_is_the_same_in_every_process():
    found = []
    for before in (1, 2):
        np.random.seed(before), random.seed(before), torch.manual_seed(before)
        found.append(seeded_examples(build_task(component(FromGlobals)), "test", 1).inputs)
    assert torch.equal(*found)
    check_same_in_every_job(component(FromGlobals), 1)


@pytest.mark.parametrize("kind", [FromEntropy, LateTeacher])
def test_a_task_whose_data_would_differ_between_jobs_is_refused(kind):
    with pytest.raises(ValueError, match="torch_stream"):
        check_same_in_every_job(component(kind), 1)


def test_copies_in_a_test_set_are_one_group_and_other_levels_stay_paired_with_them():
    inputs = torch.tensor([[1.0], [2.0], [1.0], [3.0]])
    clean, noisy, other = (
        Examples(each, torch.zeros(len(each))) for each in (inputs, inputs + torch.rand(4, 1), inputs[:2])
    )
    grouped = with_copies_grouped({0: clean, 1: noisy, 2: other})
    assert (grouped[0].groups.tolist(), grouped[1].groups.tolist()) == ([0, 1, 0, 3], [0, 1, 2, 3])
    assert grouped[2].groups is None
