"""The limits that qualify an experiment's verdicts. Each appears only where the tables call for it."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from deqlab.experiments.claims import Caveat
from deqlab.reporting.captions import label_of, level_text, listing, number, percent, span
from deqlab.reporting.results import Results, select

NO_ROOM = "Fixed depth gets {}% right, which leaves no room for a gain."
_CEILING, _FLOOR, _CONVERGED = 0.99, 0.05, 0.9


def limits(results: Results, experiment: Any) -> Iterator[str]:
    """Yield what qualifies all of an experiment's verdicts."""
    name, count = experiment.experiment, len(experiment.variants)
    curves = results.table("curves", experiment=name)
    shared, own = curves.step[curves.variant.isna()].max(), select(curves, phase="train").step.max()
    if count > 1 and shared + own > 0:
        yield f"Shared pretraining makes up {shared:,} of {shared + own:,} updates."
    tuned = set(results.table("search", experiment=name).variant)
    if count > 1 and (untuned := [label_of(experiment, own) for own in experiment.variants if own not in tuned]):
        yield f"No search tuned {listing(untuned) if tuned else 'the baselines, or any model'}."
    shares = converged_shares(results, experiment)
    if len(few := shares[shares < _CONVERGED]):
        whose = (
            f"for {listing(label_of(experiment, variant) for variant in few.index)} " if len(few) < len(shares) else ""
        )
        converging = span(few, lambda share: percent(share, 0))
        yield f"Under shift, {whose}{converging}% of solves converge{_at_the_largest_budget(results, name, few.index)}."
    best = shifted_accuracy(results, experiment).groupby("level").mean().max(axis=1)
    if len(low := best[best < _FLOOR]):
        where = f"{experiment.level_name} {listing(level_text(experiment, level) for level in low.index)}"
        yield f"As trained, every model scores under {_FLOOR:.0%} at {where}, which shrinks their mean differences."


def _at_the_largest_budget(results: Results, experiment: str, variants: pd.Index) -> str:
    rows = results.table("budgets", experiment=experiment, metric="converged", probe="native", in_distribution=False)
    if (rows := select(rows[rows.variant.isin(variants)], budget=rows.budget.max())).empty:
        return ""
    shares = span(rows.groupby("variant").value.mean(), lambda share: percent(share, 0))
    return f" as trained, and {shares}% within {rows.budget.max():,} iterations"


def converged_shares(results: Results, experiment: Any) -> pd.Series:
    labels = {"experiment": experiment.experiment, "probe": "native", "in_distribution": False}
    return results.table("metrics", metric="converged", **labels).groupby("variant").value.mean()


def shifted_accuracy(results: Results, experiment: Any) -> pd.DataFrame:
    """Return a column for each variant, by level and seed."""
    labels = {"experiment": experiment.experiment, "probe": "native", "in_distribution": False}
    rows = results.table("metrics", metric="accuracy", **labels)
    return rows.pivot(index=["level", "seed"], columns="variant", values="value")


def caveat(sentence: str) -> Callable[[Callable[[Results, Any, pd.DataFrame], str | None]], Caveat]:
    """Make one claim's caveat of a function that returns the figures for `sentence`, or nothing if it does not apply.

    That function gets the run's tables, the experiment's row of `experiments`, and its rows of the claim.
    """

    def decorate(figures_of: Callable[[Results, Any, pd.DataFrame], str | None]) -> Caveat:
        def sentences(results: Results, rows: pd.DataFrame) -> Iterator[str]:
            for experiment in results.experiments(having=rows):
                if figures := figures_of(results, experiment, select(rows, experiment=experiment.experiment)):
                    yield sentence.format(figures)

        return sentences

    return decorate


@caveat("The difference is already there without shift: {}.")
def not_only_under_shift(results: Results, experiment: Any, rows: pd.DataFrame) -> str:
    labels = {"experiment": experiment.experiment, "probe": "native", "in_distribution": True}
    familiar = results.table("metrics", metric="accuracy", **labels).groupby("variant").value.mean()
    differences = familiar - familiar.get("fixed", math.nan)
    return ", ".join(
        f"{label_of(experiment, row.variant)} {number(100 * difference, 2)} points"
        for row in select(rows, verdict="supported").itertuples()
        if (difference := differences.get(row.variant, math.nan)) / row.effect > 0.5
    )


def fixed_depth_at_ceiling(scores: pd.DataFrame) -> str | None:
    shifted = select(scores, variant="fixed", metric="accuracy", in_distribution=False).value.mean()
    return percent(shifted) if shifted > _CEILING else None
