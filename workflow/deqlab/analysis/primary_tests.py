"""Judging all of a run's claims, and the record of its primary tests.

Each primary test is recorded, so that it cannot be repeated until it is significant. The record is a file in the
run's folder and in its publication. No job owns it, so no rerun deletes it.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, Field, PrivateAttr

from deqlab.analysis.claims import SEEDS, ClaimResult, ClaimTest, Reason, judge, lack_of_seeds
from deqlab.analysis.intervals import LEVEL, MIN_SEEDS, SEEDS_TO_ESTABLISH, holm
from deqlab.core.errors import InputError
from deqlab.io.files import write_text
from deqlab.migrations import primary_tests as migration

RECORD = "looks.json"
adopt = migration.adopt


class RecordedTest(BaseModel):
    """A primary test as one run had it. A built-in claim's `name` ends in its variant.

    `seeds` are those of the `n_planned` that are known. `effects` go by seed, and their mean `effect` is given once
    all have run. It `is_judged` if it got a p-value, and else only shows that the claim had been chosen.
    `models` has the digest of each variant's settings, by which another run knows them under any name.
    """

    experiment: str
    name: str
    definition: dict[str, Any]
    n_planned: int
    seeds: list[int]
    is_judged: bool
    covers_examples: bool = False
    effect: float | None = None
    effects: dict[int, float] = {}
    models: list[str] = []

    @classmethod
    def of(cls, test: ClaimTest, result: ClaimResult, is_partial: bool) -> Self:
        claim, evidence = test.claim, test.evidence
        bounds = {"above": claim.above, "below": claim.below}
        is_final = not (result.interim or is_partial) and math.isfinite(result.effect)
        return cls(
            experiment=test.experiment,
            name=claim.name if test.is_hypothesis else f"{claim.name}/{evidence.variant}",
            definition={
                **evidence.measure,
                # JSON has no infinity.
                **{side: bound if math.isfinite(bound) else None for side, bound in bounds.items()},
                "variant": evidence.variant,
                "baseline": evidence.baseline,
            },
            n_planned=len(test.planned_seeds),
            seeds=list(test.planned_seeds),
            is_judged=result.p_value is not None,
            covers_examples=result.covers != SEEDS,
            effect=result.effect if is_final else None,
            # Other claims may choose their rows by all the seeds so far, so that a seed's effect can still change.
            effects=evidence.effects_by_seed() if evidence.measure else {},
            models=list(test.models),
        )

    @property
    def key(self) -> tuple[str, str]:
        return self.experiment, self.name

    @property
    def is_pilot(self) -> bool:
        """A pilot could not have established anything, so it uses up only its own seeds."""
        return self.n_planned < SEEDS_TO_ESTABLISH

    def redefined_keys(self, earlier: Self) -> list[str]:
        """Return the keys of the earlier definition whose values differ in this one."""
        return [key for key, value in earlier.definition.items() if self.definition.get(key) != value]

    def change_from(self, earlier: Self) -> Reason | None:
        count, keys = earlier.n_planned, ", ".join(self.redefined_keys(earlier))
        if self.n_planned != count or not set(earlier.seeds) <= set(self.seeds):
            if earlier.is_pilot:
                template = "it needs fresh seeds, and shares some with a pilot of {count}"
                return Reason("shares_pilot_seeds", template, count=count)
            return Reason("seeds_changed", "its seeds changed after it was judged with {count} planned", count=count)
        if keys:
            return Reason("definition_changed", "its definition changed after it was judged, in {keys}", keys=keys)
        pairs = [(self.effects[seed], earlier.effects[seed]) for seed in self.effects.keys() & earlier.effects.keys()]
        if self.effect is not None and earlier.effect is not None:
            pairs.append((self.effect, earlier.effect))
        if not all(math.isclose(*pair, rel_tol=1e-6, abs_tol=1e-12) for pair in pairs):
            return Reason("effects_changed", "its models, test data or metric changed after it was judged")
        if earlier.covers_examples and not self.covers_examples:
            return Reason("examples_gone", "it was judged with each example's score, and some of those are gone")
        return None


class ReportedScores(BaseModel):
    """The seeds at which a run has reported a variant's scores: at the test levels, or under a further `shift`.

    `model` is the digest of the variant's settings.
    """

    experiment: str
    variant: str
    shift: str | None
    seeds: list[int]
    model: str = ""

    @property
    def key(self) -> tuple[str, str, str | None]:
        return self.experiment, self.variant, self.shift


class PlannedModels(NamedTuple):
    """An experiment's `models`, as the digest of each variant's settings, and its planned `seeds`."""

    models: Mapping[str, str]
    seeds: Collection[int]


class PrimaryRecord(BaseModel):
    """The primary tests so far, and the scores that anyone who chooses a further one may have seen."""

    format_version: int = 1
    tests: list[RecordedTest] = Field(default=[], alias="looks")
    reported: list[ReportedScores] = Field(default=[], alias="shown")
    _current: set[tuple[str, str]] = PrivateAttr(default_factory=set)

    def admit(self, test: ClaimTest, result: ClaimResult, is_partial: bool = False) -> Reason | None:
        """Record a primary test, or return why the earlier ones keep it from being established."""
        new = RecordedTest.of(test, result, is_partial)
        self._current.add(new.key)
        earlier = [other for other in self.tests if other.key == new.key]
        earlier = [other for other in earlier if not other.is_pilot or set(other.seeds) & set(new.seeds)]
        for other in earlier:
            change = new.change_from(other)
            if other.is_judged and change:
                return change
        if self._was_reported(test) and all(new.redefined_keys(other) for other in earlier):
            return Reason("chosen_afterwards", "it became primary after its models' scores had been reported")
        if new not in earlier:
            self.tests.append(new)
        return None

    def _was_reported(self, test: ClaimTest) -> bool:
        """Say whether the scores of all its variants have been reported at enough of its seeds for a verdict."""
        seeds = set(test.planned_seeds)
        for variant in test.evidence.variants:
            key = test.experiment, variant, test.evidence.measure.get("shift")
            seeds &= {seed for scores in self.reported if scores.key == key for seed in scores.seeds}
        return len(seeds) >= MIN_SEEDS

    def add_reported(self, new: ReportedScores) -> None:
        same = (scores for scores in self.reported if (scores.key, scores.model) == (new.key, new.model))
        if not set(new.seeds) <= {seed for scores in same for seed in scores.seeds}:
            self.reported.append(new)

    def add_same_models(self, other: Self, experiments: Mapping[str, PlannedModels]) -> None:
        """Take over what another record knows of the `experiments`' models, whatever it calls them."""
        for name, (models, seeds) in experiments.items():
            for variant, model in models.items():
                for scores in other.reported:
                    if scores.model == model:
                        self.add_reported(scores.model_copy(update={"experiment": name, "variant": variant}))
            for test in other.tests:
                may_be_renamed = test.experiment == name or test.experiment not in experiments
                has_the_models = test.models and set(test.models) <= set(models.values())
                shares_seeds = len(set(test.seeds) & set(seeds)) >= MIN_SEEDS
                renamed = test.model_copy(update={"experiment": name})
                if may_be_renamed and has_the_models and shares_seeds and renamed not in self.tests:
                    self.tests.append(renamed)

    def n_dropped(self) -> int:
        """Count the claims that were judged as primary and are so no longer. Each still had its chance."""
        return len({test.key for test in self.tests if test.is_judged and not test.is_pilot} - self._current)

    def write(self, folder: Path) -> None:
        write_text(folder / RECORD, self.model_dump_json(by_alias=True) + "\n")


