"""Per-example scores of a network."""

from torch import Tensor

from deqlab.models.network import Network
from deqlab.models.policy import Settled
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task
from deqlab.training.measuring import Scores, measure_examples


def score_examples(network: Network, task: Task, examples: Examples, batch_size: int) -> Scores:
    """Return each metric for each example. A sample that turned non-finite counts as wrong."""

    def of_task(outputs: Tensor, batch: Examples, settled: Settled) -> Scores:
        scores = task.score(outputs, batch)
        return scores | {
            name: scores[name] * ~settled.diverged for name in scores.keys() & {"accuracy", "token_accuracy"}
        }

    return measure_examples(network, task, examples, batch_size, of_task)


def mean_scores(network: Network, task: Task, examples: Examples, batch_size: int) -> dict[str, float]:
    scores = score_examples(network, task, examples, batch_size)
    return {name: values.mean().item() for name, values in scores.items()}
