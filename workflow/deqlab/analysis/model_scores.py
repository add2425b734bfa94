"""A task's metrics that need their own calls of the model.

They stand apart from `scoring`, so that a job which does not compute them does not depend on their code.
"""

from deqlab.analysis.scoring import RESERVED, refuse_names
from deqlab.models.network import Network
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task
from deqlab.training.measuring import Scores


def score_with_model(network: Network, task: Task, examples: Examples) -> Scores:
    scores = task.score_with_model(network, examples)
    refuse_names(scores, RESERVED, "score_with_model()")
    return scores
