"""Forwards to the module that now holds these names."""

from deqlab.migrations.settings import upgraded_model_header as model_from_format_1

__all__ = ["model_from_format_1"]
