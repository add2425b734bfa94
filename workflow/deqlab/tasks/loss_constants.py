"""What the generalization bound needs to know of a loss."""

import math
from typing import NamedTuple


class LossConstants(NamedTuple):
    """Constants that hold for every possible target, and all outputs whose Euclidean norm is within a given bound.

    Attributes:
        lipschitz: The loss changes by at most this times the distance between two outputs.
        maximum: The largest absolute value of the loss.
    """

    lipschitz: float
    maximum: float


def of_cross_entropy(n_classes: int, output_bound: float) -> LossConstants:
    """The cross-entropy's gradient is the difference of two distributions, and at zero logits it is ln(classes)."""
    return LossConstants(math.sqrt(2), math.log(n_classes) + math.sqrt(2) * output_bound)


def of_mean_distance(n_pixels: int, output_bound: float) -> LossConstants:
    """Return the constants of the mean ℓ1 distance to an image in [0, 1]."""
    lipschitz = 1 / math.sqrt(n_pixels)
    return LossConstants(lipschitz, 1.0 + lipschitz * output_bound)
