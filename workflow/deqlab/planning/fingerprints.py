"""Telling one test set from another, so that no claim compares scores from different data.

A checksum would not do: two processors round the same generated data differently. A fingerprint is a few random
projections of all its values, which rounding hardly moves, and one changed example does.
"""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

_RULES = ("test_data", "shift_data")
_PROJECTIONS = 2
# Rounding moves a projection by about 1e-7, and one changed label in a million by about 1e-3.
_TOLERANCE = 3e-5


def makes_test_data(job: str) -> bool:
    return job.partition("/")[0] in _RULES


def fingerprint(path: Path) -> list[float]:
    """Return the projections of a file's tensors, each scaled to a norm of 1, and a measure of their norms."""
    # The Snakefile imports this module, and must not wait for torch.
    import numpy as np

    from deqlab.io.tensors import read_tensors

    # This generator's numbers are the same in every version of numpy.
    random = np.random.RandomState(0)
    projections, log_norms = np.zeros(_PROJECTIONS), 0.0
    for name, tensor in sorted(read_tensors(path)[0].items()):
        if name.endswith("/groups"):
            # They change an interval, and no score.
            continue
        values = tensor.reshape(len(tensor), -1).double().nan_to_num(0, 0, 0).numpy()
        by_example, by_value = (random.standard_normal((size, _PROJECTIONS)) for size in values.shape)
        if norm := float(np.linalg.norm(values)):
            projections += (by_example * (values @ by_value)).sum(0) / norm
            log_norms += math.log(norm)
    return [*projections.tolist(), log_norms]


def differing(first: Mapping[str, Sequence[float]], second: Mapping[str, Sequence[float]]) -> list[str]:
    """Return the test sets, by their job, that both have a fingerprint of, and not the same."""
    return [name for name in first if name in second and math.dist(first[name], second[name]) > _TOLERANCE]
