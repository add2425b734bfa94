"""The preflight of an experiment's `precision` and `compile`, for models that have passed in plain float32."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import torch

from deqlab.config.precision import reachable_tolerance
from deqlab.config.solver import SolverSettings
from deqlab.experiments.preflight import BuiltTask, Preflight
from deqlab.experiments.shift.settings import Experiment
from deqlab.experiments.shift.variants import Variant
from deqlab.models.arithmetic import check_compiler
from deqlab.models.state import flat
from deqlab.models.storage import Blueprint
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task
from deqlab.training.objective import task_objective


def check_arithmetic(
    preflight: Preflight, tasks: Sequence[BuiltTask], examples: Examples, blueprints: Mapping[str, Blueprint]
) -> None:
    """`blueprints` are those of the variants, by name. Nothing is compiled here, which would take minutes."""
    experiment, variants = preflight.config.shift_experiments[preflight.name], preflight.config.variants
    if experiment.compile:
        with preflight.check("compile", "looking for a compiler"):
            check_compiler()
    if experiment.precision == "float32":
        return
    mistakes: dict[str, tuple[int, str]] = {}
    for name, blueprint in blueprints.items():
        with preflight.check("precision", f"running the variant {name} in {experiment.precision}"):
            _try_gradient(blueprint, experiment, tasks[0].task, examples)
            size = _state_size(blueprint, tasks)
            for key, message in _unreachable(experiment, name, variants, blueprint, size):
                # Variants may share a key, and the largest state decides.
                mistakes[key] = max(mistakes.get(key, (0, "")), (size, message))
    for key, (_, message) in mistakes.items():
        with preflight.check(key, "comparing it with the precision"):
            raise ValueError(message)


def _try_gradient(blueprint: Blueprint, experiment: Experiment, task: Task, examples: Examples) -> None:
    network = replace(blueprint, iteration={**blueprint.iteration, "precision": experiment.precision}).initialise(0)
    loss, _ = task_objective(network.train(), task)(examples)
    if loss.requires_grad:
        loss.backward()


@torch.no_grad()
def _state_size(blueprint: Blueprint, tasks: Sequence[BuiltTask]) -> int:
    """Return the most entries that an example's state has at any level."""
    network = blueprint.build().eval()
    batches = (built.task.collate(stored) for built in tasks for stored in built.batches.values())
    return max(flat(network.begin(batch.inputs.clone()).start).shape[1] for batch in batches)


def _unreachable(
    experiment: Experiment, name: str, variants: Mapping[str, Variant], blueprint: Blueprint, size: int
) -> Iterator[tuple[str, str]]:
    """Yield the key of each tolerance that a variant is solved to and cannot reach, with what to set instead."""
    variant, policy = variants[name], blueprint.policy
    solving = [name] if "solver" in policy else []
    if variant.runs_at_any_depth and experiment.solves_every_cell():
        solving.append("deq")
    for owner in solving:
        message = _objection(experiment, experiment.solver_for(variants[owner], "solver"), size)
        if message:
            yield _key(owner, "solver", variants[owner].solver), message
    is_implicit = not variant.weights and policy.get("gradient", {}).get("method", "implicit") == "implicit"
    # Otherwise it is relative and has the forward solver's tolerance, which is enough if that one is.
    is_set = {"tol", "stop"} & {*experiment.backward, *variant.backward}
    if "backward" in policy and is_implicit and is_set:
        message = _objection(experiment, experiment.solver_for(variant, "backward"), None)
        if message:
            yield _key(name, "backward", variant.backward), message


def _key(variant: str, section: str, own_settings: Mapping[str, object]) -> str:
    return f"variants.{variant}.{section}.tol" if {"tol", "stop"} & own_settings.keys() else f"{section}.tol"


def _objection(experiment: Experiment, solver: SolverSettings, size: int | None) -> str | None:
    precision = experiment.precision
    lowest = reachable_tolerance(solver, precision, size)
    if lowest == solver.tol:
        return None
    start, to_the_cap = f"`precision: {precision}`", f"0 to make all {solver.max_iter} iterations"
    if lowest == 0:
        relative = reachable_tolerance(SolverSettings(stop="relative", tol=1e-30), precision, None)
        return (
            f"{start} may never reach an absolute {solver.tol:g} on a gradient, whose size is unknown. "
            f"Set it to {to_the_cap}, or to at least {relative:g} with `stop: relative`."
        )
    state = "" if solver.stop == "relative" else f" on a state of {size:,} entries"
    remedy = f"Set it to at least {lowest:g}, or to {to_the_cap}."
    return f"{start} rounds so coarsely that it may never reach {solver.tol:g}{state}. {remedy}"
