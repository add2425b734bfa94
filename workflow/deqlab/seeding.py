"""The public names of the random streams, for a user's cells and tasks."""

from deqlab.core.seeding import numpy_stream, seed_torch, stream_seed, torch_stream

__all__ = ["numpy_stream", "seed_torch", "stream_seed", "torch_stream"]
