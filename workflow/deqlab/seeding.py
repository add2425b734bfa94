"""Named random streams, so that drawing more from one never shifts another."""

import hashlib
import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


def stream_seed(*name: str | float) -> int:
    """Return the seed of the stream `name`. Numbers count by value, so 2 and 2.0 name the same one."""
    parts = [part if isinstance(part, str) else float(part) for part in name]
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:7])


def numpy_stream(*name: str | float) -> np.random.Generator:
    """Return a new NumPy generator that depends only on its name.

    Args:
        *name: Any strings and numbers, such as `"points", split, level`. The same name gives the same draws.
    """
    return np.random.default_rng(stream_seed(*name))


def torch_stream(*name: str | float) -> torch.Generator:
    """Return a new torch generator, on the CPU, that depends only on its name.

    Args:
        *name: Any strings and numbers, such as `"points", split, level`. The same name gives the same draws.
    """
    return torch.Generator().manual_seed(stream_seed(*name))


def seed_globals(*name: str | float) -> None:
    """Point the global generators of torch, numpy and `random` at the stream `name`. Cheap enough for every update."""
    seed = stream_seed(*name)
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(seed)
    # Torch starts the same algorithm from the lowest 32 of the 56 bits, so numpy gets the highest.
    np.random.seed(seed >> 24)
    random.seed(seed)


@contextmanager
def seeded(*name: str | float) -> Iterator[None]:
    """Point the global generators at the stream `name` within the block, and put them back afterwards."""
    numpy_state, python_state = np.random.get_state(), random.getstate()
    with torch.random.fork_rng([torch.cuda.current_device()] if torch.cuda.is_initialized() else []):
        seed_globals(*name)
        try:
            yield
        finally:
            np.random.set_state(numpy_state)
            random.setstate(python_state)
