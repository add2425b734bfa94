"""What the preflight and the tables must know about an experiment on distribution shift."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any

from deqlab.config.job import code_of_loss
from deqlab.config.merging import merge
from deqlab.config.resolved import Resolved, TaskFacts
from deqlab.config.run import RunConfig
from deqlab.core.plugins import options_of
from deqlab.experiments.shift.hypotheses import Hypothesis
from deqlab.experiments.shift.jobs import Train, TrainData
from deqlab.experiments.shift.labels import TASKS, labels
from deqlab.experiments.shift.levels import among, columns, shown
from deqlab.experiments.shift.settings import Experiment
from deqlab.experiments.shift.study import Study, offered_to_policy, weights_path
from deqlab.experiments.shift.variants import POLICIES, Variant
from deqlab.reporting.terms import plain, training_text

_OF_EVERY_MODEL = ("loss", "diverged")
_OF_A_CELL = ("iterations", "state_norm")
_OF_A_DEQ = ("converged", "alignment", "spectral_radius")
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


def to_check(config: RunConfig, name: str) -> dict[str, Any]:
    experiment = config.shift_experiments[name]
    used = {variant: config.variants[variant] for variant in experiment.variants}
    if any(_may_need_the_deq(experiment, variant) for variant in used.values()):
        used = {"deq": config.variants["deq"], **used}
    shifts: dict[str, Any] = {
        key: {"task": merge(experiment.task, shift.task), "levels": shift.levels}
        for key, shift in experiment.shifts.items()
    }
    # One variant stands for all those that start from the shared stack.
    pretrainings = {key: own for key, variant in used.items() if (own := experiment.pretraining_for(variant))}
    shared = [key for key in pretrainings if not used[key].has_own_stack][:1]
    stacks = {
        key: {
            "policy": {"class": POLICIES["fixed"], "depth": pretraining.depth},
            "iteration": experiment.iteration_for(None, seed=0),
            "train": pretraining.train.model_dump(mode="json"),
        }
        for key, pretraining in pretrainings.items()
        if key in shared or used[key].has_own_stack
    }
    variants: dict[str, dict[str, Any]] = {
        key: {
            "variant": variant.model_dump(mode="json", exclude={"label"}),
            "offered": offered_to_policy(experiment, variant),
            "iteration": experiment.iteration_for(variant, seed=0),
            "train": experiment.training_for(variant).model_dump(mode="json"),
            "stack": stacks.get(key),
            "weights": [weights_path(variant, seed) for seed in experiment.running_seeds() if variant.weights],
        }
        for key, variant in used.items()
    }
    trainings = [*map(experiment.training_for, used.values()), *(own.train for own in pretrainings.values())]
    components = [experiment.task, experiment.cell or {}, *(shift["task"] for shift in shifts.values())]
    components += [part for own in used.values() for part in (own.model or own.cell, {"class": own.policy})]
    functions = [*(path for training in trainings for path in code_of_loss(training)), *experiment.metrics.values()]
    others = set(experiment.all_levels()) - {*experiment.train_levels, *experiment.test_levels}
    return {
        "task": experiment.task,
        "cell": experiment.cell,
        "levels": {
            "train_levels": experiment.train_levels,
            "test_levels": experiment.test_levels,
            "gram": sorted(others, key=str),
        },
        "gram": experiment.gram is not None,
        "pictured": experiment.pictures.variant if experiment.pictures else None,
        "shifts": shifts,
        "metrics": experiment.metrics,
        "variants": variants,
        "weights": [path for variant in variants.values() for path in variant["weights"]],
        "code": sorted(
            {path for path in (*(str(part.get("class")) for part in components), *functions) if ":" in str(path)}
        ),
    }


def _may_need_the_deq(experiment: Experiment, variant: Variant) -> bool:
    """An `auto` depth is that of the variant `deq`, which is then trained even if it is not listed."""
    return variant.policy not in ("equilibrium", "plain") and (variant.depth or experiment.depth) == "auto"


def mistakes(config: RunConfig, name: str, tasks: Mapping[str, TaskFacts]) -> Iterator[str]:
    """Yield what is wrong with the config, given the facts of those of its tasks that could be built."""
    experiment = config.shift_experiments[name]
    for key, level in zip(("claim_level", "spurious_level"), experiment.claim_levels(), strict=True):
        if experiment.paper_claims and among(level, experiment.train_levels):
            yield (
                f"experiments.{name}.gram.{key}: {shown(level)} is a training level, and the claim is about shift. "
                "Name a shifted level, or null to have one chosen."
            )
    known_levels = [*experiment.train_levels, *experiment.test_levels]
    for variant in experiment.variants:
        own_levels = config.variants[variant].train_levels or []
        if own_levels and name in tasks and tasks[name].domains is not None:
            yield f"variants.{variant}.train_levels: in {name}, a domain that is not trained on has only test data."
        elif unknown := [level for level in own_levels if not among(level, known_levels)]:
            yield f"variants.{variant}.train_levels: {shown(unknown[0])} is no training or test level of {name}."
    for key, hypothesis in experiment.hypotheses.items():
        facts = tasks.get(f"{name}/{hypothesis.shift}" if hypothesis.shift else name)
        if facts and facts.metrics and (mistake := _unmeasurable(hypothesis, facts, config.variants)):
            yield f"experiments.{name}.hypotheses.{key}.{mistake}"


def _unmeasurable(hypothesis: Hypothesis, facts: TaskFacts, variants: Mapping[str, Variant]) -> str | None:
    metric, known = hypothesis.metric or facts.headline, [*facts.metrics, *_OF_EVERY_MODEL, *_OF_A_CELL, *_OF_A_DEQ]
    if metric not in known:
        return f"metric: there is no {metric!r}. Choose from {', '.join(known)}."
    for name, probe, _ in hypothesis.sides():
        policy = variants[name].policy
        if policy == "untied" and (hypothesis.budget or probe != "native"):
            return f"{'budget' if hypothesis.budget else 'probe'}: {name} is untied, so it runs only at its own depth."
        if policy == "plain" and (hypothesis.budget or probe != "native"):
            return f"{'budget' if hypothesis.budget else 'probe'}: {name} is a plain model, and repeats nothing."
        if policy == "plain" and metric in _OF_A_CELL:
            return f"metric: {name} is a plain model, and has no {metric}."
        if policy in POLICIES and policy != "equilibrium":
            if probe == "relative_stop":
                return f"probe: {name} has no solver to stop."
            if probe == "native" and metric in _OF_A_DEQ:
                return f"metric: {name} is no DEQ, and has no {metric}."
    return None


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
