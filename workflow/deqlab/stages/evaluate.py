"""Measure one trained model at every level: scores, probes, diagnostics of its equilibria, and Gram statistics."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from deqlab.analysis.alignment import alignment
from deqlab.analysis.deviations import DeviationStudy
from deqlab.analysis.gram import GramRanges
from deqlab.analysis.probes import probe_policies
from deqlab.analysis.scoring import mean_scores
from deqlab.analysis.spectral import spectral_radius
from deqlab.core.seeding import torch_stream
from deqlab.experiments.shift.jobs import Evaluate
from deqlab.experiments.shift.levels import columns
from deqlab.experiments.shift.tables import DETECTION, EXAMPLES, GRAM, METRICS
from deqlab.io.files import read_json, write_json
from deqlab.io.tables import Row
from deqlab.models.equilibrium import Equilibrium
from deqlab.models.network import Network
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job import Job
from deqlab.stages.measured_model import MeasuredModel
from deqlab.tasks.examples import Examples, read_examples
from deqlab.training.measuring import device_of

_SPECTRAL_EXAMPLES = 32


@torch.no_grad()
def evaluate(
    job: Job[Evaluate],
    worker: Worker,
    *,
    model: Path,
    outcome: Path,
    train_data: Path,
    test_data: Path,
    metrics: Path,
    examples: Path,
    gram: Path,
    detection: Path,
    validation: Path,
) -> None:
    settings, scores = job.settings, {}
    rows: dict[str, list[Row]] = {"metrics": [], "examples": [], "gram": [], "detection": []}
    if measured := MeasuredModel.open(settings, worker, model, outcome, test_data):
        network, sets = measured.network, read_examples(train_data)
        scores = mean_scores(network, measured.task, sets["validation"], settings.batch_size)
        policies = probe_policies(network, settings.probes, settings.swapped, read_json(outcome)["validation"])
        probes = {name: Network(network.cell, policy) for name, policy in policies.items()}
        for level in settings.test_levels:
            print(f"Level {level}", flush=True)
            rows["metrics"] += measured.rows(
                level, measured.all_scores(level) | _diagnostics(measured, settings, level)
            )
            for probe, probed in probes.items():
                rows["metrics"] += measured.rows(level, measured.scores(level, probed), probe)
            rows["examples"] += _worked_example(measured, level)
        if settings.gram:
            rows["gram"], rows["detection"] = _gram_tables(measured, settings.gram, sets)
    for path, table in ((metrics, METRICS), (examples, EXAMPLES), (gram, GRAM), (detection, DETECTION)):
        job.write_rows(path, table, rows[table.name])
    write_json(validation, scores)


def _diagnostics(measured: MeasuredModel, settings: Evaluate, level: Any) -> dict[str, torch.Tensor]:
    if not isinstance(measured.network.policy, Equilibrium):
        return {}
    tests, subset = measured.tests[level], settings.gram["test_examples"] if settings.gram else None
    return {
        "alignment": alignment(measured.network, measured.task, tests[:subset], settings.batch_size),
        "spectral_radius": spectral_radius(
            measured.network, measured.task, tests[:_SPECTRAL_EXAMPLES], settings.batch_size
        ),
    }


def _worked_example(measured: MeasuredModel, level: Any) -> Iterator[Row]:
    first = measured.task.collate(measured.tests[level][:1].to(device_of(measured.network)))
    if text := measured.task.describe(first, measured.network):
        yield dict(zip(("source", "target", "output"), text, strict=True)) | columns(level, measured.settings.domains)


def _gram_tables(
    measured: MeasuredModel, gram: Mapping[str, Any], sets: Mapping[str, Examples]
) -> tuple[list[Row], list[Row]]:
    # The training set is ordered by level, so a subset has to be drawn at random.
    subset = torch.randperm(len(sets["train"]), generator=torch_stream("gram"))[: gram["train_examples"]]
    ranges = GramRanges(gram["definition"], gram["orders"])
    study = DeviationStudy(measured.network, measured.task, ranges, measured.settings.batch_size)
    study.fit(sets["train"][subset], sets["validation"])
    subsets = {level: examples[: gram["test_examples"]] for level, examples in measured.tests.items()}
    deviations, detection = study.tabulate(subsets, measured.settings.train_levels)
    return (
        [row | measured.place(row["level"]) | {"definition": gram["definition"]} for row in deviations],
        [row | measured.place(row["level"]) for row in detection],
    )


if __name__ == "__main__":
    run_on_device(evaluate)
