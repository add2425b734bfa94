"""The settings of each job of an experiment on distribution shift, and which jobs there are."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, Self

from pydantic import Field

from deqlab.config.job import DataSettings, JobSettings
from deqlab.config.training import Training
from deqlab.experiments.run_config import Resolved
from deqlab.experiments.shift.search import further_keys, trial_name
from deqlab.experiments.shift.settings import is_users_task
from deqlab.experiments.shift.study import Study, weights_path
from deqlab.experiments.shift.sweeps import points_of

Levels = list[float | str]


class _AtLevels(DataSettings):
    """`domains` numbers the levels, if they are names."""

    levels: Levels
    domains: list[str] = []

    def labels(self, wildcards: Mapping[str, str]) -> dict[str, Any] | None:
        return None


class TrainData(_AtLevels):
    @classmethod
    def of(cls, run: Resolved, experiment: str, variant: str | None = None) -> Self:
        study = Study(run, experiment)
        of_variant = study.variant(variant).train_levels if variant else None
        levels = study.levels(of_variant or study.config.train_levels)
        examples = study.facts.fingerprint_of(["train", "validation"], [levels])
        return cls.from_task(study.config.task, study.facts, levels=levels, examples=examples)


class TestData(_AtLevels):
    @classmethod
    def of(cls, run: Resolved, experiment: str) -> Self:
        study = Study(run, experiment)
        levels = study.levels(study.config.all_levels())
        examples = study.facts.fingerprint_of(["test"], levels)
        return cls.from_task(study.config.task, study.facts, levels=levels, domains=study.domains(), examples=examples)

    def labels(self, wildcards: Mapping[str, str]) -> dict[str, Any]:
        return dict(wildcards)

    def contents(self, tables: set[str]) -> set[str]:
        return tables if self.facts and self.facts.has_pictures else set()


class ShiftData(_AtLevels):
    @classmethod
    def of(cls, run: Resolved, experiment: str, shift: str) -> Self:
        study, facts = Study(run, experiment), run.tasks[f"{experiment}/{shift}"]
        levels = study.levels(study.config.shifts[shift].levels, shift)
        return cls.from_task(facts.component, facts, levels=levels, examples=facts.fingerprint_of(["test"], levels))


class _OfAModel(JobSettings):
    task: dict[str, Any]
    cell: dict[str, Any]
    cell_files: str | None = None
    policy: dict[str, Any]
    iteration: dict[str, Any] = {}
    seed: int


def _model(study: Study, variant: str, seed: str) -> dict[str, Any]:
    return study.cell(variant) | {
        "task": study.config.task,
        "policy": study.policy(variant),
        "iteration": study.config.iteration_for(study.variant(variant), int(seed)) | study.config.arithmetic(),
        "seed": int(seed),
    }


class Train(_OfAModel):
    product = "model"
    # The scores in outcome.json and the curves are for people. Evaluations and the search compute their own.
    uncovered = ("deqlab.analysis.scoring",)
    uses_scores = False
    phase: ClassVar[str] = "train"

    train: Training
    snapshots: int = 0
    validations: int = 10
    validation_examples: int | None = None
    # For a curriculum over named levels, which have no order but the config's.
    level_order: Levels = []
    # If the search has further keys: the settings at each value of those, by `trial_name`.
    candidates: dict[str, "Train"] = {}

    @classmethod
    def of(cls, run: Resolved, experiment: str, variant: str, seed: str) -> Self:
        study = Study(run, experiment)
        points = points_of(further_keys(study.config.grid_for(study.variant(variant))))
        candidates = {trial_name(point): _trained(study.at(variant, point), variant, seed) for point in points}
        return cls(**_trained(study, variant, seed), snapshots=study.config.snapshots, candidates=candidates)  # type: ignore[arg-type]

    def at(self, point: Mapping[str, Any]) -> "Train":
        """Return the settings at the `point` that the search chose. Before it has, its first candidate stands in."""
        further = further_keys(point)
        chosen = self.candidates[trial_name(further)] if further else next(iter(self.candidates.values()), self)
        train = chosen.train.model_copy(update={key: point[key] for key in point.keys() - further.keys()})
        return chosen.model_copy(update={"train": train, "snapshots": self.snapshots})

    def code(self) -> list[str]:
        return [*super().code(), *(path for candidate in self.candidates.values() for path in candidate.code())]

    def code_coverage(self) -> tuple[tuple[str, ...], bool]:
        """Where validation scores choose the weights, the code that computes them counts."""
        return (
            ((), True)
            if any(each.train.keys_that_need_validation() for each in (self, *self.candidates.values()))
            else super().code_coverage()
        )

    def labels(self, wildcards: Mapping[str, str]) -> dict[str, Any] | None:
        return {"variant": None, **(super().labels(wildcards) or {}), "phase": self.phase}


def _trained(study: Study, variant: str, seed: str) -> dict[str, Any]:
    return _model(study, variant, seed) | _training(study, study.config.training_for(study.variant(variant)))


def _training(study: Study, train: Training) -> dict[str, Any]:
    needs_order = study.facts.domains is not None and (train.curriculum or train.recipe)
    order = [study.levels([level])[0] for level in study.config.train_levels] if needs_order else []
    validating = study.config.model_dump(include={"validations", "validation_examples"})
    return {"train": train, "level_order": order, **validating}


class Pretrain(Train):
    phase = "pretrain"

    @classmethod
    def of(cls, run: Resolved, experiment: str, seed: str, variant: str | None = None) -> Self:  # type: ignore[override]
        study = Study(run, experiment)
        pretraining = study.config.pretraining_for(study.variant(variant) if variant else None)
        assert pretraining
        return cls(
            **study.cell(variant),
            task=study.config.task,
            policy=pretraining.policy,
            iteration=study.config.iteration_for(None, int(seed)) | study.config.arithmetic(),
            **_training(study, pretraining.train),
            seed=int(seed),
        )


class Trial(Train):
    @classmethod
    def of(cls, run: Resolved, experiment: str, variant: str, trial: str) -> Self:
        study = Study(run, experiment)
        return cls(**_trained(study.at(variant, study.trials(variant)[trial]), variant, str(study.config.search.seed)))

    def labels(self, wildcards: Mapping[str, str]) -> None:
        return None


class Choose(JobSettings):
    """`further` has each trial's values of those `keys` that have no column in the table `search`."""

    product = "choice"
    keys: list[str]
    further: dict[str, dict[str, Any]] = {}
    task: dict[str, Any] = {}

    @classmethod
    def of(cls, run: Resolved, experiment: str, variant: str) -> Self:
        study = Study(run, experiment)
        further = {name: further_keys(point) for name, point in study.trials(variant).items() if further_keys(point)}
        return cls(keys=list(study.config.grid_for(study.variant(variant))), further=further, task=study.config.task)


