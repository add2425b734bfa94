"""The test of one claim: from an effect for each seed to its row of the table `claims`."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
import pandas as pd

from deqlab.analysis.intervals import LEVEL, MIN_SEEDS, SEEDS_TO_ESTABLISH, Interval, Variance
from deqlab.io.tables import Row, Table

CLAIMS_TABLE = Table(
    "claims",
    "claim:text experiment:text variant:text dataset:text architecture:text effect ci_low ci_high n_seeds:int "
    "verdict:text reason:text holds_above holds_below target_half_width seeds_needed:int in_paper:bool "
    "baseline:text primary:bool p_value p_adjusted interim:bool covers:text seed_ci_low seed_ci_high n_failed:int "
    "established:bool withheld:text reason_data:text seeds_to_establish:int examples_factor:int family_size:int",
)
REPLICATION = Table(
    "replication",
    "paper:text item:text paper_says:text we_find:text verdict:text scale:text figure:text answer:text topic:text "
    "limits:texts cannot_show:text",
)
# The values of the column `covers`.
SEEDS, SEEDS_AND_EXAMPLES = "seeds", "seeds and examples"


@dataclass(init=False)
class Reason:
    """Why a claim got its verdict: a `code` for programs, and a `template` that the `values` make a sentence."""

    code: str
    template: str
    values: dict[str, Any]

    def __init__(self, code: str, template: str, /, **values: Any) -> None:
        self.code, self.template = code, template
        self.values = {key: value.item() if isinstance(value, np.generic) else value for key, value in values.items()}

    def sentence(self, label: Callable[[str], str] = str) -> str:
        """`label` gives what to call the variants that the values `variant` and `baseline` name."""
        labels = {key: label(self.values[key]) for key in ("variant", "baseline") if key in self.values}
        return self.template.format_map(self.values | labels)


TOO_CLOSE = Reason("too_close", "too close to call")


@dataclass(frozen=True, kw_only=True)
class Claim:
    """What a hypothesis and a built-in claim share: it holds if its effect lies between `above` and `below`.

    `half_width` is the precision for which the table gives a seed count; with None, it is the effect's distance from
    the nearest bound. A `percent` effect is a share, shown times 100.
    """

    name: str
    above: float = -math.inf
    below: float = math.inf
    half_width: float | None = 0.01
    percent: bool = False


@dataclass(frozen=True)
class Evidence:
    """What one row of the table rests on.

    Attributes:
        effects: One for each seed.
        variant, baseline, further_variants: The models behind the effects.
        obstacle: Why the run could not have refuted the claim, if it could not.
        notes: What else a reader of the verdict should know.
        step: The smallest amount by which an effect can move.
        n_failed: The seeds that have no effect, since a model diverged or its score is not finite.
        terms: If the effect is a weighted sum of mean scores, their rows of `metrics`, `shifts` or `budgets`, with a
            column `weight`, for the seeds that have a result.
        sampling_variances: The test-set sampling variance of the mean effect, which follows from the terms.
        measure: The settings that say which scores are compared.
    """

    effects: Iterable[float]
    variant: str | None = None
    baseline: str | None = None
    obstacle: Reason | None = None
    notes: Sequence[Reason] = ()
    further_variants: Sequence[str] = ()
    step: float = 0
    n_failed: int = 0
    terms: pd.DataFrame | None = None
    sampling_variances: Sequence[Variance] | None = None
    measure: Mapping[str, Any] = field(default_factory=dict)

    @property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [self.variant, self.baseline, *self.further_variants])))

    def effects_by_seed(self) -> dict[int, float]:
        """Return the finite effects of a comparison, whose `effects` are a series with the seeds as its index."""
        effects = pd.Series(self.effects, dtype=float)
        return effects[np.isfinite(effects)].to_dict()


@dataclass(frozen=True)
class ClaimTest:
    """A claim with its evidence in one experiment, where the `seeds` have run so far of the `planned_seeds`.

    A `primary` test is recorded with the digests of its `models`. With a `leak`, it cannot be established.
    """

    claim: Claim
    evidence: Evidence
    experiment: str
    seeds: Sequence[int]
    planned_seeds: Sequence[int]
    dataset: str | None = None
    architecture: str | None = None
    in_paper: bool = False
    is_hypothesis: bool = False
    primary: bool = False
    models: Sequence[str] = ()
    leak: Reason | None = None


@dataclass(kw_only=True)
class ClaimResult:
    """A row of the table `claims`. docs/reference/tables.md explains each column."""

    claim: str = ""
    experiment: str
    variant: str | None = None
    baseline: str | None = None
    dataset: str | None = None
    architecture: str | None = None
    verdict: str
    reasons: list[Reason] = field(default_factory=list)
    effect: float = math.nan
    ci_low: float = math.nan
    ci_high: float = math.nan
    covers: str = SEEDS
    seed_ci_low: float = math.nan
    seed_ci_high: float = math.nan
    n_seeds: int
    n_failed: int = 0
    holds_above: float = -math.inf
    holds_below: float = math.inf
    target_half_width: float = math.nan
    seeds_needed: int | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    in_paper: bool = False
    primary: bool = False
    interim: bool = False
    established: bool = False
    withheld: str | None = None
    seeds_to_establish: int | None = None
    examples_factor: int | None = None
    family_size: int | None = None

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        """Read a row of `claims` or `contrasts`."""
        reasons = [Reason(each["code"], each["template"], **each["values"]) for each in json.loads(row["reason_data"])]
        names = (column.name for column in fields(cls))
        return cls(reasons=reasons, **{name: row[name] for name in names if pd.notna(row.get(name))})

    def row(self) -> Row:
        data = json.dumps([vars(reason) for reason in self.reasons], ensure_ascii=False)
        return CLAIMS_TABLE.pick(vars(self)) | {"reason": self.reason(), "reason_data": data}

    def reason(self, label: Callable[[str], str] = str) -> str:
        return "; ".join(reason.sentence(label) for reason in self.reasons)

    @property
    def is_decided(self) -> bool:
        return self.verdict in ("supported", "contradicted")

    def withhold(self, cause: Reason) -> None:
        """Keep a primary test from being established, whatever its p-value."""
        self.withheld = cause.sentence()
        if cause not in self.reasons:
            self.reasons.append(Reason(cause.code, f"it can establish nothing, as {cause.template}", **cause.values))


def judge(test: ClaimTest) -> ClaimResult:
    """Return a test's interval, verdict and p-value, before any correction for multiple tests."""
    claim, evidence = test.claim, test.evidence
    effects, obstacle = list(evidence.effects), evidence.obstacle
    over_seeds = interval = Interval.of(effects, evidence.step)
    if evidence.sampling_variances is not None:
        interval = Interval.allowing_for_outliers(effects, evidence.step, evidence.sampling_variances)
    if interval.count == 0:
        obstacle = obstacle or Reason("no_result", "no seed has a result: its runs diverged or are missing")
    half_width = claim.half_width or interval.distance(claim.above, claim.below)
    needed = interval.seeds_for(half_width) if half_width > 0 else None
    verdict, p_value = interval.verdict(claim.above, claim.below), interval.p_value(claim.above, claim.below)
    reasons = []
    if obstacle:
        verdict, p_value, reasons = "untestable", None, [obstacle]
    elif verdict == "inconclusive":
        too_few = Reason("too_few_seeds", "fewer than {needed} seeds", needed=MIN_SEEDS)
        reasons.append(too_few if interval.count < MIN_SEEDS else TOO_CLOSE)
    elif evidence.n_failed:
        p_value = _p_value_with_failures(claim, interval, effects, evidence)
        if p_value >= LEVEL:
            verdict = "inconclusive"
            reasons.append(Reason("survivors_only", "it holds only if the seeds that failed are left out"))
    if 0 < interval.count < len(test.seeds):
        reasons.append(_seeds_without_result(interval.count, len(test.seeds)))
    return ClaimResult(
        claim=claim.name,
        experiment=test.experiment,
        variant=evidence.variant,
        baseline=evidence.baseline,
        dataset=test.dataset,
        architecture=test.architecture,
        verdict=verdict,
        reasons=[*reasons, *evidence.notes, *filter(None, [test.leak])],
        effect=interval.mean,
        ci_low=interval.low,
        ci_high=interval.high,
        covers=SEEDS if evidence.sampling_variances is None else SEEDS_AND_EXAMPLES,
        seed_ci_low=over_seeds.low,
        seed_ci_high=over_seeds.high,
        n_seeds=interval.count,
        n_failed=evidence.n_failed,
        holds_above=claim.above,
        holds_below=claim.below,
        target_half_width=half_width,
        seeds_needed=needed,
        p_value=p_value,
        in_paper=test.in_paper,
        primary=test.primary,
        interim=len(test.seeds) < len(test.planned_seeds),
    )


