"""What the claims' caveats share. A caveat appears only where the tables call for it."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from deqlab.experiments.claims import Caveat
from deqlab.reporting.captions import label_of, number
from deqlab.reporting.results import Results, select

NO_ROOM = "Fixed depth is almost always right, which leaves no room for a gain"
_CEILING = 0.99


def caveat(point: str) -> Callable[[Callable[[Results, Any, pd.DataFrame], str | None]], Caveat]:
    """Make a caveat of a function that returns one experiment's figures for `point`, or nothing if it does not apply.

    That function gets the run's tables, the experiment's row of `experiments`, and its rows of the claim.
    """

    def decorate(figures_of: Callable[[Results, Any, pd.DataFrame], str | None]) -> Caveat:
        def sentences(results: Results, rows: pd.DataFrame) -> Iterator[str]:
            found = [
                f"{experiment.title}: {figures}"
                for experiment in results.experiments(having=rows)
                if (figures := figures_of(results, experiment, select(rows, experiment=experiment.experiment)))
            ]
            if found:
                yield f"{point} ({'; '.join(found)})."

        return sentences

    return decorate


@caveat("The difference is already there in distribution")
def not_only_under_shift(results: Results, experiment: Any, rows: pd.DataFrame) -> str:
    labels = {"experiment": experiment.experiment, "probe": "native", "in_distribution": True}
    familiar = results.table("metrics", metric="accuracy", **labels).groupby("variant").value.mean()
    differences = familiar - familiar.get("fixed", math.nan)
    return ", ".join(
        f"{label_of(experiment, row.variant)} {number(100 * difference, 2)} points"
        for row in select(rows, verdict="supported").itertuples()
        if (difference := differences.get(row.variant, math.nan)) / row.effect > 0.5
    )


@caveat("Most updates are pretraining that the variants share")
def shared_training(results: Results, experiment: Any, _: pd.DataFrame) -> str | None:
    steps = results.table("curves", experiment=experiment.experiment).groupby("phase").step.max()
    if {"pretrain", "train"} <= set(steps.index) and steps["pretrain"] > steps["train"]:
        return f"{steps['pretrain']:,} of {steps.sum():,}"
    return None


def fixed_depth_at_ceiling(scores: pd.DataFrame) -> str | None:
    shifted = select(scores, variant="fixed", metric="accuracy", in_distribution=False).value.mean()
    return f"{shifted:.1%}" if shifted > _CEILING else None
