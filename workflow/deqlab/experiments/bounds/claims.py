"""The second paper's claims, each with its evidence and caveats."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from deqlab.analysis.claims import Evidence, judge, slopes_by_seed
from deqlab.bounds.confidence import hold_out_upper
from deqlab.experiments.bounds.tables import RECONSTRUCTIONS
from deqlab.experiments.claims import BuiltIn, Gathered, Summary
from deqlab.io.tables import Row
from deqlab.reporting.captions import number
from deqlab.reporting.results import Results, select

_MIN_SUBSAMPLES = 200
# Beyond this share of the held-out set, that set's own sampling error flattens the slope.
_MAX_SHARE_OF_HELD_OUT = 0.1


class Measured(NamedTuple):
    """The rows of one data set and architecture. `has_gaps` says whether the run measures any on stored samples.

    `risks` are those of the streamed samples, or None if the run has none.
    """

    bounds: pd.DataFrame
    gaps: pd.DataFrame
    has_gaps: bool
    risks: pd.DataFrame | None = None


def guarantees(bounds: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that are proven for the networks as built: certified, corrected, at the true p."""
    return bounds[(bounds.constants == "certified") & (bounds.form == "corrected") & bounds.actual_params]


def trained_gaps(results: Results) -> pd.DataFrame:
    """Return each seed's gap after training, on stored and on streamed samples."""
    columns = ["dataset", "architecture", "n_samples", "gap"]
    stored, streamed = results.table("gaps", weights="trained"), results.table("risks")
    return pd.concat([stored[columns], streamed[columns]]) if len(streamed) else stored[columns]


def _bound_holds(measured: Measured) -> Iterator[Evidence]:
    rows = measured.gaps.merge(guarantees(measured.bounds), on="n_samples")
    if measured.risks is not None:
        # Both losses in the gap are the solver's, and each may be off by its error.
        streamed = measured.risks.assign(gap=measured.risks.gap + 2 * measured.risks.solver_error)
        rows = pd.concat([rows, streamed]) if len(rows) else streamed
        rows = rows.reset_index(drop=True)
    ratios, obstacle = rows.bound / rows.c_loss, None
    if not measured.has_gaps and measured.risks is None:
        obstacle = "this run measures no gaps"
    elif guarantees(measured.bounds).empty:
        obstacle = "no certified bound: the task or the cell states no constants of its own"
    elif ratios.min() > 1 and not (rows.gap > rows.bound).any():
        best = rows.n_samples[ratios.idxmin()]
        obstacle = f"vacuous: at best {number(ratios.min())} times the largest possible loss, at N = {best:,}"
    yield Evidence((rows.bound - rows.gap).groupby(rows.seed).min(), obstacle=obstacle)


def _vacuous_bound(results: Results, _: pd.DataFrame) -> Iterator[str]:
    keys = ["dataset", "architecture", "n_samples"]
    paired = results.table("gaps").merge(guarantees(results.table("bounds")), on=keys)
    if len(paired) and not (paired.gap > paired.bound).any() and (ratio := (paired.bound / paired.c_loss).min()) > 1:
        yield (
            f"Up to N = {paired.n_samples.max():,} the bound is at least {number(ratio)} times the largest possible "
            "loss, so no gap could exceed it."
        )


_BOUND_HOLDS = BuiltIn(
    name="bound_holds",
    statement="The bound is above the generalization gap.",
    effect="our certified bound − measured gap, at its smallest",
    evidence=_bound_holds,
    caveats=[_vacuous_bound],
    above=0,
    unit="in loss",
    half_width=0.1,
    figure="gaps",
    made_for=("bounds",),
)


def _decay(measured: Measured) -> Iterator[Evidence]:
    if not measured.has_gaps:
        return
    for weights, subsamples in (("random", _MIN_SUBSAMPLES), ("trained", 1)):
        rows = select(measured.gaps, weights=weights)
        is_small = rows.n_samples <= _MAX_SHARE_OF_HELD_OUT * rows.n_held_out
        usable, obstacle = rows[is_small & (rows.n_subsamples >= subsamples)], None
        if len(rows) and usable.n_samples.nunique() < 2:
            obstacle = "the slope needs two sample sizes of at most a tenth of the held-out set"
            if subsamples > 1:
                obstacle += f", with {subsamples} subsamples each"
        log_gaps = np.log(usable.rms_gap.where(usable.rms_gap > 0))
        yield Evidence(slopes_by_seed(usable.seed, np.log(usable.n_samples), log_gaps), weights, obstacle=obstacle)


