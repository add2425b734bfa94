"""Settings of an experiment on distribution shift: task × cell × variants × seeds."""

import json
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError, model_validator

from deqlab.config.base import (
    Component,
    Count,
    Distinct,
    Entries,
    FunctionPath,
    Name,
    Natural,
    Settings,
    Several,
    Share,
    describe_errors,
    errors_under,
    merge,
)
from deqlab.config.job import Resources, TaskFacts
from deqlab.config.precision import Precision
from deqlab.config.solver import UNROLLED_METHODS, GradientSettings, SolverSettings
from deqlab.config.training import Training
from deqlab.experiments.shift.claim_names import claim_names
from deqlab.experiments.shift.hypotheses import Hypothesis
from deqlab.experiments.shift.levels import Level, among, ordered, shown
from deqlab.experiments.shift.search import Search, further_keys, variant_at
from deqlab.experiments.shift.sweeps import points_of
from deqlab.experiments.shift.variants import STATE_KEYS, Damping, Depth, Pretraining, Start, Variant

Probe = Literal["long", "relative_stop", "swapped"]
# The tasks of Liang et al., by the names of the built-in experiments on them.
PAPER_TASKS = {
    "blurry_mnist": "deqlab.tasks.mnist:Mnist",
    "copy": "deqlab.tasks.copy:SequenceCopy",
    "rewrite": "deqlab.tasks.rewrite:SymbolicRewrite",
}
_TASKS_ON_USERS_DATA = tuple(f"deqlab.tasks.{name}:" for name in ("table", "arrays", "own_images", "torch_dataset"))


def _check_gradient(gradient: GradientSettings) -> GradientSettings:
    if gradient.method in UNROLLED_METHODS:
        raise ValueError(f"is that of the DEQs, and cannot be {gradient.method}: set that on a variant")
    return gradient


def is_users_task(task: Any) -> bool:
    path = str(task.get("class")) if isinstance(task, Mapping) else ""
    return path.startswith(_TASKS_ON_USERS_DATA) or not path.startswith("deqlab.")


def _probes_named_in(hypotheses: Any) -> list[str]:
    """`hypotheses` are not yet validated, and their own validation names what is wrong with them."""
    try:
        stated = TypeAdapter(Entries[Hypothesis]).validate_python(hypotheses)
    except ValidationError:
        return []
    named = {side.probe for hypothesis in stated.values() for side in hypothesis.sides()}
    return [probe for probe in get_args(Probe) if probe in named]


class Gram(Settings):
    """`levels` are measured beside the training and test levels. A null count means all examples.

    The claims use `definition`. With `both_definitions`, they are judged under the other one too.
    """

    definition: Literal["row_sums", "triangle"] = "row_sums"
    both_definitions: bool = False
    orders: Count = 10
    levels: Distinct[Level] = []
    claim_level: Level | None = None
    spurious_level: Level | None = None
    train_examples: Count | None = None
    test_examples: Count | None = None


class FurtherShift(Settings):
    """Other test data for the same models. `task` is laid over the experiment's."""

    task: dict[str, Any] = {}
    levels: Several[Level]


class Pictures(Settings):
    """The state of the `variant`'s first seed after so many `iterations`. Null `levels` are all the test levels."""

    variant: Name = "deq"
    iterations: Several[Count]
    levels: Several[Level] | None = None


