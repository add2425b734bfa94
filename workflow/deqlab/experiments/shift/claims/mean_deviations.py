"""The first paper's claims on Gram deviations as it prints them: plain means, with a DEQ's ranges pooled.

They get a verdict whatever the AUROC, since the paper claims that a DEQ's shifted states go undetected. It leaves open
whether the fixed depth's ranges are pooled too, so a claim on it has a second form, with a range for each layer.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd

from deqlab.analysis.claims import Evidence, Reason
from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift.measured import MNIST, NO_SHIFT, Measured
from deqlab.reporting.results import select

_PAPERS_MEAN = 0.0058
_CHANGE = "(last − first) ÷ (last + first) of the steps' mean deviations"
_CONTRAST = "(fixed − DEQ) ÷ (fixed + DEQ) of the mean deviations at the last step"
_OfTheGramTest = partial(BuiltIn, half_width=0.1, figure="deviations", made_for=MNIST, is_detail=True)


def _relative_difference(first: pd.Series, second: pd.Series) -> pd.Series:
    """Seeds' means lie many powers of ten apart, so one seed would decide a test of their plain differences."""
    total = first + second
    return (first - second) / total.mask(total == 0, 1)


def _rows(gram: pd.DataFrame, variant: str, reading: str) -> pd.DataFrame:
    return select(gram, other_definition="", variant=variant, reading=reading)


def _was_measured(measured: Measured, reading: str) -> bool:
    """Results that were reused may have the pooled reading alone."""
    gram = measured.gram_readings[0]
    return measured.plan.has_gram and (gram.empty or reading in set(gram.reading))


def _changes(measured: Measured, variants: Sequence[str], reading: str, is_shifted: bool) -> Iterator[Evidence]:
    level = measured.plan.claim_level
    for variant in variants if _was_measured(measured, reading) else ():
        rows = _rows(measured.gram_readings[0], variant, reading)
        rows = rows[rows.level == level if is_shifted else rows.in_distribution.astype(bool)]
        by_seed = rows.groupby(["seed", "step"]).deviation.mean(skipna=False).groupby("seed")
        obstacle = NO_SHIFT if is_shifted and level is None else None
        if rows.step.nunique() == 1:
            obstacle = Reason("single_step", "the network has a single step")
        effects = _relative_difference(by_seed.last(skipna=False), by_seed.first(skipna=False))
        yield Evidence(effects, variant, obstacle=obstacle)


def final_contrasts(gram: pd.DataFrame, deq: str, of_fixed: str) -> pd.Series:
    """Return each seed's (fixed − DEQ) ÷ (fixed + DEQ) at the last step, averaged over the levels in `gram`.

    The `deq` has pooled ranges, and `of_fixed` is the fixed depth's reading.
    """

    def at_the_end(variant: str, reading: str) -> pd.Series:
        rows = _rows(gram, variant, reading).sort_values("step")
        return rows.groupby(["seed", "level"]).deviation.last(skipna=False)

    by_level = _relative_difference(at_the_end("fixed", of_fixed), at_the_end(deq, "pooled"))
    return by_level.groupby("seed").mean(skipna=False)


def _contrasts(measured: Measured, levels: Sequence[float | None], of_fixed: str) -> Iterator[Evidence]:
    gram, obstacle = measured.gram_readings[0], NO_SHIFT if set(levels) <= {None} else None
    for deq in measured.matched("equilibrium") if _was_measured(measured, of_fixed) else ():
        yield Evidence(final_contrasts(gram[gram.level.isin(levels)], deq, of_fixed), deq, "fixed", obstacle)


def _of_final_states(measured: Measured, metric: str, obstacle: Reason | None = None) -> Iterator[Evidence]:
    """Results that were reused may lack the `metric`."""
    level, detection = measured.plan.spurious_level, measured.table("detection")
    if measured.plan.has_gram and (detection.empty or metric in set(detection.metric)):
        for deq in measured.matched("equilibrium"):
            rows = detection[detection.level == level]
            values = select(rows, variant=deq, metric=metric).value
            yield Evidence(values, deq, obstacle=NO_SHIFT if level is None else obstacle)


def _means_without_outliers(measured: Measured) -> Iterator[Evidence]:
    has_row_sums = "row_sums" in set(measured.table("gram").definition)
    obstacle = Reason("other_scale", "row sums have another scale than the paper's triangle") if has_row_sums else None
    return _of_final_states(measured, "deviation_without_outliers_of_all", obstacle)


