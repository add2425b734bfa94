"""Forwards to the module that now holds these names."""

from deqlab.config.base import merge

__all__ = ["merge"]
