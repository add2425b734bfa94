"""These have moved to `deqlab.training.loop`."""

from deqlab.training.loop import tensorboard_events

__all__ = ["tensorboard_events"]
