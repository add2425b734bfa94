"""Imported weights that only pose as different seeds."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from safetensors.torch import load_file

from deqlab.core.errors import InputError


def refuse_copies(paths: Iterable[str | Path]) -> None:
    """Files count by their tensors' values, so saving one again under other names or metadata does not hide it."""
    seen: dict[frozenset[bytes], str | Path] = {}
    for path in paths:
        tensors = load_file(path).values()
        values = frozenset(hashlib.sha256(tensor.float().numpy().tobytes()).digest() for tensor in tensors)
        if values in seen:
            raise InputError(
                f"{path} holds the same weights as {seen[values]}. One model would count as several seeds, and make "
                "intervals too narrow. Train each seed by itself, or give the experiment a single seed."
            )
        seen[values] = path
