"""Forwards to the module that now holds these names."""

from deqlab.config.solver import UNROLLED_METHODS, GradientSettings

__all__ = ["UNROLLED_METHODS", "GradientSettings"]
