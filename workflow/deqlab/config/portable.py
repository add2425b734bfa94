"""Forwards to the module that now holds these names."""

from deqlab.planning.publication import portable_config, portable_path

__all__ = ["portable_config", "portable_path"]
