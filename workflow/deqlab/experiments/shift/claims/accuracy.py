"""The first paper's claims on accuracy, and two controls that it lacks."""

import math
from collections.abc import Iterator

import pandas as pd

from deqlab.analysis.claims import Evidence
from deqlab.analysis.intervals import Interval
from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift.measured import ALL_TASKS, MNIST, Measured
from deqlab.experiments.shift.plan import TASKS
from deqlab.reporting.captions import estimate, label_of, number, percent, place_text
from deqlab.reporting.results import Results, select, shifted_accuracy

# Of the published study, whose tables an installed copy lacks. tests/test_published.py holds these to them.
STUDY_DIGITS, STUDY_LOSS = 54_001, 12.9
_CEILING = 0.99


def _gains_at_an_equal_budget(measured: Measured) -> Iterator[Evidence]:
    """A control: whether a DEQ only gains by iterating longer."""
    budget = measured.plan.equal_budget
    if budget:
        yield from measured.accuracy_gains(measured.matched("equilibrium"), "fixed", budget=budget, probe="picard")


def _gains_over_depth_one(measured: Measured) -> Iterator[Evidence]:
    """A control: whether repeating the cell helps at all."""
    single = measured.plan.depth_one
    if single:
        deep = [name for name in (*measured.matched("equilibrium"), "fixed") if name in measured.plan.matched]
        yield from measured.accuracy_gains([name for name in deep if name != single], single)


def _at_ceiling(scores: pd.DataFrame, condition: str) -> Iterator[str]:
    accuracy = select(scores, variant="fixed", metric="accuracy", in_distribution=False).value.mean()
    if accuracy > _CEILING:
        yield f"{condition}, fixed depth gets {percent(accuracy)}% right under shift, which leaves no room for a gain."


def _no_room_as_trained(results: Results, rows: pd.DataFrame) -> Iterator[str]:
    for name in rows.experiment.unique():
        yield from _at_ceiling(results.table("metrics", experiment=name, probe="native"), "As trained")


def _no_room_at_the_largest_budget(results: Results, rows: pd.DataFrame) -> Iterator[str]:
    for name in rows.experiment.unique():
        scores = results.table("budgets", experiment=name, probe="picard")
        budget = scores.budget.max()
        yield from _at_ceiling(select(scores, budget=budget), f"With {budget:,} plain iterations")


def _best_level(results: Results, rows: pd.DataFrame) -> Iterator[str]:
    """An inconclusive mean over levels rules out less at a single level."""
    for experiment in results.experiments(having=rows):
        scores, parts = shifted_accuracy(results, experiment.experiment), []
        for row in select(rows, experiment=experiment.experiment, verdict="inconclusive").itertuples():
            if not {row.variant, "fixed"} <= set(scores.columns):
                continue
            by_level = (scores[row.variant] - scores["fixed"]).groupby("level")
            gains = {level: Interval.of(differences) for level, differences in by_level}
            level, gain = max(gains.items(), key=lambda item: item[1].high)
            if len(gains) > 1 and gain.high > row.ci_high:
                points, label = (
                    estimate(100 * gain.mean, 100 * gain.low, 100 * gain.high),
                    label_of(experiment, row.variant),
                )
                parts.append(f"at {place_text(experiment, level)} alone, that of {label} is {points}")
        if parts:
            yield f"Effects are means over levels: {', '.join(parts)}."


def _also_without_shift(results: Results, rows: pd.DataFrame) -> Iterator[str]:
    for experiment in results.experiments(having=rows):
        where = {"experiment": experiment.experiment, "probe": "native", "in_distribution": True}
        accuracy, parts = results.table("metrics", metric="accuracy", **where).groupby("variant").value.mean(), []
        for row in select(rows, experiment=experiment.experiment, verdict="supported").itertuples():
            difference = accuracy.get(row.variant, math.nan) - accuracy.get("fixed", math.nan)
            if difference / row.effect > 0.5:
                parts.append(f"{label_of(experiment, row.variant)} {number(100 * difference, 2)} points")
        if parts:
            yield f"The difference is already there without shift: {', '.join(parts)}."


def _smaller_than_the_study(results: Results, rows: pd.DataFrame) -> Iterator[str]:
    """The default run would otherwise leave its reader thinking that depth does no harm under blur."""
    rows = select(rows, experiment="blurry_mnist", variant="deq")
    for experiment in results.experiments(having=rows[rows.verdict != "contradicted"]):
        digits = results.table("runs", experiment=experiment.experiment).n_train.max()
        is_blurry_mnist = (experiment.about, experiment.level_name) == (TASKS["deqlab.tasks.mnist:Mnist"], "blur σ")
        if is_blurry_mnist and digits < STUDY_DIGITS:
            yield (
                f"This run has only {digits:,.0f} training digits, and in deqlab's published study, on all of MNIST, "
                f"one layer beats the DEQ by {STUDY_LOSS} points."
            )


CLAIMS: list[BuiltIn[Measured]] = [
    BuiltIn(
        name="deq_better_ood",
        statement="Under distribution shift, a DEQ is more accurate than a fixed-depth network.",
        short="{variant} beats {baseline}",
        effect="DEQ − fixed accuracy over the shifted levels, in points",
        evidence=lambda measured: measured.accuracy_gains(measured.matched("equilibrium"), "fixed"),
        caveats=[_best_level, _no_room_as_trained, _also_without_shift],
        above=0,
        percent=True,
        figure="scores",
        made_for=ALL_TASKS,
        order=10,
    ),
    BuiltIn(
        name="deq_better_at_equal_budget",
        statement="Under shift, a DEQ is more accurate even if both may iterate as long.",
        short="{variant} beats {baseline} at an equal budget",
        effect="DEQ − fixed accuracy over the shifted levels, by plain iteration at the largest budget, in points",
        evidence=_gains_at_an_equal_budget,
        caveats=[_no_room_at_the_largest_budget],
        above=0,
        percent=True,
        figure="scores",
        order=11,
    ),
    BuiltIn(
        name="beats_depth_one",
        statement="Under shift, repeating the cell is more accurate than applying it once.",
        short="{variant} beats {baseline}",
        effect="variant − depth-1 accuracy over the shifted levels, in points",
        evidence=_gains_over_depth_one,
        caveats=[_smaller_than_the_study],
        above=0,
        percent=True,
        figure="scores",
        order=12,
    ),
    BuiltIn(
        name="equal_in_distribution",
        statement="In distribution, a DEQ is as accurate as a fixed-depth network.",
        short="Without shift, {variant} is within 1 point of {baseline}",
        effect="DEQ − fixed accuracy over the training levels, in points",
        evidence=lambda measured: measured.accuracy_gains(measured.matched("equilibrium"), "fixed", levels="training"),
        above=-0.01,
        below=0.01,
        half_width=0.005,
        percent=True,
        figure="scores",
        made_for=ALL_TASKS,
        order=20,
    ),
    BuiltIn(
        name="stochastic_worse",
        statement="Training at random depths does worse under shift than training at a fixed depth.",
        short="{variant} does worse than {baseline}",
        effect="random-depth − fixed-depth accuracy over the shifted levels, in points",
        evidence=lambda measured: measured.accuracy_gains(measured.matched("stochastic"), "fixed"),
        caveats=[_also_without_shift],
        below=0,
        percent=True,
        figure="scores",
        made_for=MNIST,
        order=21,
    ),
]
