"""The public name of `Problem`, for a user's cells and tasks."""

from deqlab.core.problem import PADDING, Problem

__all__ = ["PADDING", "Problem"]
