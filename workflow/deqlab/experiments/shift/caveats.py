"""The limits that qualify an experiment's verdicts. Each appears only where the tables call for it."""

import math
from collections.abc import Callable, Collection, Iterator
from typing import Any

import pandas as pd

from deqlab.experiments.claims import Caveat
from deqlab.experiments.shift.settings import Grid
from deqlab.reporting.captions import label_of, level_text, listing, number, percent, span
from deqlab.reporting.results import Results, select
from deqlab.reporting.terms import plain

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
    for edge, variants in grid_edges(results, experiment).items():
        whose = "every model" if len(variants) == count else listing(label_of(experiment, own) for own in variants)
        yield f"The search chose its grid's {edge} for {whose}."
    backward = backward_shares(results, experiment)
    for variant, share in backward[backward < _CONVERGED].items():
        yield f"In training, {percent(share, 0)}% of the backward solves of {label_of(experiment, variant)} converged."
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


def training_faults(results: Results, experiment: Any, variants: Collection[str]) -> list[str]:
    """Return why a verdict on these variants may be one on how they were trained. `limits` has the figures."""
    backward, edges = backward_shares(results, experiment), grid_edges(results, experiment)
    faults = {
        "most backward solves missed their tolerance": backward.index[backward < 0.5],
        "a search chose its grid's edge": [variant for chosen in edges.values() for variant in chosen],
    }
    return [fault for fault, affected in faults.items() if set(affected) & set(variants)]


def backward_shares(results: Results, experiment: Any) -> pd.Series:
    """Return the share of each variant's backward solves that converged, over all of training."""
    curves = results.table("curves", experiment=experiment.experiment, phase="train")
    return curves.groupby("variant").backward_converged.mean().dropna()


def grid_edges(results: Results, experiment: Any) -> dict[str, list[str]]:
    """Return the variants whose best setting may lie beyond the grid, by edge. Nothing lies below zero."""
    edges: dict[str, list[str]] = {}
    for variant, trials in results.table("search", experiment=experiment.experiment).groupby("variant"):
        for key in (key for key in Grid.model_fields if trials[key].nunique() > 1):
            chosen = select(trials, chosen=True)[key].max()
            for end, value in (("smallest", trials[key].min()), ("largest", trials[key].max())):
                if chosen == value > 0:
                    edges.setdefault(f"{end} {plain(key)}", []).append(variant)
    return edges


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
