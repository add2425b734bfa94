"""Forwards to the module that now holds these names."""

from deqlab.config.job import ComponentFacts as CellFacts
from deqlab.config.job import TaskFacts
from deqlab.experiments.run_config import Resolved

__all__ = ["CellFacts", "Resolved", "TaskFacts"]
