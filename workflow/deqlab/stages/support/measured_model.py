"""What the stages that measure one model share."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from deqlab.analysis.predictions import Answers
from deqlab.analysis.scoring import Observer, mean_of, score_examples, score_with_model
from deqlab.experiments.shift.jobs import Measure
from deqlab.experiments.shift.levels import columns
from deqlab.experiments.shift.tables import BY_EXAMPLE
from deqlab.io.files import read_json
from deqlab.io.tables import Row, Table
from deqlab.models.network import Network
from deqlab.models.storage import load_network
from deqlab.stages.device import Worker
from deqlab.stages.job import Job
from deqlab.tasks.examples import Examples, read_examples
from deqlab.tasks.task import Task, build_task
from deqlab.training.measuring import Scores

# Numbers for each example. A whole image for each would take more space than the test data, for every model.
_MAX_PREDICTION_SIZE = 1024


@dataclass(frozen=True)
class MeasuredModel:
    """A trained network on its device, with its task and the test data at each level."""

    settings: Measure
    network: Network
    task: Task
    tests: Mapping[Any, Examples]

    @staticmethod
    def open(settings: Measure, worker: Worker, model: Path, outcome: Path, data: Path) -> "MeasuredModel | None":
        """Return None for a model that diverged."""
        if read_json(outcome)["status"] != "ok":
            return None
        tests = {
            level if settings.domains else float(level): examples for level, examples in read_examples(data).items()
        }
        return MeasuredModel(settings, load_network(model).to(worker.device), build_task(settings.task), tests)

    def place(self, level: Any) -> Row:
        return columns(level, self.settings.domains) | {"in_distribution": level in self.settings.train_levels}

    def score(self, network: Network, examples: Examples, observe: Observer | None = None) -> Scores:
        """Score the model, or another network with its cell."""
        return score_examples(network, self.task, examples, self.settings.batch_size, self.settings.metrics, observe)

    def scores(self, level: Any, network: Network | None = None) -> Scores:
        return self.score(network or self.network, self.tests[level])

    def answer(self, examples: Examples) -> tuple[Answers, Scores]:
        answers = Answers()
        return answers, self.score(self.network, examples, answers.add)

    def custom_scores(self, level: Any) -> Scores:
        """Return the metrics that call the model themselves, such as greedy decoding."""
        return score_with_model(self.network, self.task, self.tests[level])

    def rows(self, level: Any, scores: Scores, probe: str = "native", **more: Any) -> Iterator[Row]:
        for metric in scores:
            value, count = mean_of(scores, metric)
            yield self.place(level) | {"metric": metric, "value": value, "n": count, "probe": probe, **more}

    def example_rows(
        self, level: Any, scores: Scores, probe: str = "native", answers: Answers | None = None, **more: Any
    ) -> Iterator[Row]:
        """Add each example's value to `rows`. The `answers` go with the accuracy, or else with the first metric."""
        first = "accuracy" if "accuracy" in scores else next(iter(scores))
        for row in self.rows(level, scores, probe, **more):
            values, groups = scores[row["metric"]].double().cpu().flatten().numpy(), self.tests[level].groups
            row |= {"values": values, "test_set": self._test_sets[level]}
            if groups is not None:
                # A task may score only its first examples in a costly metric.
                row["groups"] = groups[: len(values)].numpy()
            if answers and row["metric"] == first:
                predictions, targets = answers.predictions, answers.targets
                if max(predictions.shape[1], targets.shape[1]) <= _MAX_PREDICTION_SIZE:
                    row |= {"predictions": predictions.flatten().numpy(), "targets": targets.flatten().numpy()}
            yield row

    @cached_property
    def _test_sets(self) -> dict[Any, str]:
        """Levels with the same targets in the same order are taken to hold the same examples."""
        return {
            level: hashlib.sha256(self.task.targets_to_compare(examples).double().numpy().tobytes()).hexdigest()[:16]
            for level, examples in self.tests.items()
        }


def write_scores(job: Job[Any], table: Table, rows: Iterable[Row], means: Path, by_example: Path) -> None:
    """Write `example_rows` as the means in `table`, and whole beside it."""
    rows = list(rows)
    job.write_rows(means, table, map(table.pick, rows))
    job.write_rows(by_example, BY_EXAMPLE[table.name], rows)
