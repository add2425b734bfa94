"""The preflight of the `bounds` experiment: its data sets and cells, and the assumptions of its bounds."""

from collections.abc import Mapping
from typing import Any

import torch

from deqlab.analysis.scoring import score_examples
from deqlab.bounds.assumptions import obstacle, stream_obstacle
from deqlab.bounds.certificate import check_labels
from deqlab.bounds.constants import checked_constants
from deqlab.bounds.posterior import check_randomised
from deqlab.bounds.streaming import Stream
from deqlab.config.certificate import Certificate
from deqlab.config.training import Training
from deqlab.experiments.bounds.settings import Bounds, FurtherPairs
from deqlab.experiments.device_trial import call_flops, try_on_gpu
from deqlab.experiments.preflight import TWO_STEPS, BuiltTask, Preflight, describe_batch
from deqlab.experiments.run_config import BOUNDS, PreflightResult, RunConfig
from deqlab.models.admm import check_quadratic
from deqlab.models.ball import BallCell
from deqlab.models.cell import build_cell
from deqlab.models.checks.repeatable import check_repeatable
from deqlab.models.storage import Blueprint
from deqlab.tasks.checks import Seen, describe_overlap
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import unshifted_examples
from deqlab.training.objective import import_extra_loss
from deqlab.training.trial import try_training

# Completed cells, by the architecture's name.
_Cells = Mapping[str, dict[str, Any]]


def check_bounds(config: RunConfig) -> PreflightResult:
    preflight, bounds = Preflight(config, BOUNDS), config.experiments.bounds
    sections = {"": bounds, "reconstruction.": bounds.reconstruction, "streamed.": bounds.streamed}
    for prefix, section in (sections | {f"groups.{name}.": group for name, group in bounds.groups.items()}).items():
        if section and section.train and section.train.extra_loss:
            with preflight.check(f"{prefix}train.extra_loss", "importing it"):
                import_extra_loss(section.train.extra_loss)
    _check_pairs(preflight, bounds, [])
    for place, group in bounds.further_pairs().items():
        _check_pairs(preflight, group, list(place))
    return preflight.result


def _check_pairs(preflight: Preflight, group: Bounds | FurtherPairs, place: list[str]) -> None:
    """`place` is where the group's `datasets` and `architectures` stand in the experiment's settings."""
    bounds, cells, prefix = preflight.config.experiments.bounds, {}, "".join(f"{key}." for key in place)
    for name, component in group.architectures.items():
        completed = preflight.complete_cell(f"{prefix}architectures.{name}", component, BallCell)
        if completed:
            preflight.complete([*place, "architectures", name], completed)
            cells[name] = completed
    for dataset, component in group.datasets.items():
        built = preflight.build_task(f"{prefix}datasets.{dataset}", f"{BOUNDS}/{dataset}", component)
        if built is None:
            continue
        preflight.complete([*place, "datasets", dataset], built.facts.component)
        sets = _examples(preflight, built)
        with preflight.check(built.key, "calling its input_bound()"):
            built.task.input_bound()
        for name, completed in cells.items():
            key = f"{prefix}architectures.{name}"
            _check_pair(preflight, key, name, completed, built, sets, bounds.trains_on(dataset))
        if sets:
            with preflight.check(f"{prefix}n_samples", f"counting the training examples of {built.key}"):
                sizes = bounds.gap_sizes(dataset)
                if sizes and not built.facts.download and max(sizes) > built.task.train_count():
                    raise ValueError(f"{built.key} has only {built.task.train_count()} training examples")
        if sets and not place:
            certificates = {name: each for name, each in bounds.certificates.items() if each.dataset == dataset}
            for name, certificate in certificates.items():
                _check_certificate(preflight, name, certificate, built, sets)
            _check_radii(preflight, bounds, built, cells)
        if dataset in bounds.streamed_datasets() and preflight.has_passed:
            _check_streamed(preflight, bounds, built, cells)


def _examples(preflight: Preflight, built: BuiltTask) -> list[Examples]:
    """Return what the assumptions are checked on before any job starts. The jobs check them on all examples."""
    with preflight.check(built.key, "making all its examples"):
        level = built.task.unshifted_level()
        batch = preflight.probe(built, built.key, level, shifted=False)
        if batch is None:
            return []
        built.batches[built.key] = batch
        if built.must_be_read:
            train, test = unshifted_examples(built.task)
            built.note_examples("train unshifted", train)
            built.note_examples("test unshifted", test)
            if train.groups is not None and len(train.groups.unique()) < len(train):
                raise ValueError("a bound needs independent examples, and the task's `groups` say that these are not")
            built.facts.add_to_summary(describe_overlap({level: Seen([train]).overlap(test)}))
            return [train, test]
    return list(built.batches.values())


