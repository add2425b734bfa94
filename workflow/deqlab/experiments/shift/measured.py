"""The measurements from which each claim draws its evidence: an experiment's tables, and each example's score."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from deqlab.analysis.claims import ClaimTest, Evidence, Reason
from deqlab.analysis.intervals import Variance, seed_means
from deqlab.analysis.sampling_variance import Term, example_variances
from deqlab.experiments.claims import Gathered
from deqlab.experiments.shift.hypotheses import Hypothesis, Side
from deqlab.experiments.shift.plan import ShiftPlan
from deqlab.experiments.shift.tables import BY_EXAMPLE
from deqlab.experiments.shift.unequal_compute import unequal_compute
from deqlab.reporting.captions import is_share
from deqlab.reporting.results import all_readings, select

# The experiments on which the paper makes a claim.
MNIST, ALL_TASKS = ("blurry_mnist",), ("blurry_mnist", "copy", "rewrite")
NO_SHIFT = Reason("no_shift", "no test level lies outside the training levels")
# A model whose training diverged has no rows. In these metrics, that is itself its score.
SCORES_IF_DIVERGED = {"diverged": 1.0, "converged": 0.0}
_FLOOR_ACCURACY = 0.01
# The columns that tell one row of scores from all others.
_KEY = ("experiment", "variant", "seed", "probe", "level", "metric", "shift", "budget")


class Measured:
    """An experiment's `plan`, and its rows of the run's `tables`."""

    def __init__(self, plan: ShiftPlan, tables: Callable[[str], pa.Table]) -> None:
        self.plan, self._tables = plan, tables
        self._frames: dict[str, pd.DataFrame] = {}

    def table(self, name: str, **equal: Any) -> pd.DataFrame:
        """Return the experiment's rows of a table whose columns have the given values."""
        if name not in self._frames:
            rows = self._tables(name)
            self._frames[name] = rows.filter(pc.equal(rows["experiment"], self.plan.experiment)).to_pandas()
        return select(self._frames[name], **equal)

    @cached_property
    def gram_readings(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The experiment's rows of `gram` and `detection`, under every reading."""
        return all_readings(self)

    def matched(self, policy: str) -> list[str]:
        """Return the variants of one policy that share their cell and training with `fixed`, or else its usual one."""
        variants = [variant for variant, its_policy in self.plan.matched.items() if its_policy == policy]
        return variants or ["deq" if policy == "equilibrium" else policy]

    def accuracy_gains(self, variants: Sequence[str], baseline: str, **where: Any) -> Iterator[Evidence]:
        """Compare each variant with `baseline`, if the task has an accuracy. `where` takes a hypothesis's keys."""
        if self.plan.has_accuracy:
            for variant in variants:
                yield self.compare(Hypothesis(variant=variant, baseline=baseline, metric="accuracy", above=0, **where))

    def compare(self, hypothesis: Hypothesis) -> Evidence:
        """Return the paired differences between seeds' mean scores."""
        metric, sides, minus = str(hypothesis.metric), hypothesis.sides(), hypothesis.minus
        rows = {side: self._compared_rows(hypothesis, side) for side in sides}
        means = {side: self._means(side.variant, metric, rows[side]) for side in sides}
        effects: pd.Series = sum(side.sign * means[side] for side in sides)
        finite = effects[np.isfinite(effects)]
        terms = pd.concat(
            rows[side].assign(weight=side.sign / rows[side].groupby("seed").seed.transform("size")) for side in sides
        )
        not_finite = {seed for scores in means.values() for seed in scores.index[~np.isfinite(scores)]}
        failed = not_finite.union(*(self._diverged_seeds(side.variant) for side in sides)) - set(finite.index)
        obstacle, notes = self._unmeasured(hypothesis, rows), list(self._unequal_sizes(hypothesis))
        notes += self.unequal_compute(hypothesis)
        if not_finite:
            template = "{metric} is not finite, or applies to no example, at some level of {count} seeds"
            cause = Reason("not_finite", template, metric=metric, count=len(not_finite))
            if finite.empty:
                obstacle = obstacle or cause
            else:
                notes.insert(0, cause)
        # The record of primary tests stores these keys, and a change in their form would count as a new definition.
        measure = hypothesis.model_dump(include={"metric", "levels", "shift", "budget", "probe"})
        measure |= hypothesis.model_dump(include={"baseline_budget"}, exclude_none=True)
        return Evidence(
            effects,
            hypothesis.variant,
            hypothesis.baseline,
            obstacle,
            notes,
            further_variants=[side.variant for side in sides[2:]],
            step=_step(metric, finite, rows[sides[0]]),
            n_failed=len(failed),
            terms=terms[terms.seed.isin(finite.index)],
            measure={"minus": minus.model_dump(exclude_none=True) if minus else None, **measure},
        )

    def _diverged_seeds(self, variant: str) -> set[int]:
        return set(self.table("runs", variant=variant, status="diverged").seed)

    def _means(self, variant: str, metric: str, rows: pd.DataFrame) -> pd.Series:
        means = seed_means(rows)
        if metric not in SCORES_IF_DIVERGED:
            return means
        seeds = self._diverged_seeds(variant)
        if variant in self.plan.auto_depths:
            # It is not trained when the DEQ that sets its depth diverges, which is no failure of its own.
            seeds -= self._diverged_seeds("deq")
        return means.reindex(sorted({*means.index, *seeds}), fill_value=SCORES_IF_DIVERGED[metric])

    def _unequal_sizes(self, hypothesis: Hypothesis) -> Iterator[Reason]:
        pairs = [(pair.variant, pair.baseline) for pair in (hypothesis, hypothesis.minus) if pair]
        for variant, baseline in dict.fromkeys(pairs):
            sizes = [float(self.table("runs", variant=name).n_params.max()) for name in (variant, baseline)]
            if abs(sizes[0] - sizes[1]) > 0:
                template = "{variant} has {sizes[0]:,.0f} weights, and {baseline} {sizes[1]:,.0f}"
                yield Reason("unequal_sizes", template, variant=variant, baseline=baseline, sizes=sizes)

    def unequal_compute(self, hypothesis: Hypothesis) -> list[Reason]:
        """Return the notes on each pair of the hypothesis whose sides differ in compute."""
        of_iterations, sides = hypothesis.model_copy(update={"metric": "iterations"}), hypothesis.sides()

        def iterations(side: Side) -> float:
            return float(self._compared_rows(of_iterations, side).value.mean())

        pairs = (pair for pair in zip(sides[::2], sides[1::2], strict=True) if pair[0].variant != pair[1].variant)
        notes = [note for pair in pairs for note in unequal_compute(self.table("costs"), *pair, iterations)]
        return [note for place, note in enumerate(notes) if note not in notes[:place]]

    def _compared_rows(self, hypothesis: Hypothesis, side: Side) -> pd.DataFrame:
        if hypothesis.shift:
            rows = self.table("shifts", shift=hypothesis.shift)
        elif side.budget:
            rows = self.table("budgets", budget=side.budget)
        else:
            rows = self.table("metrics")
        rows = select(rows, variant=side.variant, metric=hypothesis.metric, probe=side.probe)
        if isinstance(hypothesis.levels, str):
            return select(rows, in_distribution=hypothesis.levels == "training")
        return rows[rows.domain.isin(hypothesis.levels) | (rows.domain.isna() & rows.level.isin(hypothesis.levels))]

    def _unmeasured(self, hypothesis: Hypothesis, sides: Mapping[Side, pd.DataFrame]) -> Reason | None:
        metrics = self.table("metrics")
        if hypothesis.levels == "shifted" and not hypothesis.shift and not self.plan.shifted_levels:
            return NO_SHIFT
        for side, rows in sides.items():
            if rows.empty and (metrics.variant == side.variant).any():
                if hypothesis.levels == "training" and not metrics.in_distribution.any():
                    return Reason("no_training_level", "no training level is among the test levels")
                template = "{variant} has no measurement of {metric} of this kind"
                return Reason("not_measured", template, variant=side.variant, metric=hypothesis.metric)
        at_floor = all(rows.groupby("level").value.mean().max() < _FLOOR_ACCURACY for rows in sides.values())
        if at_floor and hypothesis.metric == "accuracy" and hypothesis.levels != "training":
            where = "shifted level" if hypothesis.levels == "shifted" else "level compared"
            return Reason("at_floor", "both variants score under {floor:.0%} at every " + where, floor=_FLOOR_ACCURACY)
        return None

    def with_training_failures(self, evidence: Evidence, is_hypothesis: bool) -> Evidence:
        """Add to the evidence that a model behind it diverged, or did not learn enough to test the claim."""
        diverged = {variant: self._diverged_seeds(variant) for variant in evidence.variants}
        template = "{variant} diverged in {count} of {total} seeds"
        notes = [
            Reason("diverged", template, variant=variant, count=len(seeds), total=len(self.plan.seeds))
            for variant, seeds in diverged.items()
            if seeds
        ]
        if not evidence.measure:
            evidence = replace(evidence, n_failed=len(set().union(*diverged.values())))
        causes = {variant: self._did_not_learn(variant, evidence.measure.get("metric")) for variant in diverged}
        obstacles: dict[str | None, Reason] = {variant: cause for variant, cause in causes.items() if cause}
        if is_hypothesis and list(obstacles) == [evidence.variant]:
            # That a user's variant fails to learn is an answer. Beating a baseline that did not learn is none.
            notes.append(obstacles.pop(evidence.variant))
        elif evidence.variant not in obstacles and self._is_one_layer(evidence.baseline):
            # That one layer cannot learn the task is what this control is there to find.
            notes += filter(None, [obstacles.pop(evidence.baseline, None)])
        obstacle = next(iter(obstacles.values()), evidence.obstacle)
        return replace(evidence, obstacle=obstacle, notes=[*notes, *evidence.notes])

    def _is_one_layer(self, variant: str | None) -> bool:
        """A DEQ whose solves all stop at once has that depth too, but has failed."""
        solves = self.table("metrics", variant=variant, metric="converged", probe="native")
        return solves.empty and self.table("runs", variant=variant).depth.max() == 1

    def _did_not_learn(self, variant: str, claimed_metric: str | None) -> Reason | None:
        if variant not in self.plan.variants:
            return Reason("variant_absent", "the variant {variant} is not part of this run", variant=variant)
        tested = self.table("metrics", variant=variant, metric="accuracy", probe="native", in_distribution=True)
        accuracy = (tested.value if len(tested) else self.table("runs", variant=variant).validation_accuracy).mean()
        if accuracy < self.plan.min_accuracy:
            template = "{variant} reaches {accuracy:.1%} in distribution, below the {required:.0%} required"
            return Reason("low_accuracy", template, variant=variant, accuracy=accuracy, required=self.plan.min_accuracy)
        return self._no_better_than_a_constant(variant, claimed_metric)

    def _no_better_than_a_constant(self, variant: str, claimed_metric: str | None) -> Reason | None:
        """A model that gives up accuracy for a rare class may be tested in another metric, if its answers vary."""
        rows = self.table("constant_control", variant=variant)
        if rows.empty:
            return None
        metric, score, constant = rows.metric.iloc[0], rows.value.mean(), rows.constant.mean()
        margin = score - constant if metric == "accuracy" else constant - score
        if margin > 1e-9 * constant:
            return None
        if (rows.commonest_share == 1).all():
            detail = "it always gives the same answer"
        elif claimed_metric != metric or self.plan.min_accuracy == 0:
            return None
        elif metric == "accuracy":
            detail = "{score:.1%} against {constant:.1%}"
        else:
            detail = "a squared error of {score:.3g} against {constant:.3g}"
        template = "{variant} is no better than a constant in distribution: " + detail
        return Reason("constant", template, variant=variant, score=score, constant=constant)


def _step(metric: str, effects: pd.Series, rows: pd.DataFrame) -> float:
    """Return the least spread that seeds are credited with, since they can tie by chance."""
    if metric == "diverged" and len(effects) and not effects.any():
        # Whole seeds diverge. If none of S did, the chance may still be 3/S, which this makes the half-width.
        return 1.5 / math.sqrt(len(effects))
    examples = rows.groupby("seed").n.sum().min()
    return 1 / examples if is_share(metric) and examples > 0 and effects.any() else 0


class ExampleScores:
    """The jobs' files are too large to join whole. `tables` keep the claims' rows, and those with predictions."""

    def __init__(self, gathered: Gathered, tests: Iterable[ClaimTest]) -> None:
        wanted = {key for test in tests if test.evidence.terms is not None for key in _keys(test.evidence.terms)}
        self.tables = {
            table.name: pa.concat_tables(
                [_kept(part, wanted) for part in gathered.parts(table.name)], promote_options="default"
            )
            for table in BY_EXAMPLE.values()
        }
        self._scores = {
            key: tuple(table[column][index] for column in ("values", "test_set", "groups"))
            for table in self.tables.values()
            for index, key in enumerate(_keys(table))
            if key in wanted
        }

    def with_sampling_variance(self, test: ClaimTest) -> ClaimTest:
        """Add it to the test's evidence, unless its effect is no sum of scores, or some of those were not kept."""
        if test.evidence.terms is None:
            return test
        return replace(test, evidence=replace(test.evidence, sampling_variances=self._variances(test.evidence.terms)))

    def _variances(self, rows: pd.DataFrame) -> list[Variance] | None:
        keys = list(_keys(rows))
        if rows.seed.nunique() < 2 or not all(key in self._scores for key in keys):
            return None
        values, test_sets, groups = zip(*(self._scores[key] for key in keys), strict=True)
        # Other processors may round the targets differently, and reused rows may lack groups. So one model speaks
        # for each level.
        test_set_at = {level: test_set.as_py() for level, test_set in zip(rows.level, test_sets, strict=True)}
        groups_at = {
            level: each.values.to_numpy() for level, each in zip(rows.level, groups, strict=True) if each.is_valid
        }
        terms = [
            Term(
                row.seed,
                (row.variant, row.probe, getattr(row, "budget", None)),
                row.weight,
                scores.values.to_numpy(),
                test_set_at[row.level],
                pd.notna(row.domain),
                groups_at.get(row.level),
            )
            for row, scores in zip(rows.itertuples(), values, strict=True)
        ]
        return example_variances(terms, is_share(rows.metric.iloc[0]))


def _keys(rows: pd.DataFrame | pa.Table) -> Iterator[Hashable]:
    if isinstance(rows, pa.Table):
        columns: Any = rows.select([name for name in _KEY if name in rows.column_names]).to_pydict()
    else:
        columns = rows
    return zip(*(columns[name] if name in columns else [None] * len(rows) for name in _KEY), strict=True)


def _kept(part: pa.Table, wanted: set[Hashable]) -> pa.Table:
    in_claim = pa.array([key in wanted for key in _keys(part)], pa.bool_())
    part = part.set_column(part.column_names.index("in_claim"), "in_claim", in_claim)
    # A whole sequence for each example of each model would outgrow the memory.
    is_single = pc.equal(pc.list_value_length(part["predictions"]), pc.list_value_length(part["values"]))
    for name in ("predictions", "targets"):
        part = part.set_column(part.column_names.index(name), name, pc.if_else(is_single, part[name], None))
    return part.filter(pc.or_(in_claim, pc.is_valid(is_single)))
