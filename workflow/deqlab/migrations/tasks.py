"""Tables and arrays that earlier releases prepared in another way, so that their results must not be reused."""

import torch

from deqlab.tasks.examples import Examples
from deqlab.tasks.rows import DomainTask
from deqlab.tasks.task import Level, Task


def batch_to_compare(task: Task, level: Level, probe: Examples) -> Examples:
    """Return the examples whose means a stamp keeps, and by which `reuse` tells one run's data from another's.

    They are the task's `probe` batch. Where an earlier release made other data from the same file and options, rows are
    repeated, so that the means differ from those in its stamps.
    """
    if not isinstance(task, DomainTask):
        return probe
    rows = [0, 1]
    if _training_skips_a_class(task):
        # Such classes were renumbered.
        rows += [0]
    if task.prepared.left_out[task.domain_name(level)]:
        # Rows whose input or group is in an earlier split were scored.
        rows += [1, 1]
    return probe[torch.tensor(rows)]


def _training_skips_a_class(task: DomainTask) -> bool:
    """Say whether training lacks a class that comes before one that it has."""
    targets = task.prepared.targets
    return targets.untrained != targets.classes[len(targets.classes) - len(targets.untrained) :]
