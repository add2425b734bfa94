"""Test examples that were in effect trained on: their input, or their group, occurs in training or validation."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from deqlab.tasks.checks import check_tensors
from deqlab.tasks.copies import fingerprints, first_copies, input_fingerprints
from deqlab.tasks.examples import Examples
from deqlab.tasks.images import ImageTask
from deqlab.tasks.task import Level, Split, Task, seeded_examples, seeded_mixture

# Validation examples choose a model's settings and checkpoint, so a score on them is flattered too.
_SEEN_SPLITS: tuple[Split, ...] = ("train", "validation")


class Overlap(NamedTuple):
    seen: int
    total: int


class Seen:
    """The inputs and groups of the examples that a model learns from."""

    def __init__(self, sets: Sequence[Examples], by_group: bool = True) -> None:
        self.inputs: set[bytes] = set()
        self.groups: set[int] = set()
        for examples in sets:
            check_tensors(examples)
            self.inputs.update(input_fingerprints(examples))
            if by_group and examples.groups is not None:
                self.groups.update(examples.groups.tolist())

    def overlap(self, test: Examples) -> Overlap:
        check_tensors(test)
        groups = [None] * len(test) if test.groups is None else test.groups.tolist()
        pairs = zip(input_fingerprints(test), groups, strict=True)
        return Overlap(sum(inputs in self.inputs or group in self.groups for inputs, group in pairs), len(test))


def overlap_of_tasks(
    trained: Task, train_levels: Sequence[Level], tested: Task, test_levels: Sequence[Level]
) -> dict[Level, Overlap]:
    """Return the overlap at each test level that has any."""
    # Another source numbers its groups for itself.
    by_group = type(trained) is type(tested) and trained.files() == tested.files()
    if isinstance(trained, ImageTask) and isinstance(tested, ImageTask) and _only_shift(trained, tested):
        # Before the shift, whose noise would hide that two images are one.
        seen = Seen([trained.splits[split] for split in _SEEN_SPLITS], by_group)
        overlaps = dict.fromkeys(test_levels, seen.overlap(tested.splits["test"]))
    else:
        seen = Seen([seeded_mixture(trained, split, train_levels) for split in _SEEN_SPLITS], by_group)
        overlaps = {level: seen.overlap(seeded_examples(tested, "test", level)) for level in test_levels}
    return {level: overlap for level, overlap in overlaps.items() if overlap.seen}


def describe_overlap(overlaps: Mapping[Level, Overlap]) -> str | None:
    counts = [f"{seen:,} of {total:,} at {_place(level)}" for level, (seen, total) in overlaps.items() if seen]
    if not counts:
        return None
    return (
        f"Overlap: test examples whose input or group is also in training or validation: {', '.join(counts)}. "
        "A model can get those right from memory, so they establish nothing."
    )


def are_repeats(inputs: Tensor) -> Tensor:
    """Return the mask of the inputs that equal an earlier one."""
    return torch.from_numpy(first_copies(fingerprints(inputs.detach().numpy())) != np.arange(len(inputs)))


def _only_shift(*tasks: ImageTask) -> bool:
    return all(type(task).examples is ImageTask.examples for task in tasks)


def _place(level: Level) -> str:
    return level if isinstance(level, str) else f"level {level:g}"