def _check_pair(
    preflight: Preflight,
    key: str,
    name: str,
    component: dict[str, Any],
    built: BuiltTask,
    sets: list[Examples],
    is_trained: bool,
) -> None:
    task, problem, context = built.task, built.task.problem(), f"on {built.key}, "
    # None also if it is too large to try here.
    cell = preflight.build_cell(key, component, problem, context, is_trained=is_trained)
    if cell:
        preflight.try_cell(key, cell, built)
    if not preflight.has_passed:
        return
    with preflight.check(key, "comparing its stated constants with what the examples show", context):
        with torch.device("meta"):
            outline = build_cell(component, problem)
        assert isinstance(outline, BallCell)
        reason = obstacle(outline, task)
        if reason:
            built.facts.uncertified.append(name)
            built.facts.add_to_summary(f"No certified bound for {name}, since {reason}.")
        if isinstance(cell, BallCell):
            checked_constants(cell, task.input_bound(), task, sets)
            check_repeatable(Blueprint(problem, component, TWO_STEPS), task.collate(sets[0][:2]).inputs)
            flops = call_flops(cell, task.collate(sets[0][:2]).inputs)
            _try_on_gpu(preflight, key, component, built, preflight.config.experiments.bounds.train)
        else:
            flops = 2 * sum(weight.numel() for weight in outline.parameters())
        preflight.note_call_flops(flops * preflight.config.experiments.bounds.train.batch_size)


def _try_on_gpu(preflight: Preflight, key: str, cell: dict[str, Any], built: BuiltTask, training: Training) -> None:
    task, examples = built.task, built.batches[built.key]
    try_on_gpu(
        preflight,
        key,
        Blueprint(task.problem(), cell, TWO_STEPS),
        [built.facts.component["class"], *training.code()],
        lambda network: try_training(network, task, training, examples),
        lambda network: score_examples(network, task, examples, len(examples)),
    )


def _check_certificate(
    preflight: Preflight, name: str, certificate: Certificate, built: BuiltTask, sets: list[Examples]
) -> None:
    task, problem, is_convolutional = built.task, built.task.problem(), certificate.architecture == "convolutional"
    with preflight.check(built.key, "collating its examples for a certificate"):
        if problem.kind != "classification":
            raise ValueError("a certificate needs a classification task")
        for examples in sets:
            check_labels(task.collate(examples).targets, problem.n_outputs)
        if (is_convolutional or certificate.features == "edges") and len(problem.input_shape) != 3:
            raise ValueError("a convolutional certificate, or one on edge features, needs an image classification task")
        if is_convolutional and min(problem.input_shape[1:]) < 4:
            raise ValueError("a convolutional certificate needs images of at least 4 × 4 pixels")
    key = f"certificates.{name}.cell"
    completed = preflight.complete_cell(key, certificate.cell) if certificate.cell else None
    cell = preflight.build_cell(key, completed, problem, f"on {built.key}, ") if completed else None
    if completed and cell and preflight.try_cell(key, cell, built) is not None:
        batch = task.collate(built.batches[built.key])
        with preflight.check(key, f"running it with randomly drawn weights on {describe_batch(batch)}"):
            check_repeatable(Blueprint(problem, completed, TWO_STEPS), batch.inputs)
            check_randomised(cell, batch.inputs)
        _try_on_gpu(preflight, key, completed, built, certificate.train)


def _check_radii(preflight: Preflight, bounds: Bounds, built: BuiltTask, cells: _Cells) -> None:
    problem = built.task.problem()
    if problem.kind != "tomography" or not bounds.reconstruction:
        return
    for name, radii in bounds.reconstruction.radii.items():
        for radius in radii if name in cells else ():
            context = f"at reconstruction radius {radius:g}, "
            with preflight.check(f"architectures.{name}", f"building it for {problem}", context), torch.device("meta"):
                build_cell(cells[name] | {"radius": radius}, problem)


def _check_streamed(preflight: Preflight, bounds: Bounds, built: BuiltTask, cells: _Cells) -> None:
    task = built.task
    with preflight.check("streamed", "drawing from its fresh_examples()", f"on {built.key}, "):
        reason = stream_obstacle(task)
        if reason:
            raise ValueError(reason)
        first, again, second = (Stream(task, 0).chunk(index) for index in (0, 0, 1))
        if not torch.equal(first.inputs, again.inputs) or torch.equal(first.inputs, second.inputs):
            raise ValueError("fresh_examples() must draw from the generator that it is given, and from no other")
        stored = task.probe_batch(0.0)
        if (first.inputs.shape[1:], first.targets.shape[1:]) != (stored.inputs.shape[1:], stored.targets.shape[1:]):
            raise ValueError("fresh_examples() must give examples of the shape of those of examples()")
        for name, component in cells.items():
            cell = build_cell(component, task.problem())
            assert isinstance(cell, BallCell)
            reason = obstacle(cell, task)
            if reason:
                raise ValueError(f"architectures.{name} can have no certified risk, since {reason}")
            if bounds.streamed and bounds.streamed.admm_steps:
                with preflight.check(
                    "streamed.admm_steps", "checking that ADMM suits it", f"for architectures.{name}, "
                ):
                    check_quadratic(cell)
