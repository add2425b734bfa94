"""Forwards to the module that holds this now."""

from deqlab.planning.progress.console import counted

__all__ = ["counted"]
