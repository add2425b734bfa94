"""Forwards to the module that now holds these names."""

from deqlab.experiments.run_config import BOUNDS, RunConfig

__all__ = ["BOUNDS", "RunConfig"]
