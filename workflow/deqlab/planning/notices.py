"""Forwards to the module that now holds these names."""

from deqlab.planning.planner import Planner

about_sources, about_retraining = Planner.notes_on_sources, Planner.retraining_warning