def _decay_caveats(_: Results, rows: pd.DataFrame) -> Iterator[str]:
    if len(select(rows, variant="random", verdict="supported")):
        yield "For weights that never saw the sample, 1/√N is the standard error of a mean."
    contradicted = select(rows, verdict="contradicted")
    if faster := (contradicted.effect < _GAP_DECAYS.above).sum():
        yield (
            f"In {faster} of the {len(contradicted)} contradicted cases the gap falls faster, "
            "which an upper bound allows."
        )


_GAP_DECAYS: BuiltIn[Measured] = BuiltIn(
    name="gap_decays_as_root_n",
    statement="The gap decays as 1/√N.",
    effect="slope of the log of the root-mean-square gap against log N",
    evidence=_decay,
    caveats=[_decay_caveats],
    above=-0.65,
    below=-0.35,
    unit="as a power of N",
    half_width=0.075,
    figure="gaps",
    made_for=("bounds",),
)


def _excess_gap(measured: Measured) -> Iterator[Evidence]:
    if measured.has_gaps:
        random, trained = (select(measured.gaps, weights=weights) for weights in ("random", "trained"))
        paired = trained.merge(random, on=["seed", "n_samples"], suffixes=("", "_random"))
        yield Evidence([(own.gap - own.gap_random).mean(skipna=False) for _, own in paired.groupby("seed")])


_TRAINED_GAP_LARGER = BuiltIn(
    name="trained_gap_larger",
    statement="Trained networks have a larger gap than random ones.",
    effect="trained − random gap, mean over N",
    evidence=_excess_gap,
    unit="in loss",
    above=0,
    figure="gaps",
    made_for=("bounds",),
)

CLAIMS = {claim.name: claim for claim in (_BOUND_HOLDS, _GAP_DECAYS, _TRAINED_GAP_LARGER)}


def summarise(plans: Sequence[Mapping[str, Sequence[Any]]], gathered: Gathered) -> Summary:
    if not plans:
        return Summary({}, [])
    bounds, gaps, risks = (gathered.table(name).to_pandas() for name in ("bounds", "gaps", "risks"))
    reconstructions = with_hold_out_bounds(gathered.table("reconstructions"), gathered.table("ct_controls"))
    claims = [row for plan in plans for row in bound_claims(plan, bounds, gaps, risks if plan["streamed"] else None)]
    return Summary({"reconstructions": reconstructions}, claims)


def with_hold_out_bounds(reconstructions: pa.Table, controls: pa.Table) -> pa.Table:
    """Bound each method's risk with its output clipped to [0, 1], which can only lower the loss that was measured.

    The controls have such a bound only where the loss and the images allow it.
    """
    held_out = {row["dataset"]: row for row in controls.to_pylist() if row["hold_out_bound"] is not None}

    def bound(row: Row) -> float | None:
        if (own := held_out.get(row["dataset"])) is None or not math.isfinite(row["loss"]):
            return None
        return hold_out_upper(row["loss"], own["n_held_out"], own["delta"])

    return RECONSTRUCTIONS.of(row | {"hold_out_bound": bound(row)} for row in reconstructions.to_pylist())


def bound_claims(
    plan: Mapping[str, Sequence[Any]], bounds: pd.DataFrame, gaps: pd.DataFrame, risks: pd.DataFrame | None = None
) -> Iterator[Row]:
    """`plan` lists the `datasets`, `architectures`, `seeds` and `n_samples` to run, and which data are `mnist`."""
    for dataset, architecture in itertools.product(plan["datasets"], plan["architectures"]):
        pair = {"dataset": dataset, "architecture": architecture}
        streamed = None if risks is None else select(risks, **pair)
        measured = Measured(select(bounds, **pair), select(gaps, **pair), bool(plan["n_samples"]), streamed)
        # The paper measures gaps on MNIST only.
        labels = pair | {"experiment": "bounds", "in_paper": dataset in plan["mnist"]}
        n_diverged = measured.gaps[measured.gaps.gap.isna()].seed.nunique()
        for claim in CLAIMS.values():
            for evidence in claim.evidence(measured):
                # A network that diverged has no gap, and may leave its seed without an effect.
                effects = list(evidence.effects)
                n_failed = min(n_diverged, sum(map(math.isnan, effects)))
                yield judge(claim, labels, replace(evidence, effects=effects, n_failed=n_failed), plan["seeds"])
