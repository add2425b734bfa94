"""Checks of a task's examples: that they match its problem, are the same in every job, and test on nothing seen."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from deqlab.problem import PADDING, Problem
from deqlab.seeding import seeded
from deqlab.tasks.duplicates import input_fingerprints
from deqlab.tasks.examples import Examples
from deqlab.tasks.targets import UNSCORED, are_distributions
from deqlab.tasks.task import Level, Task, build_task


def checked_probe(task: Task, problem: Problem, level: Level, *, shifted: bool = False) -> Examples:
    """Return the task's probe batch at `level`, not yet collated, once it has passed `check_examples`."""
    stored = task.probe_batch(level)
    check_tensors(stored)
    check_examples(task.collate(stored), problem, custom_loss=type(task).loss is not Task.loss, shifted=shifted)
    return stored


def check_same_in_every_job(component: Mapping[str, Any], level: Level) -> None:
    """Raise ValueError unless a task's examples depend on nothing but its options and the seed that it is given.

    One copy of the task is asked twice, as by the job that makes the training data before the validation data.
    """
    batches = []
    for seeds in ([0], [1, 0]):
        task = build_task(component)
        for seed in seeds:
            with seeded("check", seed):
                examples = task.probe_batch(level)
        check_tensors(examples)
        batches.append([examples.inputs.nan_to_num(), examples.targets.nan_to_num()])
    if not all(map(torch.equal, *batches)):
        raise ValueError(
            "the task's examples differ from one call to the next, so each job would see other data. Draw from "
            "deqlab.seeding.torch_stream(name) or numpy_stream(name), with the split and the level in the name "
            "unless the splits share what is drawn."
        )


def check_examples(examples: Examples, problem: Problem, *, custom_loss: bool = False, shifted: bool = False) -> None:
    """Raise a ValueError that blames the task unless a collated batch is what `problem` promises.

    A task with a `custom_loss` may give its targets any form. At a `shifted` level, which is never
    trained on, the inputs may have other sizes: some cells take them.
    """
    check_tensors(examples)
    inputs, targets = examples.inputs, examples.targets
    if inputs.is_floating_point():
        _check_floats("inputs", inputs)
    if problem.per_position:
        _check_tokens(inputs, problem, custom_loss)
    elif inputs.shape[1:] != tuple(problem.input_shape) and not shifted:
        raise ValueError(
            f"the task's inputs have shape {tuple(inputs.shape[1:])} each, "
            f"and its problem() says {tuple(problem.input_shape)}"
        )
    if problem.kind == "segmentation" and inputs.ndim < 3:
        raise ValueError(
            f"the task's inputs have shape {tuple(inputs.shape)}, and segmentation needs (examples, channels, "
            "*positions), with an axis for the channels even if there is only one"
        )
    if custom_loss:
        return
    if problem.per_position or problem.kind == "segmentation":
        _check_position_labels(examples, problem)
    elif problem.kind == "classification":
        _check_classes(targets, problem)
    else:
        _check_numbers(targets, problem)


def check_tensors(examples: Examples) -> None:
    if not isinstance(examples, Examples):
        raise ValueError(f"the task must return Examples(inputs, targets), not {type(examples).__name__}")
    for name, values in vars(examples).items():
        if name == "groups" and values is None:
            continue
        if not isinstance(values, Tensor):
            raise ValueError(
                f"the task's {name} are a {type(values).__module__}.{type(values).__name__}, and must be a tensor: "
                "use torch.as_tensor, with dtype=torch.float32 for real numbers"
            )
        if values.ndim == 0 or len(values) == 0:
            raise ValueError(f"the task's {name} hold no examples")
    if len(examples.inputs) != len(examples.targets):
        raise ValueError(f"the task gives {len(examples.inputs)} inputs but {len(examples.targets)} targets")
    groups = examples.groups
    if groups is not None and (groups.dtype != torch.int64 or groups.shape != (len(examples),)):
        raise ValueError(
            f"the task's groups are {groups.dtype} of shape {tuple(groups.shape)}, "
            f"and must be one torch.int64 for each of its {len(examples)} examples"
        )


def _check_floats(name: str, values: Tensor) -> None:
    if values.dtype != torch.float32:
        raise ValueError(f"the task's {name} are {values.dtype}, and must be torch.float32: call .float() on them")
    if not values.isfinite().all():
        raise ValueError(f"the task's {name} hold NaN or infinity")


