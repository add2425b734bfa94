"""Forwards to the module that holds this now."""

from deqlab.stages.support.measured_model import MeasuredModel

__all__ = ["MeasuredModel"]
