"""What the tables must know about an experiment on distribution shift."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any

from deqlab.config.resolved import Resolved
from deqlab.core.plugins import options_of
from deqlab.experiments.shift.jobs import Train, TrainData
from deqlab.experiments.shift.labels import TASKS, labels
from deqlab.experiments.shift.levels import among, columns, shown
from deqlab.experiments.shift.study import Study
from deqlab.reporting.terms import plain, training_text

_OF_THE_TEST_SET = ("test_size", "greedy_size", "max_test")
_DIFFERENCES = {
    "task": "data settings",
    "test_levels": "test levels",
    "cell": "layers",
    "depth": "depths",
    "solver": "solver settings",
    "pretrain": "pretraining",
    "train": "training",
    "variants": "models",
    "seeds": "seeds",
}


def plan(run: Resolved) -> list[dict[str, Any]]:
    """Return each experiment's row of the table `experiments`, and what its claims need beside that."""
    experiments = run.config.shift_experiments
    named = labels({name: run.config.variants[name] for own in experiments.values() for name in own.variants})
    return [_plan(Study(run, name), named) for name in experiments]


def _plan(study: Study, named: Mapping[str, str]) -> dict[str, Any]:
    config, domains = study.config, study.domains()
    variants = {name: study.variant(name) for name in config.variants}

    def numbers(levels: list[Any]) -> list[float]:
        return [
            columns(level, domains)["level"] for level in study.levels(level for level in levels if level is not None)
        ]

    claim_level, spurious_level = (next(iter(numbers([level])), None) for level in config.claim_levels())
    gram_levels = [
        level for level in (study.gram.levels if study.gram else ()) if not among(level, config.train_levels)
    ]
    baselines = [hypothesis.baseline for hypothesis in config.hypotheses.values()]
    row = {
        "experiment": study.name,
        "title": config.title or study.name,
        "about": TASKS.get(config.task["class"], ""),
        "level_name": study.facts.level_name,
        "variants": config.variants,
        "labels": [named[name] for name in variants],
        "policies": [variant.policy for variant in variants.values()],
        "seeds": sorted(config.running_seeds()),
        "planned_seeds": len(config.seeds),
        "train_levels": numbers(config.train_levels),
        "shifted_levels": numbers(config.shifted_levels()),
        "gram_levels": numbers(gram_levels or config.shifted_levels()),
        "claim_level": claim_level,
        "spurious_level": spurious_level,
        "min_accuracy": config.min_accuracy,
        "domains": domains,
        "headline": study.facts.headline,
        "own_metrics": study.own_metrics(),
        "baseline": next(name for name in (*baselines, "fixed", *config.variants) if name in variants),
        "descriptions": [_describe(study, name) for name in variants],
        "shifts": sorted(config.shifts),
        "shift_level_names": [study.run.tasks[f"{study.name}/{shift}"].level_name for shift in sorted(config.shifts)],
        **_beside_an_earlier(study),
    }
    hypotheses = {name: hypothesis.model_dump() for name, hypothesis in config.hypotheses.items()}
    for hypothesis in hypotheses.values():
        facts = study.run.tasks[f"{study.name}/{hypothesis['shift']}"] if hypothesis["shift"] else study.facts
        hypothesis["metric"] = hypothesis["metric"] or facts.headline
        if isinstance(hypothesis["levels"], list):
            hypothesis["levels"] = study.levels(hypothesis["levels"], hypothesis["shift"])
    twins = {
        name: variant for name, variant in variants.items() if variant.is_twin or name in ("deq", "fixed", "stochastic")
    }
    return {
        "row": row,
        "planned_seeds": sorted(config.seeds),
        "models": {name: _model_digest(study, name) for name in variants},
        "overlaps": list(_overlaps(study)),
        "auto_depths": [name for name in variants if study.has_auto_depth(name)],
        "hypotheses": hypotheses,
        "primary": sorted(config.primary),
        "paper_claims": config.paper_claims,
        "has_accuracy": "accuracy" in study.facts.metrics,
        "has_gram": study.gram is not None,
        "caps": {
            name: study.policy(name)["solver"]["max_iter"] for name in twins if twins[name].policy == "equilibrium"
        },
        "twins": {name: variant.policy for name, variant in twins.items()},
        "gradients": {name: study.policy(name).get("gradient") for name in twins},
        "depth_one": next(
            (name for name, variant in twins.items() if (variant.policy, variant.depth) == ("fixed", 1)), None
        ),
        "equal_budget": max(config.budgets) if config.budgets and "picard" in config.budget_solvers else None,
    }


