"""A task's splits are apart, and the same in every job."""

import random
from functools import cached_property

import numpy as np
import pytest
import torch

from deqlab.core.problem import Problem
from deqlab.tasks.checks import check_same_in_every_job
from deqlab.tasks.copy import SequenceCopy
from deqlab.tasks.examples import Examples
from deqlab.tasks.images import ImageTask
from deqlab.tasks.mnist import Mnist
from deqlab.tasks.overlap import overlap_of_tasks
from deqlab.tasks.prefix_sums import PrefixSums
from deqlab.tasks.rewrite import SymbolicRewrite
from deqlab.tasks.task import Task, build_task, seeded_examples
from examples.rings import Rings


class Careless(Rings):
    def examples(self, split, level):
        return super().examples("train", level)


class Padded(PrefixSums):
    def examples(self, split, level):
        return super().examples("train", level)


class Leaky(ImageTask):
    def read(self):
        images = Examples(torch.randint(256, (110, 1, 4, 4), dtype=torch.uint8), torch.arange(110) % 2)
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


def component(kind):
    return {"class": f"{__name__}:{kind.__name__}"}


@pytest.mark.parametrize(
    ("task", "counts"),
    [
        (Careless(), ": 500 of 500 at level 2, 500 of 500 at level 4."),
        (Padded(train_size=30), ": 30 of 30 at level 2, 30 of 30 at level 4."),
        (Leaky(source="", shift="noise"), ": 90 of 110."),
    ],
)
def test_test_examples_that_are_trained_on_are_counted(task, counts):
    assert counts in overlap_of_tasks(task, [2, 4], task, [2, 4, 5])


@pytest.mark.parametrize(
    "task",
    [
        Rings(),
        Mnist(),
        FromGlobals(),
        *(kind(train_size=100, test_size=30) for kind in (PrefixSums, SequenceCopy, SymbolicRewrite)),
    ],
    ids=lambda task: type(task).__name__,
)
def test_splits_that_are_apart_get_no_warning(task):
    assert overlap_of_tasks(task, [2, 3], task, [2, 3, 4]) is None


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
