"""Forwards to the module that now holds these names."""

from deqlab.planning.config_files import as_overlay, saved_text

__all__ = ["as_overlay", "saved_text"]
