"""Measure one trained model at every level: scores, probes, diagnostics of its equilibria, and Gram statistics."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

import torch

from deqlab.analysis.gram import READINGS, Definition, DeviationStudy, GramRanges
from deqlab.analysis.mistakes import first_mistakes
from deqlab.analysis.predictions import Answers, commonest_prediction, constant_control
from deqlab.analysis.probes import Resuming, joined, probe_policies
from deqlab.analysis.scoring import mean_scores
from deqlab.analysis.stability import alignment, spectral_radius
from deqlab.experiments.shift.jobs import Evaluate
from deqlab.experiments.shift.levels import columns
from deqlab.experiments.shift.settings import is_users_task
from deqlab.experiments.shift.tables import (
    COMMONEST,
    CONSTANT_CONTROL,
    DETECTION,
    DETECTION_READINGS,
    EXAMPLES,
    GRAM,
    GRAM_READINGS,
    METRICS,
    MISTAKES,
)
from deqlab.io.files import read_json, write_json
from deqlab.io.tables import Row, Table
from deqlab.io.tensors import read_header
from deqlab.models.equilibrium import Equilibrium
from deqlab.models.network import Network
from deqlab.models.policy import DepthPolicy
from deqlab.seeding import torch_stream
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job import Job
from deqlab.stages.support.measured_model import MeasuredModel, write_scores
from deqlab.tasks.examples import Examples, read_examples
from deqlab.tasks.task import Task
from deqlab.training.measuring import Scores, device_of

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
    metrics_by_example: Path,
    control: Path,
    commonest: Path,
    examples: Path,
    mistakes: Path,
    gram: Path,
    detection: Path,
    gram_readings: Path,
    detection_readings: Path,
    validation: Path,
) -> None:
    settings, scores = job.settings, {}
    paths = {CONSTANT_CONTROL: control, COMMONEST: commonest, EXAMPLES: examples, GRAM: gram, DETECTION: detection}
    paths |= {GRAM_READINGS: gram_readings, DETECTION_READINGS: detection_readings, MISTAKES: mistakes}
    rows: dict[Table, list[Row]] = {table: [] for table in (METRICS, *paths)}
    measured = MeasuredModel.open(settings, worker, model, outcome, test_data)
    if measured:
        network, sets = measured.network, read_examples(train_data)
        scores = mean_scores(network, measured.task, sets["validation"], settings.batch_size)
        policies = probe_policies(network, settings.probes, settings.swapped, read_json(outcome)["validation"])
        in_distribution = []
        for level in settings.test_levels:
            print(f"Level {level}", flush=True)
            by_probe, answers = _level_scores(measured, settings, level, policies)
            for probe, probe_scores in by_probe.items():
                rows[METRICS] += measured.example_rows(
                    level, probe_scores, probe, answers if probe == "native" else None
                )
            collapse = commonest_prediction(answers, by_probe["native"])
            if collapse:
                rows[COMMONEST].append(measured.place(level) | collapse)
            rows[EXAMPLES] += _worked_example(measured, level)
            rows[MISTAKES] += _mistakes(measured, level, answers, by_probe["native"], model)
            if level in settings.train_levels:
                in_distribution.append((answers, by_probe["native"]))
        control_row = constant_control(in_distribution or [measured.answer(sets["validation"])])
        if control_row:
            rows[CONSTANT_CONTROL].append(control_row)
        for table, more in _gram_rows(measured, settings.gram, sets) if settings.gram else ():
            rows[table] += [row | measured.place(row["level"]) for row in more]
    write_scores(job, METRICS, rows[METRICS], metrics, metrics_by_example)
    for table, path in paths.items():
        job.write_rows(path, table, rows[table])
    write_json(validation, scores)


def _level_scores(
    measured: MeasuredModel, settings: Evaluate, level: Any, policies: Mapping[str, DepthPolicy]
) -> tuple[dict[str, Scores], Answers]:
    """Score the model and its probes batch by batch, so that they and the diagnostics share the model's own solve."""
    task, size, tests = measured.task, settings.batch_size, measured.tests[level]
    native = Resuming(measured.network.cell, measured.network.policy, (), measured.network.iteration)
    networks = {"native": native}
    of_probes = native.iteration.in_one_segment()
    networks |= {name: Resuming(native.cell, policy, [native], of_probes) for name, policy in policies.items()}
    aligned = (settings.gram or {}).get("test_examples") or len(tests)
    scores: dict[str, list[Scores]] = {name: [] for name in networks}
    diagnostics, answers = [], Answers()
    for index, batch in enumerate(tests.batches(size)):
        first = index * size
        for name, network in networks.items():
            scores[name].append(measured.score(network, batch, answers.add if network is native else None))
        diagnostics.append(_diagnostics(native, task, batch, aligned - first, _SPECTRAL_EXAMPLES - first))
    by_probe = {name: joined(batches) for name, batches in scores.items()}
    by_probe["native"] |= measured.custom_scores(level) | joined(diagnostics)
    return by_probe, answers


