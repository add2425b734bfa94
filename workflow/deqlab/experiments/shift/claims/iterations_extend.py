"""The first paper's claim that a DEQ's iterations can be foreseen at levels that it has not seen."""

import math
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from deqlab.analysis.claims import Evidence, slopes_by_seed
from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift.iterations import iteration_counts
from deqlab.experiments.shift.measured import ALL_TASKS, Measured


def _evidence(measured: Measured) -> Iterator[Evidence]:
    for rows, evidence in iteration_counts(measured, shifted_only=True):
        if len(rows) and (rows[rows.in_distribution].level.nunique() < 2 or rows.in_distribution.all()):
            yield Evidence([], evidence.variant, obstacle="it needs two training levels and a shifted one")
        else:
            yield replace(evidence, effects=[_error_of_the_trend(own) for _, own in rows.groupby("seed")])


def _error_of_the_trend(rows: pd.DataFrame) -> float:
    """The control is to predict the training levels' mean: with a slight trend, any line would be close."""
    seen, unseen = rows[rows.in_distribution], rows[~rows.in_distribution]
    (slope,) = slopes_by_seed(seen.seed, seen.level, seen.value)
    change = unseen.value - seen.value.mean()
    missed, flat = (change - slope * (unseen.level - seen.level.mean())).abs().mean(), change.abs().mean()
    return float(missed / flat) if flat else math.nan


CLAIMS = [
    BuiltIn(
        name="iterations_extend",
        statement="The trend in iterations extends predictably beyond the training levels.",
        short="The trend in the iterations of {variant} extends to shifted levels",
        effect="error at the shifted levels of a line fitted to the training levels ÷ that of predicting no change",
        evidence=_evidence,
        below=0.5,
        half_width=0.1,
        figure="iterations",
        made_for=ALL_TASKS,
        is_detail=True,
        order=31,
    )
]
