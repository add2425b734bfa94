"""What the tables must know about an experiment on distribution shift, and what the report calls its parts."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from pydantic import BaseModel

from deqlab.config.job import TaskFacts
from deqlab.core.plugins import options_of
from deqlab.experiments.run_config import Resolved
from deqlab.experiments.shift.hypotheses import Hypothesis
from deqlab.experiments.shift.jobs import Train, TrainData
from deqlab.experiments.shift.levels import among, columns, shown
from deqlab.experiments.shift.search import further_keys
from deqlab.experiments.shift.study import Study
from deqlab.experiments.shift.variants import Variant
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
_POLICIES = {"equilibrium": "DEQ", "fixed": "fixed depth", "stochastic": "random depth", "untied": "untied depth"}
_GRADIENTS = {
    "implicit": "implicit-gradient",
    "jacobian_free": "Jacobian-free",
    "phantom": "phantom-gradient",
    "truncated": "truncated",
    "progressive": "progressive-loss",
}
_MODELS = {
    "deqlab.models.baselines:Linear": "linear model",
    "deqlab.models.baselines:MLP": "MLP",
    "deqlab.models.baselines:CNN": "CNN",
}
TASKS = {
    "deqlab.tasks.mnist:Mnist": "Name the handwritten digit in an image.",
    "deqlab.tasks.known_blur:KnownBlur": "Name the digit in a blurred image, given the width of the blur.",
    "deqlab.tasks.mazes:Mazes": "Mark the shortest path through a maze.",
    "deqlab.tasks.copy:SequenceCopy": "Write out a string of symbols again.",
    "deqlab.tasks.rewrite:SymbolicRewrite": "Apply a list of rewriting rules to a string.",
    "deqlab.tasks.prefix_sums:PrefixSums": "Say at each bit of a string whether the ones so far are odd in number.",
}


class LevelOverlap(BaseModel):
    """`count` test examples of a level were trained on. `scope` is the word that a hypothesis has for that level."""

    shift: str | None
    level: float | str
    scope: Literal["training", "shifted"]
    count: int


class ShiftPlan(BaseModel, frozen=True):
    """The columns of the table `experiments`, and then what only the claims need."""

    experiment: str
    title: str
    question: str = ""
    supersedes: list[str] = []
    repeats: str = ""
    about: str
    level_name: str
    variants: list[str]
    labels: list[str]
    policies: list[str]
    descriptions: list[str]
    seeds: list[int]
    planned_seeds: list[int]
    train_levels: list[float]
    shifted_levels: list[float]
    gram_levels: list[float]
    claim_level: float | None
    spurious_level: float | None
    min_accuracy: float
    domains: list[str]
    headline: str
    own_metrics: list[str]
    baseline: str
    shifts: list[str]
    shift_level_names: list[str]
    same_data_as: str | None
    differences: list[str]
    depth_one: str | None
    caps: dict[str, int]
    test_size: int | None = None
    sweeps: list[str]

    hypotheses: dict[str, Hypothesis]
    primary: list[str]
    paper_claims: bool
    has_accuracy: bool
    has_gram: bool
    equal_budget: int | None
    auto_depths: list[str]
    overlaps: list[LevelOverlap]
    # The digest of each variant's settings.
    models: dict[str, str]
    # The policy and the gradient of each variant that shares its cell and its training with the others.
    matched: dict[str, str]
    gradients: dict[str, int | str]


def plan(run: Resolved) -> list[ShiftPlan]:
    experiments = run.config.shift_experiments
    named = labels({name: run.config.variants[name] for each in experiments.values() for name in each.variants})
    return [_plan(Study(run, name), named) for name in experiments]


def _plan(study: Study, named: Mapping[str, str]) -> ShiftPlan:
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
    baselines = [each.baseline for each in config.hypotheses.values() if each.baseline != each.variant]
    usual = ("deq", "fixed", "stochastic")
    matched = {name: variant for name, variant in variants.items() if variant.is_like_baseline or name in usual}
    deqs = [name for name, variant in matched.items() if variant.policy == "equilibrium"]
    single_layers = (name for name, variant in matched.items() if (variant.policy, variant.depth) == ("fixed", 1))
    same_data_as, differences = _first_with_the_same_data(study)
    test_size = study.facts.component.get("test_size")
    return ShiftPlan(
        experiment=study.name,
        title=config.title or study.name,
        question=config.question or "",
        supersedes=config.supersedes,
        repeats=config.repeats(study.name),
        about=TASKS.get(config.task["class"], ""),
        level_name=study.facts.level_name,
        variants=config.variants,
        labels=[named[name] for name in variants],
        policies=[variant.policy for variant in variants.values()],
        descriptions=[_describe(study, name) for name in variants],
        seeds=sorted(config.running_seeds()),
        planned_seeds=sorted(config.seeds),
        train_levels=numbers(config.train_levels),
        shifted_levels=numbers(config.shifted_levels()),
        gram_levels=numbers(gram_levels or config.shifted_levels()),
        claim_level=claim_level,
        spurious_level=spurious_level,
        min_accuracy=config.min_accuracy,
        domains=domains,
        headline=study.facts.headline,
        own_metrics=study.own_metrics(),
        baseline=next(name for name in (*baselines, "fixed", *config.variants) if name in variants),
        shifts=sorted(config.shifts),
        shift_level_names=[_facts(study, shift).level_name for shift in sorted(config.shifts)],
        same_data_as=same_data_as,
        differences=differences,
        depth_one=next(single_layers, None),
        caps={name: study.policy(name)["solver"]["max_iter"] for name in deqs},
        sweeps=[variant.swept_from or "" for variant in variants.values()],
        test_size=test_size if isinstance(test_size, int) else None,
        hypotheses={name: _spelled_out(study, hypothesis) for name, hypothesis in config.hypotheses.items()},
        primary=sorted(config.primary),
        paper_claims=config.paper_claims,
        has_accuracy="accuracy" in study.facts.metrics,
        has_gram=study.gram is not None,
        equal_budget=max(config.budgets) if config.budgets and "picard" in config.budget_solvers else None,
        auto_depths=[name for name in variants if study.has_auto_depth(name)],
        overlaps=list(_overlaps(study)),
        models={name: _model_digest(study, name) for name in variants},
        matched={name: variant.policy for name, variant in matched.items()},
        gradients={name: gradient_reach(study.policy(name).get("gradient")) for name in matched},
    )


def _facts(study: Study, shift: str | None) -> TaskFacts:
    return study.run.tasks[f"{study.name}/{shift}"] if shift else study.facts


def _spelled_out(study: Study, hypothesis: Hypothesis) -> Hypothesis:
    """Fill in the task's headline metric, and spell the levels as the task does."""
    levels = study.levels(hypothesis.levels, hypothesis.shift) if isinstance(hypothesis.levels, list) else None
    metric = hypothesis.metric or _facts(study, hypothesis.shift).headline
    return hypothesis.model_copy(update={"metric": metric, "levels": levels or hypothesis.levels})


