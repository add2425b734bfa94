"""A task's metrics that need their own calls of the model.

They stand apart from `scoring`, so that a job which does not compute them does not depend on their code.
"""

import math

import torch

from deqlab.analysis.scoring import RESERVED, refuse_names
from deqlab.models.network import Network
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task
from deqlab.training.measuring import Scores


def score_with_model(network: Network, task: Task, examples: Examples) -> Scores:
    """If any of the calls diverged, the metrics have no values: only the task knows which example that call served."""
    failures: list[bool] = []
    with network.register_forward_hook(lambda _, __, outputs: failures.append(bool(outputs.isnan().any()))):
        scores = task.score_with_model(network, examples)
    refuse_names(scores, RESERVED, "score_with_model()")
    if not any(failures):
        return scores
    # Greedy decoding reads NaN as the padding token, so there the example is already wrong.
    return {
        name: values if name == "greedy_accuracy" else torch.full(values.shape, math.nan)
        for name, values in scores.items()
    }