def lack_of_seeds(test: ClaimTest, result: ClaimResult) -> Reason | None:
    """Return a reason if a test has too few seeds to be established, or lacks the result of one."""
    if result.interim:
        return Reason("interim", "some of its planned seeds have yet to run")
    if len(test.seeds) < SEEDS_TO_ESTABLISH:
        return pilot(len(test.seeds))
    return _seeds_without_result(result.n_seeds, len(test.seeds)) if result.n_seeds < len(test.seeds) else None


def pilot(n_seeds: int) -> Reason:
    return Reason("pilot", "that takes {needed} seeds, and it has {count}", needed=SEEDS_TO_ESTABLISH, count=n_seeds)


def _seeds_without_result(n_results: int, total: int) -> Reason:
    return Reason("missing_seeds", "{count} of {total} seeds have no result", count=total - n_results, total=total)


def _p_value_with_failures(claim: Claim, survivors: Interval, effects: list[float], evidence: Evidence) -> float:
    """Return the p-value if each failed seed speaks as strongly against the verdict as the others do for it."""
    if evidence.n_failed >= survivors.count:
        return 1.0
    bounds = claim.above, claim.below
    mirrored = 2 * survivors.nearer_bound(*bounds) - survivors.mean
    every = Interval.of([*effects, *[mirrored] * evidence.n_failed], evidence.step, survivors.examples)
    return max(interval.p_value(*bounds) or 0.0 for interval in (survivors, every))