def gradient_reach(gradient: Mapping[str, Any] | None) -> int | str:
    """Return the number of last steps that a gradient passes through, or else its kind.

    The implicit gradient and backpropagation through every layer are both exact, and so count as one kind.
    """
    gradient = gradient or {"method": "implicit"}
    return 1 if gradient["method"] == "jacobian_free" else gradient.get("steps") or gradient["method"]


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


def _overlaps(study: Study) -> Iterator[LevelOverlap]:
    training = study.levels(study.config.train_levels)
    tested = {None: study.config.test_levels} | {name: shift.levels for name, shift in study.config.shifts.items()}
    for shift, levels in tested.items():
        for level in study.levels(levels, shift):
            count, is_training = _facts(study, shift).overlap.get(str(level)), level in training and not shift
            if count:
                yield LevelOverlap(
                    shift=shift, level=level, scope="training" if is_training else "shifted", count=count
                )


def _first_with_the_same_data(study: Study) -> tuple[str | None, list[str]]:
    """Return the first experiment with this one's task and training levels, if that is another, and what differs."""

    def data(other: Study) -> tuple[Any, ...]:
        return other.facts.component["class"], other.facts.level_name, other.config.train_levels

    studies = (Study(study.run, name) for name in study.run.config.shift_experiments)
    first = next(other for other in studies if data(other) == data(study))
    settings, earlier = (each.config.model_dump() | {"task": each.facts.component} for each in (study, first))
    differences = [words for key, words in _DIFFERENCES.items() if settings[key] != earlier[key]]
    return None if first.name == study.name else first.name, differences


