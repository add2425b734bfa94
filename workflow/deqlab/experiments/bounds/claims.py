"""The second paper's claims, each with its evidence and caveats."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from deqlab.analysis.claims import ClaimTest, Evidence, Reason
from deqlab.analysis.intervals import slopes_by_seed
from deqlab.bounds.confidence import hold_out_upper
from deqlab.experiments.bounds.plan import BoundsPlan
from deqlab.experiments.bounds.tables import CONSTANTS, RECONSTRUCTIONS
from deqlab.experiments.claims import BuiltIn, Gathered, Summary
from deqlab.io.tables import Row
from deqlab.reporting.captions import dataset_text, listing, number
from deqlab.reporting.results import Results, guarantees, select

_MIN_SUBSAMPLES = 200
# Beyond this share of the held-out set, that set's own sampling error flattens the slope.
_MAX_SHARE_OF_HELD_OUT = 0.1


class NetworkRows(NamedTuple):
    """The rows of one data set and architecture. `has_gaps` says whether the run measures any on stored samples.

    `risks` are those of the streamed samples, or None if the run has none.
    """

    bounds: pd.DataFrame
    gaps: pd.DataFrame
    has_gaps: bool
    risks: pd.DataFrame | None


def _bound_holds(network: NetworkRows) -> Iterator[Evidence]:
    rows = network.gaps.merge(guarantees(network.bounds), on="n_samples")
    if network.risks is not None:
        # Both losses in the gap are the solver's, and each may be off by its error.
        streamed = network.risks.assign(gap=network.risks.gap + 2 * network.risks.solver_error)
        rows = pd.concat([rows, streamed]) if len(rows) else streamed
        rows = rows.reset_index(drop=True)
    ratios, obstacle = rows.bound / rows.c_loss, None
    if not network.has_gaps and network.risks is None:
        obstacle = Reason("no_gaps", "this run measures no gaps")
    elif guarantees(network.bounds).empty:
        obstacle = Reason("uncertified", "no certified bound: the task or the cell states no constants of its own")
    elif ratios.min() > 1 and not (rows.gap > rows.bound).any():
        template = "vacuous: at best {ratio} times the largest possible loss, at N = {n_samples:,}"
        obstacle = Reason("vacuous", template, ratio=number(ratios.min()), n_samples=rows.n_samples[ratios.idxmin()])
    yield Evidence((rows.bound - rows.gap).groupby(rows.seed).min(), obstacle=obstacle)


def _vacuous_bound(results: Results, _: pd.DataFrame) -> Iterator[str]:
    keys = ["dataset", "architecture", "n_samples"]
    paired = results.table("gaps").merge(guarantees(results.table("bounds")), on=keys)
    ratio = (paired.bound / paired.c_loss).min()
    if ratio > 1 and not (paired.gap > paired.bound).any():
        yield (
            f"On {listing(map(dataset_text, paired.dataset.unique()))}, up to N = {paired.n_samples.max():,}, the "
            f"bound is at least {number(ratio)} times the largest possible loss, so no gap could exceed it."
        )


_BOUND_HOLDS = BuiltIn(
    name="bound_holds",
    statement="The bound is above the generalization gap.",
    effect="our certified bound − measured gap, at its smallest",
    evidence=_bound_holds,
    caveats=[_vacuous_bound],
    above=0,
    unit="in {loss}",
    half_width=0.1,
    figure="bound",
)


def _decay(network: NetworkRows) -> Iterator[Evidence]:
    if not network.has_gaps:
        return
    for weights, subsamples in (("random", _MIN_SUBSAMPLES), ("trained", 1)):
        rows = select(network.gaps, weights=weights)
        is_small = rows.n_samples <= _MAX_SHARE_OF_HELD_OUT * rows.n_held_out
        usable, obstacle = rows[is_small & (rows.n_subsamples >= subsamples)], None
        if len(rows) and usable.n_samples.nunique() < 2:
            template = "the slope needs two sample sizes of at most a tenth of the held-out set"
            template += ", with {subsamples} subsamples each" if subsamples > 1 else ""
            obstacle = Reason("too_few_sizes", template, subsamples=subsamples)
        log_gaps = np.log(usable.rms_gap.where(usable.rms_gap > 0))
        yield Evidence(slopes_by_seed(usable.seed, np.log(usable.n_samples), log_gaps), weights, obstacle=obstacle)


def _decay_caveats(_: Results, rows: pd.DataFrame) -> Iterator[str]:
    if len(select(rows, variant="random", verdict="supported")):
        yield "For weights that never saw the sample, 1/√N is the standard error of a mean."
    contradicted = select(rows, verdict="contradicted")
    faster = (contradicted.effect < _GAP_DECAYS.above).sum()
    if faster:
        yield (
            f"In {faster} of the {len(contradicted)} contradicted cases the gap falls faster, "
            "which an upper bound allows."
        )


_GAP_DECAYS: BuiltIn[NetworkRows] = BuiltIn(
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
)


def _excess_gap(network: NetworkRows) -> Iterator[Evidence]:
    if network.has_gaps:
        random, trained = (select(network.gaps, weights=weights) for weights in ("random", "trained"))
        paired = trained.merge(random, on=["seed", "n_samples"], suffixes=("", "_random"))
        yield Evidence([(rows.gap - rows.gap_random).mean(skipna=False) for _, rows in paired.groupby("seed")])


_TRAINED_GAP_LARGER = BuiltIn(
    name="trained_gap_larger",
    statement="Trained networks have a larger gap than random ones.",
    effect="trained − random gap, mean over N",
    evidence=_excess_gap,
    unit="in {loss}",
    above=0,
    figure="gaps",
)


def _looseness(network: NetworkRows) -> Iterator[Evidence]:
    if network.has_gaps:
        theirs = select(network.bounds, constants="estimated", form="published", actual_params=True)
        seeds = network.gaps.merge(theirs, on="n_samples").groupby("seed")
        yield Evidence([-np.log10((rows.gap / rows.bound).max(skipna=False)) for _, rows in seeds])


_BOUND_IS_LOOSE = BuiltIn(
    name="bound_is_loose",
    statement="The published bound, as we read it, is over ten times the gap.",
    effect="log₁₀ of that bound ÷ the measured gap, at its smallest",
    evidence=_looseness,
    unit="in powers of ten",
    above=1,
    half_width=0.1,
    figure="gaps",
)

CLAIMS = {claim.name: claim for claim in (_BOUND_HOLDS, _GAP_DECAYS, _TRAINED_GAP_LARGER, _BOUND_IS_LOOSE)}


def summarise(plans: Sequence[BoundsPlan], gathered: Gathered) -> Summary:
    if not plans:
        return Summary({}, [])
    reconstructions = with_hold_out_bounds(gathered.table("reconstructions"), gathered.table("ct_controls"))
    described = {name: dataset.model_dump() for plan in plans for name, dataset in plan.datasets.items()}
    constants = CONSTANTS.of(row | described[row["dataset"]] for row in gathered.table("constants").to_pylist())
    tests = [test for plan in plans if plan.planned_seeds for test in _tests(plan, gathered)]
    return Summary({"reconstructions": reconstructions, "constants": constants}, tests)


def with_hold_out_bounds(reconstructions: pa.Table, controls: pa.Table) -> pa.Table:
    """Bound each method's risk with its output clipped to [0, 1], which can only lower the loss that was measured.

    The controls have such a bound only where the loss and the images allow it.
    """
    held_out = {row["dataset"]: row for row in controls.to_pylist() if row["hold_out_bound"] is not None}

    def bound(row: Row) -> float | None:
        control = held_out.get(row["dataset"])
        if control is None or not math.isfinite(row["loss"]):
            return None
        return hold_out_upper(row["loss"], control["n_held_out"], control["delta"])

    return RECONSTRUCTIONS.of(row | {"hold_out_bound": bound(row)} for row in reconstructions.to_pylist())


def _tests(plan: BoundsPlan, gathered: Gathered) -> Iterator[ClaimTest]:
    for dataset, architecture in itertools.product(plan.datasets, plan.architectures):
        bounds, gaps, risks = (
            select(gathered.table(name).to_pandas(), dataset=dataset, architecture=architecture)
            for name in ("bounds", "gaps", "risks")
        )
        network = NetworkRows(bounds, gaps, plan.has_gaps, risks if plan.is_streamed else None)
        # The paper measures gaps on MNIST only.
        in_paper = plan.datasets[dataset].in_paper and plan.datasets[dataset].paper_data == "mnist"
        n_diverged = gaps[gaps.gap.isna()].seed.nunique()
        for claim in CLAIMS.values():
            for evidence in claim.evidence(network):
                # A network that diverged has no gap, and may leave its seed without an effect.
                effects = list(evidence.effects)
                evidence = replace(evidence, effects=effects, n_failed=min(n_diverged, sum(map(math.isnan, effects))))
                yield ClaimTest(
                    claim, evidence, "bounds", plan.seeds, plan.planned_seeds, dataset, architecture, in_paper
                )