CLAIMS: list[BuiltIn[Measured]] = [
    _OfTheGramTest(
        name="mean_falls_in_distribution",
        statement="In distribution, the mean Gram deviation falls with depth in both models.",
        short="Without shift, the mean deviation falls with depth in {variant}",
        effect=f"{_CHANGE}, at the training levels",
        evidence=lambda measured: _changes(measured, [*measured.matched("equilibrium"), "fixed"], "pooled", False),
        below=0,
        order=50,
    ),
    _OfTheGramTest(
        name="mean_falls_in_distribution_by_layer",
        statement="In distribution, a fixed depth's mean Gram deviation falls, with a range for each layer.",
        short="Without shift, the mean deviation falls with depth in {variant} (by layer)",
        effect=f"{_CHANGE}, at the training levels",
        evidence=lambda measured: _changes(measured, ["fixed"], "per_step", False),
        below=0,
        order=51,
    ),
    _OfTheGramTest(
        name="deq_mean_falls",
        statement="Under shift, a DEQ's mean Gram deviation falls as it iterates.",
        short="The mean deviation falls as {variant} iterates",
        effect=_CHANGE,
        evidence=lambda measured: _changes(measured, measured.matched("equilibrium"), "pooled", True),
        below=0,
        order=52,
    ),
    _OfTheGramTest(
        name="fixed_mean_rises",
        statement="Under shift, a fixed depth's mean Gram deviation rises, with its ranges pooled.",
        short="The mean deviation rises with depth in {variant} (pooled)",
        effect=_CHANGE,
        evidence=lambda measured: _changes(measured, ["fixed"], "pooled", True),
        above=0,
        order=53,
    ),
    _OfTheGramTest(
        name="fixed_mean_rises_by_layer",
        statement="Under shift, a fixed depth's mean Gram deviation rises, with a range for each layer.",
        short="The mean deviation rises with depth in {variant} (by layer)",
        effect=_CHANGE,
        evidence=lambda measured: _changes(measured, ["fixed"], "per_step", True),
        above=0,
        order=54,
    ),
    _OfTheGramTest(
        name="mean_ends_lower",
        statement="Under shift, a DEQ's mean Gram deviation ends below that of a fixed depth whose ranges are pooled.",
        short="The mean deviation ends lower in {variant} than in {baseline} (pooled)",
        effect=_CONTRAST,
        evidence=lambda measured: _contrasts(measured, [measured.plan.claim_level], "pooled"),
        above=0,
        order=55,
    ),
    _OfTheGramTest(
        name="mean_ends_lower_by_layer",
        statement="Under shift, a DEQ's mean Gram deviation ends below that of a fixed depth, taken by layer.",
        short="The mean deviation ends lower in {variant} than in {baseline} (by layer)",
        effect=_CONTRAST,
        evidence=lambda measured: _contrasts(measured, [measured.plan.claim_level], "per_step"),
        above=0,
        order=56,
    ),
    _OfTheGramTest(
        name="mean_ends_lower_over_levels",
        statement="Over several shifts, a DEQ's mean Gram deviation ends below that of a fixed depth, both pooled.",
        short="Over several shifts, the mean deviation ends lower in {variant} than in {baseline} (pooled)",
        effect=f"{_CONTRAST}, averaged over the Gram levels",
        evidence=lambda measured: _contrasts(measured, measured.plan.gram_levels, "pooled"),
        above=0,
        order=57,
    ),
    _OfTheGramTest(
        name="mean_ends_lower_over_levels_by_layer",
        statement="Over several shifts, a DEQ's mean Gram deviation ends below a fixed depth's, taken by layer.",
        short="Over several shifts, the mean deviation ends lower in {variant} than in {baseline} (by layer)",
        effect=f"{_CONTRAST}, averaged over the Gram levels",
        evidence=lambda measured: _contrasts(measured, measured.plan.gram_levels, "per_step"),
        above=0,
        order=58,
    ),
    _OfTheGramTest(
        name="few_outliers",
        statement="Under shift, few of a DEQ's final Gram deviations are outliers: the paper has 1.2%.",
        short="Under 5% of the final deviations of {variant} are outliers",
        unit="%",
        effect="share of the final deviations that lie over 0.1 standard deviations from their mean, in %",
        evidence=lambda measured: _of_final_states(measured, "outlier_share_of_all"),
        below=0.05,
        half_width=0.01,
        percent=True,
        order=59,
    ),
    _OfTheGramTest(
        name="mean_small_without_outliers",
        statement=f"Without those outliers, the mean deviation is under ten times the paper's {_PAPERS_MEAN}.",
        short=f"Without outliers, the mean deviation of {{variant}} is under {10 * _PAPERS_MEAN:g}",
        effect="mean of the final deviations that are no outliers",
        evidence=_means_without_outliers,
        below=10 * _PAPERS_MEAN,
        half_width=None,
        order=60,
    ),
]