class ImportWeights(_OfAModel):
    """The file counts by its `checksum`, wherever it lies."""

    checksum: str
    batch_size: int

    @classmethod
    def of(cls, run: Resolved, experiment: str, variant: str, seed: str) -> Self:
        study = Study(run, experiment)
        return cls(
            **_model(study, variant, seed),
            checksum=run.weights[weights_path(study.variant(variant), seed)],
            batch_size=study.config.eval_batch_size,
        )


class Measure(JobSettings):
    """The settings of a job that measures one model.

    Attributes:
        task: the task's `class` and options.
        train_levels: the levels that the experiment trains on, in order.
        test_levels: the levels to measure at, in order.
        domains: if levels are names, all of them in the order that numbers them in the tables.
        batch_size: the experiment's `eval_batch_size`.
        metrics: the import path of each of the user's metrics, by name.
    """

    task: dict[str, Any]
    train_levels: Levels
    test_levels: Levels
    domains: list[str] = []
    batch_size: int
    metrics: dict[str, str] = {}

    @classmethod
    def of(cls, run: Resolved, experiment: str, **_: str) -> Self:
        return cls(**_measuring(Study(run, experiment)))

    def code(self) -> list[str]:
        return [*super().code(), *self.metrics.values()]


def _measuring(study: Study) -> dict[str, Any]:
    return {
        "task": study.config.task,
        "train_levels": study.levels(study.config.train_levels),
        "test_levels": study.levels(study.config.test_levels),
        "domains": study.domains(),
        "batch_size": study.config.eval_batch_size,
        "metrics": study.config.metrics,
    }


