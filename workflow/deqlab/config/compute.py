"""Forwards to the module that now holds these names."""

from deqlab.config.job import Compute

__all__ = ["Compute"]