def _diagnostics(network: Network, task: Task, batch: Examples, n_aligned: int, n_spectral: int) -> Scores:
    if not isinstance(network.policy, Equilibrium):
        return {}
    return {
        "alignment": alignment(network, task, batch[: max(n_aligned, 0)], len(batch)),
        "spectral_radius": spectral_radius(network, task, batch[: max(n_spectral, 0)], len(batch)),
    }


def _worked_example(measured: MeasuredModel, level: Any) -> Iterator[Row]:
    first = measured.task.collate(measured.tests[level][:1].to(device_of(measured.network)))
    text = measured.task.describe(first, measured.network)
    if text:
        yield dict(zip(("source", "target", "output"), text, strict=True)) | columns(level, measured.settings.domains)


def _mistakes(measured: MeasuredModel, level: Any, answers: Answers, scores: Scores, model: Path) -> Iterator[Row]:
    """On a user's own task, keep a few at the last training level and at the first shifted one."""
    settings = measured.settings
    trained = [each for each in settings.test_levels if each in settings.train_levels]
    shifted = [each for each in settings.test_levels if each not in trained]
    if is_users_task(settings.task) and level in (*trained[-1:], *shifted[:1]):
        classes = (read_header(model).get("preparation") or {}).get("classes")
        for row in first_mistakes(measured.task, measured.tests[level], answers, scores):
            labels = row["predictions"] + row["targets"]
            names = [str(classes[int(label)]) for label in labels] if classes and len(labels) == 2 else None
            yield measured.place(level) | row | {"names": names}


def _gram_rows(
    measured: MeasuredModel, gram: Mapping[str, Any], sets: Mapping[str, Examples]
) -> Iterator[tuple[Table, Iterable[Row]]]:
    """The pooled reading of the main definition goes into `gram` and `detection`, and all else beside them."""
    # The training set is ordered by level, so a subset has to be drawn at random.
    subset = torch.randperm(len(sets["train"]), generator=torch_stream("gram"))[: gram["train_examples"]]
    tests = {level: examples[: gram["test_examples"]] for level, examples in measured.tests.items()}
    in_distribution = measured.settings.train_levels
    for definition in get_args(Definition) if gram.get("both_definitions") else [gram["definition"]]:
        ranges, is_main = GramRanges(definition, gram["orders"]), definition == gram["definition"]
        study = DeviationStudy(measured.network, measured.task, ranges, measured.settings.batch_size)
        study.fit(sets["train"][subset], sets["validation"])
        by_level = study.measure_levels(tests)
        for reading in READINGS:
            deviations, detection = study.rows(by_level, in_distribution, reading)
            if is_main and reading == "pooled":
                yield GRAM, [row | {"definition": definition} for row in deviations]
                yield DETECTION, detection
            else:
                labels = {"definition": definition, "reading": reading}
                yield GRAM_READINGS, [row | labels for row in deviations]
                yield DETECTION_READINGS, [row | labels for row in detection if "softmax" not in row["metric"]]
        if is_main:
            yield DETECTION_READINGS, study.norm_rows(by_level, in_distribution)


if __name__ == "__main__":
    run_on_device(evaluate)
