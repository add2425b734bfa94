"""These have moved to `deqlab.training.checkpoint`."""

from deqlab.training.checkpoint import Snapshots, read_snapshots

__all__ = ["Snapshots", "read_snapshots"]
