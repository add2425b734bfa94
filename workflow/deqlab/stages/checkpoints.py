"""Forwards to the module that holds this now."""

from deqlab.stages.support.attempt import prune_checkpoints

__all__ = ["prune_checkpoints"]
