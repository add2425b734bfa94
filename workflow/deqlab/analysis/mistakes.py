"""A few test examples that a model gets wrong, with all that a figure needs to show them."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from deqlab.analysis.predictions import Answers
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task
from deqlab.training.measuring import Scores

_EXAMPLES = 3
# Every model stores its own, so they are kept small: a picture's side, and the numbers of an input or an answer.
_LONGEST_SIDE, _MOST_NUMBERS = 64, 4096


def first_mistakes(task: Task, examples: Examples, answers: Answers, scores: Scores) -> Iterator[dict[str, Any]]:
    """Yield the first examples whose `accuracy` is below 1, unless the model diverged on them."""
    if "accuracy" not in scores:
        return
    predictions, targets = answers.predictions, answers.targets
    if predictions.shape != targets.shape or targets.shape[1] > _MOST_NUMBERS:
        return
    for index in ((scores["accuracy"] < 1) & (scores["diverged"] == 0)).nonzero()[:_EXAMPLES, 0].tolist():
        example = task.collate(examples[index : index + 1])
        # The answers are padded to the longest of the set, and soft labels have become one class.
        shape = example.targets.shape[1:] if example.targets.numel() <= targets.shape[1] else (targets.shape[1],)
        yield {
            "example": index,
            **_shown_input(task, example.inputs[0]),
            "target_shape": list(shape),
            "targets": targets[index, : math.prod(shape)].tolist(),
            "predictions": predictions[index, : math.prod(shape)].tolist(),
        }


def _shown_input(task: Task, inputs: Tensor) -> dict[str, Any]:
    """Return the task's picture of one input, or else its numbers."""
    picture = task.picture(inputs)
    if picture is None:
        is_small = inputs.numel() <= _MOST_NUMBERS
        return {"shape": list(inputs.shape), "inputs": inputs.double().flatten().tolist()} if is_small else {}
    shrunk = [max(side * _LONGEST_SIDE // max(*picture.shape[1:], _LONGEST_SIDE), 1) for side in picture.shape[1:]]
    picture = functional.adaptive_avg_pool2d(picture.to(torch.float32), (shrunk[0], shrunk[1]))
    return {"shape": list(picture.shape), "pixels": picture.flatten().tolist()}
