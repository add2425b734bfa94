"""What the preflight is asked, and the mistakes that its answer reveals."""

from collections.abc import Iterator, Mapping
from typing import Any

from deqlab.config.job import code_of_loss
from deqlab.config.merging import merge
from deqlab.config.resolved import TaskFacts
from deqlab.config.run import RunConfig
from deqlab.experiments.shift.hypotheses import Hypothesis
from deqlab.experiments.shift.levels import among, shown
from deqlab.experiments.shift.settings import Experiment
from deqlab.experiments.shift.study import offered_to_policy, weights_path
from deqlab.experiments.shift.variants import POLICIES, Variant

_OF_EVERY_MODEL = ("loss", "diverged")
_OF_A_CELL = ("iterations", "state_norm")
_OF_A_DEQ = ("converged", "alignment", "spectral_radius")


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
