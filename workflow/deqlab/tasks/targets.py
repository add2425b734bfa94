"""The three forms of targets, each with its loss and scores: a class, a label at each position, and numbers.

They are told apart by dtype and shape, so a job that trains or scores needs none of a task's files.
"""

import torch
from torch import Tensor
from torch.nn import functional

# The label of a position that no loss or score counts.
UNSCORED = -100


def is_whole(values: Tensor) -> bool:
    return isinstance(values, Tensor) and not values.is_floating_point()


def position_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    """Return each example's mean cross-entropy over its scored positions, which may have any number of axes."""
    losses = functional.cross_entropy(
        outputs.flatten(0, -2), targets.flatten().long(), ignore_index=UNSCORED, reduction="none"
    )
    return losses.view(len(targets), -1).sum(1) / _scored(targets).sum(1)


def position_scores(outputs: Tensor, targets: Tensor) -> dict[str, Tensor]:
    right, scored = (outputs.argmax(-1) == targets).flatten(1).sum(1), _scored(targets).sum(1)
    return {"accuracy": right == scored, "token_accuracy": right / scored}


def position_confidence(outputs: Tensor, targets: Tensor) -> Tensor:
    """Return each example's mean top softmax probability over its scored positions."""
    scored = _scored(targets)
    return (outputs.softmax(-1).amax(-1).flatten(1) * scored).sum(1) / scored.sum(1)


def _scored(targets: Tensor) -> Tensor:
    # As bytes, the class 156 would equal UNSCORED.
    return targets.flatten(1).long() != UNSCORED


def standardised(values: Tensor, mean: Tensor | float, scale: Tensor | float) -> Tensor:
    """Return regression targets that are learnt as (values − mean) / scale, and scored in their own units.

    The result is (examples, outputs, 3): each standardised value, its mean and its scale.
    """
    values = values.double().reshape(len(values), -1)
    mean, scale = (torch.as_tensor(part, dtype=torch.float64).expand_as(values) for part in (mean, scale))
    return torch.stack([(values - mean) / scale, mean, scale], 2).float()


def regression_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    learnt = targets[..., 0] if targets.ndim == 3 else targets
    return (outputs - learnt.reshape(outputs.shape)).square().mean(1)


def regression_scores(outputs: Tensor, targets: Tensor) -> dict[str, Tensor]:
    if targets.ndim == 3:
        errors = (outputs - targets[..., 0]).double() * targets[..., 2]
    else:
        errors = (outputs - targets.reshape(outputs.shape)).double()
    return {"squared_error": errors.square().mean(1), "absolute_error": errors.abs().mean(1)}


def are_distributions(targets: Tensor) -> bool:
    """Say whether each row of float `targets` could hold the probabilities of two or more classes."""
    if targets.ndim != 2 or targets.shape[1] < 2:
        return False
    return bool((targets >= 0).all() & ((targets.sum(1) - 1).abs() < 1e-3).all())