class Evaluate(Measure):
    """`swapped` is the policy of that probe: a fixed depth for a DEQ, and the DEQ's solver for the others."""

    probes: list[str]
    swapped: dict[str, Any]
    gram: dict[str, Any] | None
    kinds_of_rows: set[str] = Field(set(), exclude=True)

    @classmethod
    def of(cls, run: Resolved, experiment: str, **wildcards: str) -> Self:
        study = Study(run, experiment)
        is_own = is_users_task(study.config.task)
        present = {
            "own_metrics": study.own_metrics(),
            "own_task": is_own,
            "mistakes": is_own and "accuracy" in study.facts.metrics,
            "sweeps": study.variant(wildcards["variant"]).swept_from,
        }
        kinds = {kind for kind in present if present[kind]}
        if study.variant(wildcards["variant"]).model:
            return cls(**_measuring(study), probes=[], swapped={}, gram=None, kinds_of_rows=kinds)
        measured = {"definition", "orders", "train_examples", "test_examples", "both_definitions"}
        gram = study.gram.model_dump(include=measured) if study.gram else None
        swapped = study.policy("fixed" if study.solves(wildcards["variant"]) else "deq")
        return cls(
            **_measuring(study),
            probes=sorted(study.config.probes),
            swapped=swapped,
            gram=gram,
            kinds_of_rows=kinds,
        )

    def contents(self, tables: set[str]) -> set[str]:
        present = {"probes": self.probes, "equilibria": "depth" in self.swapped}
        filled = {name for name in tables if self.gram or not name.startswith(("gram", "detection"))}
        return filled - {"mistakes"} | self.kinds_of_rows | {kind for kind in present if present[kind]}


class EvaluateShift(Measure):
    @classmethod
    def of(cls, run: Resolved, experiment: str, **wildcards: str) -> Self:
        data = ShiftData.of(run, experiment, wildcards["shift"])
        domains = [level for level in data.levels if isinstance(level, str)]
        shifted: dict[str, Any] = {
            "task": data.task,
            "train_levels": [],
            "test_levels": data.levels,
            "domains": domains,
        }
        return cls(**_measuring(Study(run, experiment)) | shifted)


class SweepBudgets(Measure):
    """`solvers` holds the settings of each solver that every model's cell is tried with."""

    budgets: list[int]
    solvers: dict[str, dict[str, Any]]

    @classmethod
    def of(cls, run: Resolved, experiment: str, **_: str) -> Self:
        study = Study(run, experiment)
        solver = study.config.solver_for(study.variant("deq"), "solver")
        solvers: dict[str, Any] = {
            method: solver.overridden({"method": method}).model_dump() for method in study.config.budget_solvers
        }
        return cls(**_measuring(study), budgets=sorted(study.config.budgets), solvers=solvers)


class PictureStates(Measure):
    iterations: list[int]

    @classmethod
    def of(cls, run: Resolved, experiment: str, **_: str) -> Self:
        study = Study(run, experiment)
        assert study.config.pictures
        levels = study.levels(study.config.pictures.levels or study.config.test_levels)
        pictured: dict[str, Any] = {"test_levels": levels, "metrics": {}}
        return cls(**_measuring(study) | pictured, iterations=sorted(study.config.pictures.iterations))


Wanted = Callable[[Study, str], object]


def _studies(run: Resolved) -> list[Study]:
    """An experiment that has yet to start has no jobs."""
    return [Study(run, name) for name, settings in run.config.shift_experiments.items() if settings.running_seeds()]


def experiments(run: Resolved) -> list[dict[str, Any]]:
    return [{"experiment": study.name} for study in _studies(run)]


def models(run: Resolved, wanted: Wanted = lambda *_: True, unlisted: bool = False) -> Iterator[dict[str, Any]]:
    """Yield the wildcards of each listed model that is `wanted`, and with `unlisted` of those that only set a depth."""
    for study in _studies(run):
        for variant in study.made_variants() if unlisted else study.config.variants:
            if wanted(study, variant):
                for seed in study.config.running_seeds():
                    yield {"experiment": study.name, "variant": variant, "seed": seed}


def pictured_models(run: Resolved) -> Iterator[dict[str, Any]]:
    for study in _studies(run):
        if study.config.pictures:
            yield {"experiment": study.name, "variant": study.config.pictures.variant, "seed": study.config.seeds[0]}


def searches(run: Resolved) -> Iterator[dict[str, Any]]:
    for study in _studies(run):
        yield from ({"experiment": study.name, "variant": name} for name in study.made_variants() if study.trials(name))


def stacks(run: Resolved, own: bool) -> Iterator[dict[str, Any]]:
    """Yield the pretrained stacks that variants share, or those that are one variant's `own`."""
    for study in _studies(run):
        for name in study.made_variants():
            variant = study.variant(name)
            seeds = [*study.config.running_seeds(), *[study.config.search.seed] * bool(study.trials(name))]
            for seed in seeds if study.config.pretraining_for(variant) and variant.has_own_stack == own else ():
                yield {"experiment": study.name, "seed": seed} | ({"variant": name} if own else {})


def shifted_models(run: Resolved) -> Iterator[dict[str, Any]]:
    for model in models(run):
        yield from (model | {"shift": shift} for shift in Study(run, model["experiment"]).config.shifts)
