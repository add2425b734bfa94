"""Moved to `deqlab.analysis.gram`."""

from deqlab.analysis.gram import DeviationStudy as DeviationStudy