def read_record(folder: Path, sources: Iterable[Path], experiments: Mapping[str, PlannedModels]) -> PrimaryRecord:
    """Return a run's record, with what others know of its `experiments`.

    A source under `reuse` counts whole if it has one of them. The runs beside it count for the very same models.
    """
    record = _read(folder) if (folder / RECORD).exists() else PrimaryRecord()
    for source in sources:
        other = _read(source) if (source / RECORD).exists() else PrimaryRecord(**migration.record_from_tables(source))
        if any(scores.experiment in experiments for scores in other.reported):
            record.tests += [test for test in other.tests if test not in record.tests]
            for scores in other.reported:
                record.add_reported(scores)
    for path in sorted(folder.parent.glob(f"*/{RECORD}")) if experiments else ():
        # A publication may be someone else's, whose study the user repeats.
        if path.with_name("jobs").is_dir():
            record.add_same_models(_read(path.parent), experiments)
    return record


def _read(folder: Path) -> PrimaryRecord:
    try:
        record = PrimaryRecord.model_validate_json((folder / RECORD).read_bytes())
    except ValueError:
        raise InputError(
            f"{folder / RECORD} is damaged. Restore it, or delete it to keep only what the tables beside it tell."
        ) from None
    if record.format_version > PrimaryRecord().format_version:
        raise InputError(f"{folder / RECORD} has format version {record.format_version}: upgrade deqlab to read it")
    return record


def judge_all(tests: Iterable[ClaimTest], record: PrimaryRecord, is_partial: bool = False) -> list[ClaimResult]:
    """Judge every test, record the primary ones, and say which of those are established.

    `is_partial` says that the run did not wait for its unfinished jobs.
    """
    partial = Reason("partial", "the report is partial") if is_partial else None
    results = []
    for test in tests:
        result = judge(test)
        if test.primary:
            cause = record.admit(test, result, is_partial) or test.leak or partial or lack_of_seeds(test, result)
            if cause:
                result.withhold(cause)
        results.append(result)
    _correct([result for result in results if result.primary], record.n_dropped())
    return results


def _correct(family: Sequence[ClaimResult], n_dropped: int) -> None:
    """Apply Holm's correction. A test that is withheld, has no p-value or is no longer primary still counts."""
    final = [(result, result.p_value) for result in family if result.p_value is not None and not result.withheld]
    size = len(family) + n_dropped
    adjusted = holm([p_value for _, p_value in final] + [1.0] * (size - len(final)))
    for (result, p_value), p_adjusted in zip(final, adjusted, strict=False):
        result.p_adjusted, result.established = p_adjusted, p_adjusted < LEVEL
        if p_value < LEVEL <= p_adjusted:
            template = "does not survive the correction for {count} primary claims"
            result.reasons.insert(0, Reason("fails_correction", template, count=size))
