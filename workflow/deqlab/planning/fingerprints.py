"""The fingerprints of test sets, by which no claim compares scores from different data."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from deqlab.core import fingerprints

_RULES = ("test_data", "shift_data")


def makes_test_data(job: str) -> bool:
    return job.partition("/")[0] in _RULES


def fingerprint(path: Path) -> list[float]:
    # The Snakefile imports this module, and must not wait for torch.
    from deqlab.io.tensors import read_tensors

    # Groups change an interval, and no score.
    tensors = sorted(read_tensors(path)[0].items())
    return fingerprints.fingerprint(tensor for name, tensor in tensors if not name.endswith("/groups"))


def differing(first: Mapping[str, Sequence[float]], second: Mapping[str, Sequence[float]]) -> list[str]:
    """Return the test sets, by their job, that both have a fingerprint of, and not the same."""
    return [name for name in first if name in second and not fingerprints.are_alike(first[name], second[name])]
