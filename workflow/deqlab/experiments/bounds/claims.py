"""Verdicts on the second paper's claims."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from deqlab.analysis.claims import Claim, judge, slopes_by_seed
from deqlab.io.tables import Row

_MIN_SUBSAMPLES = 200
# Beyond this share of the held-out set, that set's own sampling error flattens the slope.
_MAX_SHARE_OF_HELD_OUT = 0.1
_BOUNDS = ("bounds",)

# fmt: off
CLAIMS = {claim.name: claim for claim in (
    Claim("bound_holds", "The bound is above the generalization gap.",
          "certified, corrected bound − measured gap, at its smallest", "gaps", _BOUNDS, 0.1, above=0),
    Claim("gap_decays_as_root_n", "The gap decays as 1/√N.",
          "slope of log RMS gap against log N", "gaps", _BOUNDS, 0.075, above=-0.65, below=-0.35),
    Claim("trained_gap_larger", "Trained networks have a larger gap than random ones.",
          "trained − random gap, mean over N", "gaps", _BOUNDS, 0.01, above=0),
)}
# fmt: on


def summarise(
    plan: Mapping[str, Sequence[Any]] | None, tables: Mapping[str, pa.Table], *_: object
) -> tuple[dict[str, pa.Table], list[Row]]:
    return {}, list(bound_claims(plan, tables["bounds"].to_pandas(), tables["gaps"].to_pandas())) if plan else []


def guarantees(bounds: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that are proven for the networks as built: certified, corrected, at the true p."""
    return bounds[(bounds.constants == "certified") & (bounds.form == "corrected") & bounds.actual_params]


def bound_claims(plan: Mapping[str, Sequence[Any]], bounds: pd.DataFrame, gaps: pd.DataFrame) -> Iterator[Row]:
    """`plan` lists the `datasets`, `architectures`, `seeds` and `n_samples` to run, and which data are `mnist`."""
    seeds = plan["seeds"]
    for dataset, architecture in itertools.product(plan["datasets"], plan["architectures"]):
        labels: Row = {"experiment": "bounds", "dataset": dataset, "architecture": architecture}
        # The paper measures gaps on MNIST only.
        labels["in_paper"] = dataset in plan["mnist"]
        if not plan["n_samples"]:
            yield judge(CLAIMS["bound_holds"], labels, [], seeds, "this run measures no gaps")
            continue
        own_bounds, own_gaps = (
            table[(table.dataset == dataset) & (table.architecture == architecture)] for table in (bounds, gaps)
        )
        yield _bound_holds(labels, own_gaps.merge(guarantees(own_bounds), on="n_samples"), seeds)
        random, trained = (own_gaps[own_gaps.weights == weights] for weights in ("random", "trained"))
        yield _decay(labels | {"variant": "random"}, random, seeds, _MIN_SUBSAMPLES)
        yield _decay(labels | {"variant": "trained"}, trained, seeds, 1)
        paired = trained.merge(random, on=["seed", "n_samples"], suffixes=("", "_random"))
        effects = [(part.gap - part.gap_random).mean(skipna=False) for _, part in paired.groupby("seed")]
        yield judge(CLAIMS["trained_gap_larger"], labels, effects, seeds)


def _bound_holds(labels: Row, rows: pd.DataFrame, seeds: Sequence[int]) -> Row:
    ratios, obstacle = rows.bound / rows.c_loss, None
    if ratios.min() > 1:
        best = rows.n_samples[ratios.idxmin()]
        obstacle = f"vacuous: at best {ratios.min():,.1f} times the largest possible loss, at N = {best:,}"
    return judge(CLAIMS["bound_holds"], labels, (rows.bound - rows.gap).groupby(rows.seed).min(), seeds, obstacle)


def _decay(labels: Row, measured: pd.DataFrame, seeds: Sequence[int], subsamples: int) -> Row:
    is_small = measured.n_samples <= _MAX_SHARE_OF_HELD_OUT * measured.n_held_out
    usable = measured[is_small & (measured.n_subsamples >= subsamples)]
    needs = "two sample sizes of at most a tenth of the held-out set"
    needs += f", with {subsamples} subsamples each" * (subsamples > 1)
    obstacle = f"the slope needs {needs}" if len(measured) and usable.n_samples.nunique() < 2 else None
    log_gaps = np.log(usable.rms_gap.where(usable.rms_gap > 0))
    return judge(
        CLAIMS["gap_decays_as_root_n"],
        labels,
        slopes_by_seed(usable.seed, np.log(usable.n_samples), log_gaps),
        seeds,
        obstacle,
    )
