"""Examples that occur more than once: in training and testing, or within one set."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor

from deqlab.tasks.examples import Examples
from deqlab.tasks.images import ImageTask
from deqlab.tasks.task import Level, Task, seeded_examples, seeded_mixture


def overlap_of_tasks(
    trained: Task, train_levels: Sequence[Level], tested: Task, test_levels: Sequence[Level]
) -> str | None:
    if isinstance(trained, ImageTask) and isinstance(tested, ImageTask) and _only_shift(trained, tested):
        # Before the shift, whose noise would hide that two images are one.
        return describe_overlap(trained.splits["train"], [("", tested.splits["test"])])
    tests = ((_place(level), seeded_examples(tested, "test", level)) for level in test_levels)
    return describe_overlap(seeded_mixture(trained, "train", train_levels), tests)


def describe_overlap(train: Examples, tests: Iterable[tuple[str, Examples]]) -> str | None:
    """Return a warning if test examples equal a training example in input and target. Each set comes with its place."""
    known, found = set(_fingerprints(train)), []
    for place, test in tests:
        if shared := sum(fingerprint in known for fingerprint in _fingerprints(test)):
            found.append(f"{shared:,} of {len(test):,}{place}")
    if not found:
        return None
    return (
        f"Overlap: test examples that are also training examples: {', '.join(found)}. "
        "A model can get those right from memory."
    )


def are_repeats(inputs: Tensor) -> Tensor:
    """Return the mask of the inputs that equal an earlier one."""
    first: dict[bytes, int] = {}
    return torch.tensor([first.setdefault(_digest(row), index) != index for index, row in enumerate(inputs)])


def _only_shift(*tasks: ImageTask) -> bool:
    return all(type(task).examples is ImageTask.examples for task in tasks)


def _place(level: Level) -> str:
    return f" at {level}" if isinstance(level, str) else f" at level {level:g}"


def _fingerprints(examples: Examples) -> Iterator[bytes]:
    if examples.per_position:
        # Without the padding, which depends on the other examples of a set.
        examples = Examples(examples.inputs.long(), examples.targets.long())
        for example in (examples[index : index + 1].trimmed() for index in range(len(examples))):
            yield _digest(example.inputs) + _digest(example.targets)
    else:
        for inputs, targets in zip(examples.inputs, examples.targets, strict=True):
            yield _digest(inputs) + _digest(targets)


def _digest(values: Tensor) -> bytes:
    return hashlib.sha256(values.detach().numpy().tobytes()).digest()
