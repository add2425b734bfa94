"""Moved to `deqlab.bounds.posterior`."""

from deqlab.bounds.posterior import check_randomised as check_randomised
