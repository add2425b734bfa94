"""What the stages that measure one model share."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from deqlab.analysis.scoring import score_examples
from deqlab.experiments.shift.jobs import Measure
from deqlab.experiments.shift.levels import columns
from deqlab.io.files import read_json
from deqlab.io.tables import Row
from deqlab.models.network import Network
from deqlab.models.storage import load_network
from deqlab.stages.device import Worker
from deqlab.tasks.examples import Examples, read_examples
from deqlab.tasks.task import Task, build_task
from deqlab.training.measuring import device_of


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

    def scores(self, level: Any, network: Network | None = None) -> dict[str, Tensor]:
        """Score the model, or another network with its cell."""
        return score_examples(network or self.network, self.task, self.tests[level], self.settings.batch_size)

    def all_scores(self, level: Any) -> dict[str, Tensor]:
        return self.scores(level) | self.own_scores(level)

    def own_scores(self, level: Any) -> dict[str, Tensor]:
        """Give the metrics that need their own calls of the model."""
        return self.task.score_with_model(self.network, self.tests[level].to(device_of(self.network)))

    def rows(self, level: Any, scores: Mapping[str, Tensor], probe: str = "native", **more: Any) -> Iterator[Row]:
        for metric, values in scores.items():
            mean = {"metric": metric, "value": values.double().mean().item(), "n": len(values)}
            yield self.place(level) | mean | {"probe": probe, **more}