def _model_digest(study: Study, name: str) -> str:
    """Digest what makes a variant's model at a given seed: no name, and nothing that only watches or tests it."""
    variant, data = study.variant(name), TrainData.of(study.run, study.name, name)
    pretraining, left_out = study.config.pretraining_for(variant), {*study.facts.path_options, *_OF_THE_TEST_SET}
    settings = [
        {option: value for option, value in data.task.items() if option not in left_out},
        [data.data_digest, data.levels, study.config.grid_for(variant), variant.weights],
        Train.of(study.run, study.name, name, "0").model_dump(include={"cell", "policy", "iteration", "train"}),
        pretraining and pretraining.model_dump(),
    ]
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]


def _overlaps(study: Study) -> Iterator[dict[str, Any]]:
    """Yield each test level that has examples which were trained on, with the word that a hypothesis has for it."""
    training = study.levels(study.config.train_levels)
    tested = {None: study.config.test_levels} | {name: shift.levels for name, shift in study.config.shifts.items()}
    for shift, levels in tested.items():
        facts = study.run.tasks[f"{study.name}/{shift}"] if shift else study.facts
        for level in study.levels(levels, shift):
            if count := facts.overlap.get(str(level)):
                scope = "training" if level in training and not shift else "shifted"
                yield {"shift": shift, "level": level, "scope": scope, "count": count}


def _beside_an_earlier(study: Study) -> dict[str, Any]:
    """Name the first experiment with this one's task and training levels, and say what else differs."""

    def data(own: Study) -> tuple[Any, ...]:
        return own.facts.component["class"], own.facts.level_name, own.config.train_levels

    studies = (Study(study.run, name) for name in study.run.config.shift_experiments)
    first = next(other for other in studies if data(other) == data(study))
    if first.name == study.name:
        return {"same_data_as": None, "differences": []}
    ours, theirs = (own.config.model_dump() | {"task": own.facts.component} for own in (study, first))
    differences = [words for key, words in _DIFFERENCES.items() if ours[key] != theirs[key]]
    return {"same_data_as": first.name, "differences": differences}


def _describe(study: Study, name: str) -> str:
    """Say in words how a variant is built, and then which settings it has of its own."""
    variant, depth = study.variant(name), study.policy(name).get("depth")
    times = (
        "as often as the DEQ's solver does on average"
        if depth == "auto"
        else "once"
        if depth == 1
        else f"{depth} times"
    )
    built = {
        "equilibrium": "Solves for the cell's fixed point",
        "fixed": f"Applies the cell {times}",
        "stochastic": f"Trains at random depths, and at test time applies the cell {times}",
        "untied": f"Applies the cell {times}, with its own weights each time",
        "plain": f"An ordinary network, {(variant.model or {}).get('class', '').partition(':')[2]}",
    }.get(variant.policy, f"The policy {variant.policy}")
    if variant.solver.get("ridge_mode") == "scaled":
        built += ", with a solver whose ridge shrinks with the residual"
    if variant.train_levels:
        built += f"; trained on the levels {', '.join(map(shown, variant.train_levels))}"
    if variant.pretrain:
        built += f"; pretrained at depth {variant.pretrain.depth} with {training_text(variant.pretrain.train)}"
    said = {"policy", "label", "depth", "weights", "damping", "start", "train_levels", "pretrain"}
    own = variant.model_dump(exclude_defaults=True, exclude=said)
    own["model"] = options_of(variant.model or {})
    if gradient := study.config.gradient_for(variant):
        own["gradient"] = gradient.model_dump(exclude_defaults=True)
    iteration = study.config.iteration_for(variant, seed=0)
    own |= {key: iteration[key] for key in ("damping", "start") if key in iteration}
    if variant.weights:
        built += "; trained elsewhere"
    return f"{built}; {plain(own)}" if plain(own) else built
