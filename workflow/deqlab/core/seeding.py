"""Named random streams, so that drawing more from one never shifts another."""

import hashlib

import numpy as np
import torch


def stream_seed(*name: str | float) -> int:
    """Return the seed of the stream `name`. Numbers count by value, so 2 and 2.0 name the same one."""
    parts = [part if isinstance(part, str) else float(part) for part in name]
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:7])


def numpy_stream(*name: str | float) -> np.random.Generator:
    return np.random.default_rng(stream_seed(*name))


def torch_stream(*name: str | float) -> torch.Generator:
    return torch.Generator().manual_seed(stream_seed(*name))


def seed_torch(*name: str | float) -> None:
    """Point torch's global generators at the stream `name`. Cheap enough to call at every update."""
    seed = stream_seed(*name)
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(seed)
