"""Moved to `deqlab.bounds.constants`."""

from deqlab.bounds.constants import Form as Form
