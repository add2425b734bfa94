"""What a reader should know before quoting a verdict. A caveat appears only where the tables call for it."""

import math
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import pandas as pd

from deqlab.analysis.claims import slopes_by_seed
from deqlab.analysis.intervals import Interval
from deqlab.reporting.captions import estimate, labels_of, number, percentage
from deqlab.reporting.results import Results, select

_RARE = 0.01
_MOST = 0.5
_NOTABLE_FALL = 0.05
_CEILING = 0.99


class _Remark(NamedTuple):
    point: str
    figures: str


def caveats(results: Results, claim: str) -> list[str]:
    points: dict[str, list[str]] = {}
    tested = set(results.table("claims", claim=claim).experiment)
    experiments = [experiment for experiment in results.experiments() if experiment.experiment in tested]
    checks = [*_OF_AN_EXPERIMENT.get(claim, []), partial(_missing_seeds, claim)]
    for check, experiment in product(checks, experiments):
        if remark := check(results, experiment):
            points.setdefault(remark.point, []).append(f"{experiment.title}: {remark.figures}")
    return [f"{point} ({'; '.join(figures)})." for point, figures in points.items()]


def _label(experiment: Any, variant: str) -> str:
    return labels_of(experiment).get(variant, variant)


def _missing_seeds(claim: str, results: Results, experiment: Any) -> _Remark | None:
    short = [
        f"{_label(experiment, row.variant)} {row.n_seeds} of {len(experiment.seeds)}"
        for row in results.table("claims", claim=claim, experiment=experiment.experiment).itertuples()
        if 0 < row.n_seeds < len(experiment.seeds)
    ]
    return _Remark("Only some seeds have a result", ", ".join(short)) if short else None


def _unconverged(results: Results, experiment: Any) -> _Remark | None:
    labels = {"experiment": experiment.experiment, "probe": "native", "in_distribution": False}
    shares = results.table("metrics", metric="converged", **labels).groupby("variant").value.mean()
    few = ", ".join(f"{_label(experiment, variant)} {share:.0%}" for variant, share in shares.items() if share < _MOST)
    return _Remark("Few shifted solves converge within the cap", few) if few else None


def _not_only_under_shift(claim: str, results: Results, experiment: Any) -> _Remark | None:
    labels = {"experiment": experiment.experiment, "probe": "native", "in_distribution": True}
    familiar = results.table("metrics", metric="accuracy", **labels).groupby("variant").value.mean()
    supported = results.table("claims", claim=claim, experiment=experiment.experiment, verdict="supported")
    differences = familiar - familiar.get("fixed", math.nan)
    similar = ", ".join(
        f"{_label(experiment, row.variant)} {number(100 * difference, 2)} points"
        for row in supported.itertuples()
        if (difference := differences.get(row.variant, math.nan)) / row.effect > _MOST
    )
    return _Remark("The difference is already there in distribution", similar) if similar else None


def _no_room(accuracies: pd.DataFrame) -> _Remark | None:
    shifted = select(accuracies, variant="fixed", metric="accuracy", in_distribution=False).value.mean()
    if shifted > _CEILING:
        return _Remark("Fixed depth is almost always right, which leaves no room for a gain", f"{shifted:.1%}")
    return None


def _no_room_at_own_depth(results: Results, experiment: Any) -> _Remark | None:
    return _no_room(results.table("metrics", experiment=experiment.experiment, probe="native"))


def _no_room_at_equal_budget(results: Results, experiment: Any) -> _Remark | None:
    rows = results.table("budgets", experiment=experiment.experiment, probe="picard")
    return _no_room(select(rows, budget=rows.budget.max()))


def _shared_training(results: Results, experiment: Any) -> _Remark | None:
    steps = results.table("curves", experiment=experiment.experiment).groupby("phase").step.max()
    if {"pretrain", "train"} <= set(steps.index) and steps["pretrain"] > steps["train"]:
        return _Remark(
            "Most updates are pretraining that the variants share", f"{steps['pretrain']:,} of {steps.sum():,}"
        )
    return None


def _iteration_count(results: Results, experiment: Any) -> _Remark | None:
    metrics = results.table("metrics", experiment=experiment.experiment)
    converged = select(metrics, probe="native", metric="converged").groupby(["variant", "level"]).value.mean()
    if converged.min() < _MOST:
        changes = ", ".join(
            f"{_label(experiment, variant)} {shares.iloc[0]:.0%} to {shares.iloc[-1]:.0%}"
            for variant, shares in converged.groupby("variant")
        )
        return _Remark("Where the cap hides the count, see how many solves converge from first level to last", changes)
    relative = select(metrics, probe="relative_stop", metric="iterations")
    slope = Interval.of(slopes_by_seed(relative.seed, relative.level, relative.value))
    if slope.count < 2:
        return None
    return _Remark(
        "An absolute tolerance tightens as states grow, so compare the slope with a relative one",
        estimate(slope.mean, slope.low, slope.high),
    )


def _rare_deviations(rows: pd.DataFrame) -> _Remark | None:
    if rows.empty or (share := rows.share_deviating.mean()) >= _RARE:
        return None
    return _Remark("Few states deviate at all, so the effect rests on few examples", percentage(share))


def _rare_in_distribution(results: Results, experiment: Any) -> _Remark | None:
    return _rare_deviations(results.table("gram", experiment=experiment.experiment, in_distribution=True))


def _rare_under_shift(results: Results, experiment: Any) -> _Remark | None:
    return _rare_deviations(results.table("gram", experiment=experiment.experiment, level=experiment.claim_level))


def _early_peak(results: Results, experiment: Any) -> _Remark | None:
    peaks = []
    for row in results.table("claims", claim="deviation_falls_in_distribution", verdict="contradicted").itertuples():
        if row.experiment == experiment.experiment:
            rows = results.table("gram", experiment=row.experiment, variant=row.variant, in_distribution=True)
            curve = rows.groupby("step").log_deviation.mean()
            if (fall := 1 - curve.iloc[-1] / curve.max()) > _NOTABLE_FALL:
                peaks.append(f"{_label(experiment, row.variant)} by {fall:.0%} after step {curve.idxmax()}")
    return _Remark("The test starts at step 1; from its peak the mean does fall", ", ".join(peaks)) if peaks else None


_OF_AN_EXPERIMENT: dict[str, list[Callable[[Results, Any], _Remark | None]]] = {
    "deq_better_ood": [
        _unconverged,
        _shared_training,
        _no_room_at_own_depth,
        partial(_not_only_under_shift, "deq_better_ood"),
    ],
    "deq_better_at_equal_budget": [_shared_training, _no_room_at_equal_budget],
    "stochastic_worse": [partial(_not_only_under_shift, "stochastic_worse")],
    "iterations_grow": [_iteration_count],
    "deviation_falls_in_distribution": [_rare_in_distribution, _early_peak],
    "deq_deviation_falls": [_rare_under_shift],
    "fixed_deviation_rises": [_rare_under_shift],
}