def _check_range(name: str, values: Tensor, count: int) -> None:
    outside = values[(values < 0) | (values >= count)]
    if outside.numel():
        raise ValueError(f"the task's {name} include {int(outside[0])}, and its problem() allows 0 to {count - 1}")


def _check_labels(labels: Tensor, problem: Problem) -> None:
    if labels.dtype not in (torch.int64, torch.uint8):
        raise ValueError(
            f"the task's targets are {labels.dtype}, and classes must be torch.int64: call .long() on them, "
            'or give its problem() the kind "regression"'
        )
    _check_range("targets", labels.long(), problem.n_outputs)


def _check_tokens(inputs: Tensor, problem: Problem, custom_loss: bool) -> None:
    if problem.kind == "sequence" and custom_loss:
        # Such a task may come with a cell that takes other tokens.
        return
    if inputs.is_floating_point() or inputs.ndim != 2:
        raise ValueError(
            f"the task's inputs are {inputs.dtype} of shape {tuple(inputs.shape)}, and a {problem.kind} problem "
            "needs integer tokens of shape (examples, positions)"
        )
    _check_range("tokens", inputs.long(), problem.n_tokens)


def _check_position_labels(examples: Examples, problem: Problem) -> None:
    inputs, targets = examples.inputs, examples.targets
    expected = problem.output_shape(inputs.shape)[:-1]
    if targets.shape != expected:
        raise ValueError(
            f"the task's targets have shape {tuple(targets.shape)}, and need one label at each position: {expected}"
        )
    scored = targets.long() != UNSCORED
    _check_labels(targets[scored], problem)
    if problem.per_position and (scored & (inputs == PADDING)).any():
        raise ValueError(
            f"the task labels a position whose token is {PADDING}, which is padding. "
            f"Number the tokens from 1, and give padding the target UNSCORED ({UNSCORED})."
        )
    if not scored.flatten(1).any(1).all():
        raise ValueError("the task gives an example without any scored position")


def _check_classes(targets: Tensor, problem: Problem) -> None:
    if targets.is_floating_point() and targets.shape[1:] == (problem.n_outputs,) and are_distributions(targets):
        return
    if targets.ndim != 1:
        raise ValueError(
            f"the task's targets have shape {tuple(targets.shape)}, and classification needs one class per example. "
            'For a label at each position give its problem() the kind "tagging" (tokens) or "segmentation" '
            '(images), and for numbers "regression".'
        )
    _check_labels(targets, problem)


def _check_numbers(targets: Tensor, problem: Problem) -> None:
    _check_floats("targets", targets)
    if (targets.shape[1:] or (1,)) not in ((problem.n_outputs,), (problem.n_outputs, 3)):
        raise ValueError(
            f"the task's targets have shape {tuple(targets.shape)}, "
            f"and its problem() says ({len(targets)}, {problem.n_outputs})"
        )


class Overlap(NamedTuple):
    """How many of the `total` test examples have an input or a group that was `seen` in training or validation."""

    seen: int
    total: int


class Seen:
    """The inputs and groups of the examples that a model learns from."""

    def __init__(self, sets: Sequence[Examples]) -> None:
        self.inputs: set[bytes] = set()
        self.groups: set[int] = set()
        for examples in sets:
            check_tensors(examples)
            self.inputs.update(input_fingerprints(examples))
            if examples.groups is not None:
                self.groups.update(examples.groups.tolist())

    def overlap(self, test: Examples) -> Overlap:
        check_tensors(test)
        groups = [None] * len(test) if test.groups is None else test.groups.tolist()
        pairs = zip(input_fingerprints(test), groups, strict=True)
        return Overlap(sum(inputs in self.inputs or group in self.groups for inputs, group in pairs), len(test))


def describe_overlap(overlaps: Mapping[Level, Overlap]) -> str | None:
    counts = [f"{seen:,} of {total:,} at {_place(level)}" for level, (seen, total) in overlaps.items() if seen]
    if not counts:
        return None
    return (
        f"Overlap: test examples whose input or group is also in training or validation: {', '.join(counts)}. "
        "A model can get those right from memory, so they establish nothing."
    )


def _place(level: Level) -> str:
    return level if isinstance(level, str) else f"level {level:g}"
