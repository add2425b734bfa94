"""Every job of a run, from the experiments to the report."""

from collections.abc import Iterator, Mapping
from typing import Any

from deqlab.config.graph import Graph
from deqlab.config.job import Job
from deqlab.config.plan_bounds import plan_bounds
from deqlab.config.plan_shift import ShiftPlanner
from deqlab.config.resolve import Resolved
from deqlab.core.project import NOTEBOOKS, REPORT_FILES

_SHIFT_FIGURES = ("accuracy", "iterations", "gram", "gram_levels", "detection", "equilibria", "probes", "training")


def plan_experiments(resolved: Resolved) -> Graph:
    graph = Graph(resolved)
    for name in resolved.config.shift_experiments:
        ShiftPlanner(graph, name).plan()
    if resolved.config.bounds:
        plan_bounds(graph, resolved.config.bounds)
    return graph


def plan_run(resolved: Resolved) -> dict[str, Job]:
    """Return the run's jobs by name, each after those it depends on."""
    graph = plan_experiments(resolved)
    missing = set(resolved.missing)
    finished = {name: job for name, job in graph.jobs.items() if name not in missing}
    summary = {"experiments": list(_describe_experiments(resolved)), "bounds": _describe_bounds(resolved)}
    tables = graph.add("tables", [], summary | {"missing": sorted(missing)}, finished)
    figures = {
        name: graph.add("figure", [name], {}, {"tables": tables}, files=[str(NOTEBOOKS / f"{name}.py")])
        for name in _figures(resolved, finished)
    }
    settings: dict[str, Any] = {
        "name": resolved.config.name,
        "missing": sorted(missing),
        "departures": resolved.departures,
    }
    settings["overrides"] = _overrides(resolved)
    templates = sorted(str(path) for path in REPORT_FILES.iterdir() if path.suffix in (".html", ".css"))
    graph.add("report", [], settings, {"tables": tables, **figures}, files=templates)
    return graph.jobs


def _describe_experiments(resolved: Resolved) -> Iterator[dict[str, Any]]:
    config = resolved.config
    for name, experiment in config.shift_experiments.items():
        claim_level, spurious_level = experiment.claim_levels()
        yield {
            "experiment": name,
            "title": experiment.title or name,
            "level_name": resolved.facts[name].level_name,
            "variants": experiment.variants,
            "policies": [config.variants[variant].policy for variant in experiment.variants],
            "seeds": sorted(experiment.seeds),
            "train_levels": sorted(experiment.train_levels),
            "shifted_levels": experiment.shifted_levels(),
            "gram_levels": sorted(experiment.gram.levels) or experiment.shifted_levels(),
            "claim_level": claim_level,
            "spurious_level": spurious_level,
            "min_accuracy": experiment.min_accuracy,
        }


def _describe_bounds(resolved: Resolved) -> dict[str, list[Any]] | None:
    if bounds := resolved.config.bounds:
        return {key: sorted(getattr(bounds, key)) for key in ("datasets", "architectures", "seeds")}
    return None


def _overrides(resolved: Resolved) -> dict[str, dict[str, Any]]:
    """Return the policy and own settings of each variant that is more than the policy of its name."""
    config = resolved.config
    used = {name for experiment in config.shift_experiments.values() for name in experiment.variants}
    own = {name: config.variants[name].model_dump(exclude_defaults=True) for name in sorted(used)}
    return {name: found for name, found in own.items() if len(found) > 1 or name not in ("deq", "fixed", "stochastic")}


def _figures(resolved: Resolved, finished: Mapping[str, Job]) -> list[str]:
    """Return the figures that the finished jobs have data for."""
    rules = {job.rule for job in finished.values()}
    figures = list(_SHIFT_FIGURES) if "evaluate" in rules else []
    experiments = resolved.config.shift_experiments
    if any(resolved.facts[name].has_pictures and f"test_data/{name}" in finished for name in experiments):
        figures.append("samples")
    needs = {"bound_curves": {"constants"}, "gaps": {"constants", "gaps"}, "reconstructions": {"reconstruct"}}
    return figures + [figure for figure, needed in needs.items() if needed <= rules]
