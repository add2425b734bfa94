"""Models from before a model file held its preparation."""

import math
from collections.abc import Sized
from pathlib import Path
from typing import Any

import numpy as np

from deqlab.analysis.scoring import mean_scores
from deqlab.core.errors import InputError
from deqlab.io.files import read_json
from deqlab.models.network import Network
from deqlab.tasks.task import Task, build_task, seeded_mixture

# Processors round differently.
_TOLERANCE = 1e-3
_BATCH_SIZE = 250


def recovered_preparation(path: Path, network: Network) -> dict[str, Any] | None:
    """Fit it again, to the data that the model's run names. The model must then repeat its validation loss."""
    try:
        # The file lies in <run>/models/<experiment>/<variant>/<seed>/.
        _, _, experiment, _, run = path.absolute().parents[:5]
        settings = read_json(run / "jobs" / "train_data" / f"{experiment.name}.json")["settings"]
        expected = read_json(path.with_name("outcome.json"))["validation"]["loss"]
        task = _split_as_then(build_task(settings["task"]))
        preparation = task.preparation()
        if preparation is None:
            return None
        loss = mean_scores(network, task, seeded_mixture(task, "validation", settings["levels"]), _BATCH_SIZE)["loss"]
        if not math.isclose(loss, expected, rel_tol=_TOLERANCE):
            raise InputError(f"on today's data its validation loss is {loss:.4g}, and it was {expected:.4g}")
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise InputError(
            f"{path} does not hold its training's scaling and class names, and they cannot be recovered ({error}). "
            "Leave it in its run's folder, and call from the folder where that run started, with the training data "
            "unchanged and in its old place. Or train it again, without `reuse`."
        ) from error
    return preparation


def _split_as_then(task: Task) -> Task:
    """Return the task with each example dealt out at random, whatever copies or groups it has."""

    def no_copies(_: Task, fingerprints: Sized) -> Any:
        return np.arange(len(fingerprints))

    overrides = {"_copies": no_copies, "_person": lambda *_: None, "__module__": __name__}
    kind: type[Task] = type(type(task).__name__, (type(task),), overrides)
    return kind(**task.model_dump() | task.settled_options())
