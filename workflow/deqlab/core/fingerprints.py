"""Telling one set of examples from another.

A checksum would not do: two processors round the same generated data differently. A fingerprint is a few random
projections of all its values, which rounding hardly moves, and one changed example does.
"""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

_PROJECTIONS = 2
# Rounding moves a projection by about 1e-7, and one changed label in a million by about 1e-3.
_TOLERANCE = 3e-5


def fingerprint(tensors: Iterable["Tensor"]) -> list[float]:
    """Return the projections of the tensors, each scaled to a norm of 1, and a measure of their norms."""
    # The Snakefile imports this module, and a dry run should not wait for numpy.
    import numpy as np

    # This generator's numbers are the same in every version of numpy.
    random = np.random.RandomState(0)
    projections, log_norms = np.zeros(_PROJECTIONS), 0.0
    for tensor in tensors:
        values = tensor.detach().reshape(len(tensor), -1).double().nan_to_num(0, 0, 0).numpy()
        by_example, by_value = (random.standard_normal((size, _PROJECTIONS)) for size in values.shape)
        norm = float(np.linalg.norm(values))
        if norm:
            projections += (by_example * (values @ by_value)).sum(0) / norm
            log_norms += math.log(norm)
    return [*projections.tolist(), log_norms]


def are_alike(first: Sequence[float], second: Sequence[float]) -> bool:
    return len(first) == len(second) and math.dist(first, second) <= _TOLERANCE