def labels(variants: Mapping[str, Variant]) -> dict[str, str]:
    """Return a distinct label for each variant."""
    wanted = {name: variant.label or _from_settings(variant) or name for name, variant in variants.items()}
    counts = Counter(wanted.values())
    return {
        name: label if counts[label] == 1 or label == name else f"{label} ({name})" for name, label in wanted.items()
    }


def _from_settings(variant: Variant) -> str | None:
    """A few words would hide a special cell, training, solver, damping or start, so such a variant keeps its name."""
    if variant.model and variant.model.keys() == {"class"} and not (variant.train or variant.weights):
        return _MODELS.get(variant.model["class"])
    if variant.policy not in _POLICIES or not variant.is_like_baseline or variant.solver or variant.backward:
        return None
    if variant.damping or variant.start or variant.swept_from:
        return None
    label = _POLICIES[variant.policy]
    if isinstance(variant.depth, int):
        label = f"{label.removeprefix('fixed ')} {variant.depth}"
    return f"{_GRADIENTS[variant.gradient.method]} {label}" if variant.gradient else label


def _describe(study: Study, name: str) -> str:
    """Say in words how a variant is built, and then which settings it has of its own."""
    variant, depth = study.variant(name), study.policy(name).get("depth", 0)
    times = {"auto": "as often as the DEQ's solver does on average", 1: "once"}.get(depth, f"{depth} times")
    searched = further_keys(study.config.grid_for(variant))
    times = "as often as the search chose" if "depth" in searched else times
    built = {
        "equilibrium": "Solves for the cell's fixed point",
        "fixed": f"Applies the cell {times}",
        "stochastic": f"Trains at random depths, and at test time applies the cell {times}",
        "untied": f"Applies the cell {times}, with its own weights each time",
        "plain": f"An ordinary network, {(variant.model or {}).get('class', '').partition(':')[2]}",
    }.get(variant.policy, f"The policy {variant.policy}")
    if variant.solver.get("ridge_mode") == "scaled":
        built += ", with a solver whose ridge shrinks with the residual"
    if searched.keys() - {"depth"}:
        built += f"; a search chose its {', '.join(key for key in searched if key != 'depth')}"
    if variant.train_levels:
        built += f"; trained on the levels {', '.join(map(shown, variant.train_levels))}"
    if variant.pretrain:
        built += f"; pretrained at depth {variant.pretrain.depth} with {training_text(variant.pretrain.train)}"
    said = {"policy", "label", "depth", "weights", "damping", "start", "train_levels", "pretrain", "swept_from"}
    special = variant.model_dump(exclude_defaults=True, exclude=said)
    special["model"] = options_of(variant.model or {})
    gradient = study.config.gradient_for(variant)
    if gradient:
        special["gradient"] = gradient.model_dump(exclude_defaults=True)
    iteration = study.config.iteration_for(variant, seed=0)
    special |= {key: iteration[key] for key in ("damping", "start") if key in iteration}
    if variant.weights:
        built += "; trained elsewhere"
    return f"{built}; {plain(special)}" if plain(special) else built