class Experiment(Settings):
    """A null `cell` is the built-in one that suits the task. `seeds_so_far` runs only that many of the `seeds`.

    `backward` holds only what differs from the solver of the forward pass.
    """

    title: str | None = None
    question: str | None = None
    supersedes: Distinct[Name] = []
    task: Component
    cell: Component | None = None
    variants: Several[Name] = ["deq", "fixed", "stochastic"]
    seeds: Several[Natural] = [0, 1, 2]
    seeds_so_far: Natural | None = None
    train_levels: Several[Level]
    test_levels: Several[Level]
    depth: Depth = "auto"
    damping: Damping = 1.0
    start: Start = "initial"
    precision: Precision = "float32"
    compile: bool = False
    solver: SolverSettings = SolverSettings()
    backward: dict[str, Any] = {}
    gradient: Annotated[GradientSettings, AfterValidator(_check_gradient)] | None = None
    pretrain: Pretraining | None = None
    train: Training = Training()
    search: Search = Search()
    eval_batch_size: Count = 250
    probes: Distinct[Probe] = list(get_args(Probe))
    gram: Gram | None = Gram()
    metrics: Entries[FunctionPath] = {}
    shifts: Entries[FurtherShift] = {}
    budgets: Distinct[Count] = []
    budget_solvers: Distinct[Literal["picard", "anderson", "broyden"]] = ["picard", "anderson"]
    snapshots: Natural = 0
    pictures: Pictures | None = None
    validations: Annotated[Natural, Field(le=100)] = 10
    validation_examples: Count | None = None
    paper_claims: bool = True
    hypotheses: Entries[Hypothesis] = {}
    primary: Distinct[str] = []
    min_accuracy: Share = 0.5
    resources: Resources = Resources()

    @model_validator(mode="before")
    @classmethod
    def _defaults_for_a_users_task(cls, given: Any) -> Any:
        """The first paper's claims and measurements are left out, unless the config asks for one of them."""
        if not isinstance(given, Mapping) or not is_users_task(given.get("task")):
            return given
        primary = given["primary"] if isinstance(given.get("primary"), list) else []
        if given.get("paper_claims", any(str(name).partition("/")[0] in claim_names() for name in primary)):
            return given
        return {"paper_claims": False, "gram": None, "probes": _probes_named_in(given.get("hypotheses")), **given}

    @model_validator(mode="after")
    def _backward_is_a_solver(self) -> Self:
        with errors_under("backward"):
            self.solver.backward(self.backward)
        return self

    def repeats(self, name: str) -> str:
        """Return the one of `PAPER_TASKS` that the experiment of this `name` is or supersedes, if it has that task."""
        return next((each for each in (name, *self.supersedes) if PAPER_TASKS.get(each) == self.task["class"]), "")

    def running_seeds(self) -> list[int]:
        return self.seeds[: self.seeds_so_far]

    def variants_to_check(self, variants: Mapping[str, Variant]) -> dict[str, Variant]:
        """Return the listed variants, and `deq` too if its iterations may set another's `auto` depth."""
        listed = {name: variants[name] for name in self.variants}
        unrolled = (variant for variant in listed.values() if variant.policy not in ("equilibrium", "plain"))
        needs_deq = any((variant.depth or self.depth) == "auto" for variant in unrolled)
        return {"deq": variants["deq"], **listed} if needs_deq else listed

    def has_primary_claims(self) -> bool:
        return bool(self.primary) or any(hypothesis.primary for hypothesis in self.hypotheses.values())

    def shifted_levels(self) -> list[Any]:
        return ordered(level for level in self.test_levels if not among(level, self.train_levels))

    def claim_levels(self) -> tuple[Any, Any]:
        """Return the levels of the deviation claims and of the claim on spurious equilibria."""
        if self.gram is None:
            return None, None
        shifted = self.shifted_levels() or [None]
        claim, spurious = self.gram.claim_level, self.gram.spurious_level
        return shifted[-1] if claim is None else claim, shifted[0] if spurious is None else spurious

    def all_levels(self) -> list[Any]:
        named = [level for level in self.claim_levels() if level is not None]
        return ordered({*self.train_levels, *self.test_levels, *(self.gram.levels if self.gram else ()), *named})

    def solver_for(self, variant: Variant, key: Literal["solver", "backward"]) -> SolverSettings:
        solver = self.solver.overridden(variant.solver)
        if key == "solver":
            return solver
        # If it follows a variant to another method, the keys of the experiment's method are dropped.
        method = {"method": self.backward.get("method", solver.method)}
        shared = merge({"method": self.solver.method, **self.backward}, method, "solver")
        return solver.backward(shared).overridden(variant.backward)

    def gradient_for(self, variant: Variant) -> GradientSettings | None:
        """The experiment's is for its DEQs. One with its own `backward` has asked for the implicit gradient."""
        inherits = variant.policy == "equilibrium" and not (variant.backward or variant.weights)
        return variant.gradient or (self.gradient if inherits else None)

    def iteration_for(self, variant: Variant | None, seed: int) -> dict[str, Any]:
        """Return the fields of a variant's `Iteration`, or of the shared stack's, that differ from their defaults."""
        if variant and variant.model:
            return {}
        damping, start = (getattr(variant, key, None) or getattr(self, key) for key in ("damping", "start"))
        damped = {"damping": damping} if damping < 1 else {}
        started = {"start": start, "seed": seed} if start == "random" else {}
        train = self.training_for(variant) if variant else self.pretrain and self.pretrain.train
        segments = train.segments_in_testing() if train and not (variant and variant.weights) else 1
        return damped | started | ({"segments": segments} if segments > 1 else {})

    def arithmetic(self) -> dict[str, Any]:
        """Return the further fields of every model's `Iteration`, as far as they differ from their defaults."""
        return self.model_dump(include={"precision", "compile"}, exclude_defaults=True)

    def solves_every_cell(self) -> bool:
        """Say whether a probe or a budget tests the other variants' cells with the solver of `deq`."""
        return "swapped" in self.probes or bool(self.budgets and set(self.budget_solvers) - {"picard"})

    def pretraining_for(self, variant: Variant | None) -> Pretraining | None:
        """Return how the stack is trained that a variant starts from, or without a variant the shared one."""
        if variant is None:
            return self.pretrain
        return None if variant.model or variant.weights else variant.pretrain or self.pretrain

    def training_for(self, variant: Variant) -> Training:
        shared = self.train.model_dump(exclude=set(STATE_KEYS) if variant.model else None)
        return Training(**merge(shared, variant.train, "train"))

    def grid_for(self, variant: Variant) -> dict[str, list[Any]]:
        return self.search.grid_for(variant)

    def points_to_check(self, name: str, variant: Variant) -> dict[str, dict[str, Any]]:
        """Return the search's points, apart from the keys whose values are checked already, by a name for messages."""
        points = points_of(further_keys(self.grid_for(variant)))
        return {f"{name} (in the search, at {json.dumps(point)})": point for point in points}

    def mistakes(self, name: str, variants: Mapping[str, Variant]) -> Iterator[str]:
        """Yield each name that refers to nothing, and each variant that does not fit this experiment."""
        here = f"experiments.{name}"
        if self.seeds_so_far and self.seeds_so_far > len(self.seeds):
            yield f"{here}.seeds_so_far: is {self.seeds_so_far}, but `seeds` lists only {len(self.seeds)}."
        for variant in dict.fromkeys(["deq", *self.variants]):
            if variant not in variants:
                yield f"{here}.variants: there is no {variant!r}. Choose from {', '.join(variants)}."
                continue
            weights = variants[variant].weights
            yield from (f"variants.{variant}.{mistake}" for mistake in self._variant_mistakes(variants[variant]))
            yield from self._search_mistakes(here, variant, variants[variant])
            if weights and "{seed}" not in weights and len(self.seeds) > 1:
                yield (
                    f"variants.{variant}.weights: one file would count as {len(self.seeds)} seeds, and make intervals "
                    f"too narrow. Put {{seed}} in the path, or give {here}.seeds a single seed."
                )
        yield from self._unused_keys_of_the_grid(here, [variants[name] for name in self.variants if name in variants])
        if self.pictures:
            yield from (f"{here}.pictures.{mistake}" for mistake in self._picture_mistakes(self.pictures, variants))
        built_in = claim_names()
        for claim in self.primary:
            if claim.partition("/")[0] not in (*built_in, *self.hypotheses):
                known = ", ".join([*self.hypotheses, *built_in])
                yield f"{here}.primary: there is no claim {claim!r}. Choose from {known}."
            elif claim.partition("/")[2] not in ("", *self.variants):
                yield f"{here}.primary: {claim!r} names a variant that is not among the experiment's."
        for key, hypothesis in self.hypotheses.items():
            if key in built_in:
                yield f"{here}.hypotheses.{key}: a built-in claim has this name. Choose another."
            yield from (f"{here}.hypotheses.{key}.{mistake}" for mistake in self._hypothesis_mistakes(hypothesis))

    def mistakes_given_tasks(
        self, name: str, variants: Mapping[str, Variant], tasks: Mapping[str, TaskFacts]
    ) -> Iterator[str]:
        """Yield the mistakes that are listed with the preflight's. `tasks` has those that could be built."""
        for key, level in zip(("claim_level", "spurious_level"), self.claim_levels(), strict=True):
            if self.paper_claims and among(level, self.train_levels):
                yield (
                    f"experiments.{name}.gram.{key}: {shown(level)} is a training level, and the claim is about shift. "
                    "Name a shifted level, or null to have one chosen."
                )
        for variant in self.variants:
            levels = variants[variant].train_levels or []
            unknown = [level for level in levels if not among(level, [*self.train_levels, *self.test_levels])]
            if levels and name in tasks and tasks[name].domains is not None:
                yield f"variants.{variant}.train_levels: in {name}, a domain that is not trained on has only test data."
            elif unknown:
                yield f"variants.{variant}.train_levels: {shown(unknown[0])} is no training or test level of {name}."
        for key, hypothesis in self.hypotheses.items():
            facts = tasks.get(f"{name}/{hypothesis.shift}" if hypothesis.shift else name)
            mistake = hypothesis.why_unmeasurable(facts, variants) if facts and facts.metrics else None
            if mistake:
                yield f"experiments.{name}.hypotheses.{key}.{mistake}"

    def _variant_mistakes(self, variant: Variant) -> Iterator[str]:
        try:
            self.training_for(variant)
        except ValidationError as error:
            yield from describe_errors(error, "train")
        for key in ("solver", "backward"):
            try:
                self.solver_for(variant, key)
            except ValidationError as error:
                # `backward` follows `solver`, and would repeat its mistakes.
                yield from describe_errors(error, key)
                return

    def _search_mistakes(self, here: str, name: str, variant: Variant) -> Iterator[str]:
        """Yield the mistakes of the first point that has any. The others would repeat them."""
        if self.pretraining_for(variant) and any(key.partition(".")[0] == "cell" for key in self.grid_for(variant)):
            yield f"{here}.search.grid: a pretrained stack fits only one `cell`. Put that key in a variant's `sweep`."
        for place, point in self.points_to_check(name, variant).items():
            try:
                mistakes = list(self._variant_mistakes(variant_at(variant, point)))
            except ValidationError as error:
                mistakes = describe_errors(error)
            yield from (f"variants.{place}: {mistake}" for mistake in mistakes)
            if mistakes:
                return

    def _unused_keys_of_the_grid(self, here: str, variants: list[Variant]) -> Iterator[str]:
        tried = {key for variant in variants for key in self.grid_for(variant)}
        for key in further_keys(self.search.grid.model_dump(exclude_none=True)) if self.search.enabled else ():
            if key not in tried:
                yield f"{here}.search.grid.{key}: no variant would try it. Each sets it itself, or has no use for it."

    def _picture_mistakes(self, pictures: Pictures, variants: Mapping[str, Variant]) -> Iterator[str]:
        if pictures.variant not in self.variants:
            yield f"variant: the experiment has no {pictures.variant!r}. It has: {', '.join(self.variants)}."
        elif pictures.variant in variants and not variants[pictures.variant].runs_at_any_depth:
            yield f"variant: {pictures.variant} repeats no single cell, so it cannot be iterated."
        for level in pictures.levels or ():
            if not among(level, self.test_levels):
                yield f"levels: {shown(level)} is not among the `test_levels`."

    def _hypothesis_mistakes(self, hypothesis: Hypothesis) -> Iterator[str]:
        shift = self.shifts.get(hypothesis.shift or "")
        probes = ["native", *(self.budget_solvers if hypothesis.budget else self.probes)]
        choices: list[tuple[str, Any, list[Any]]] = [
            ("variant", hypothesis.variant, self.variants),
            ("baseline", hypothesis.baseline, self.variants),
            ("minus.variant", hypothesis.minus and hypothesis.minus.variant, self.variants),
            ("minus.baseline", hypothesis.minus and hypothesis.minus.baseline, self.variants),
            ("shift", hypothesis.shift, list(self.shifts)),
            ("budget", hypothesis.budget, self.budgets),
            ("baseline_budget", hypothesis.baseline_budget, self.budgets),
            ("probe", hypothesis.probe, probes),
            ("minus.probe", hypothesis.minus and hypothesis.minus.probe, probes),
        ]
        if isinstance(hypothesis.levels, list) and (shift or not hypothesis.shift):
            choices += [("levels", level, shift.levels if shift else self.test_levels) for level in hypothesis.levels]
        for key, value, measured in choices:
            if value is not None and not (among(value, measured) if key == "levels" else value in measured):
                known = ", ".join(map(shown, measured)) or "none"
                yield f"{key}: the experiment does not measure {shown(value)}. It has: {known}."
        familiar = [level for level in self.test_levels if among(level, self.train_levels)]
        wanted = self.shifted_levels() if hypothesis.levels == "shifted" else familiar
        if isinstance(hypothesis.levels, str) and not hypothesis.shift and not wanted:
            yield f"levels: `test_levels` has no {hypothesis.levels} level."
