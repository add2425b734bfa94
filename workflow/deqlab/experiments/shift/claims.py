"""Verdicts on an experiment's hypotheses and on the first paper's claims."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from deqlab.analysis.claims import Claim, Evidence, is_share, judge
from deqlab.experiments.shift import paper
from deqlab.experiments.shift.gram_claims import NO_SHIFT, gram_evidence
from deqlab.experiments.shift.hypotheses import Hypothesis
from deqlab.experiments.shift.iteration_claims import iteration_evidence
from deqlab.experiments.shift.levels import shown
from deqlab.experiments.shift.tables import EXPERIMENTS, HYPOTHESES, RUNS
from deqlab.io.tables import Row

_FLOOR_ACCURACY = 0.01
_EVIDENCE = ("runs", "metrics", "shifts", "budgets", "gram", "detection", "gram_readings", "detection_readings")


def summarise(
    plans: Sequence[Mapping[str, Any]],
    tables: Mapping[str, pa.Table],
    records: Mapping[str, Any],
    finished: Collection[str],
) -> tuple[dict[str, pa.Table], list[Row]]:
    """`records` are the `finished` jobs' JSON files, by path."""
    added = {
        "experiments": EXPERIMENTS.of(plan["row"] | {"depth_one": plan["depth_one"]} for plan in plans),
        "runs": RUNS.of(row for plan in plans for row in _runs(plan["row"], records, finished)),
        "hypotheses": HYPOTHESES.of(row for plan in plans for row in _stated(plan)),
    }
    frames = {name: {**tables, **added}[name].to_pandas() for name in _EVIDENCE}
    return added, [row for plan in plans for row in shift_claims(plan, frames)]


def _runs(experiment: Mapping[str, Any], records: Mapping[str, Any], finished: Collection[str]) -> Iterator[Row]:
    name = experiment["experiment"]
    for variant, seed in itertools.product(experiment["variants"], experiment["seeds"]):
        row, folder = {"experiment": name, "variant": variant, "seed": seed}, f"{name}/{variant}/seed{seed}"
        outcome = records.get(f"models/{folder}/outcome.json")
        if outcome and f"evaluate/{name}/{variant}/{seed}" in finished:
            validation = records.get(f"evaluations/{folder}/validation.json", outcome["validation"])
            yield row | RUNS.pick(outcome) | {"validation_accuracy": validation.get("accuracy")}
        else:
            yield row | {"status": "missing", "reason": f"{'evaluate' if outcome else 'train'} has not finished"}


def _own_claims(plan: Mapping[str, Any]) -> Iterator[tuple[Claim, Hypothesis]]:
    for name, stored in plan["hypotheses"].items():
        # Names of domains may look like numbers, and must stay as the plan has them.
        hypothesis = Hypothesis.model_construct(**stored)
        metric, pair = hypothesis.metric, f"{hypothesis.variant} − {hypothesis.baseline}"
        assert metric
        levels = hypothesis.levels
        where = f"the {levels} levels" if isinstance(levels, str) else ", ".join(map(shown, levels))
        conditions = [
            f"under the shift {hypothesis.shift}" if hypothesis.shift else "",
            f"within {hypothesis.budget} iterations" if hypothesis.budget else "",
            f"with the probe {hypothesis.probe}" if hypothesis.probe != "native" else "",
        ]
        percent = is_share(metric)
        effect = ", ".join(filter(None, [f"{pair} {metric} over {where}", *conditions, "in points" * percent]))
        above = -math.inf if hypothesis.above is None else hypothesis.above
        below = math.inf if hypothesis.below is None else hypothesis.below
        half_width = hypothesis.half_width or (0.01 if percent else None)
        yield Claim(name, hypothesis.statement or name, effect, "", (), half_width, above, below, percent), hypothesis


def _stated(plan: Mapping[str, Any]) -> Iterator[Row]:
    for claim, hypothesis in _own_claims(plan):
        stated = {"claim": claim.name, "statement": claim.statement, "effect": claim.effect, "percent": claim.percent}
        levels = hypothesis.levels
        where: Row = (
            {"scope": levels, "levels": []} if isinstance(levels, str) else {"levels": list(map(shown, levels))}
        )
        yield HYPOTHESES.pick(vars(hypothesis)) | stated | where | {"experiment": plan["row"]["experiment"]}


def shift_claims(plan: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]) -> list[Row]:
    return list(_Verdicts(plan, tables).claims())


class _Verdicts:
    def __init__(self, plan: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]) -> None:
        self.plan, self.experiment = plan, plan["row"]
        self.tables = {name: rows[rows.experiment == self.experiment["experiment"]] for name, rows in tables.items()}
        self.runs, self.metrics, self.shifts, self.budgets = (self.tables[name] for name in _EVIDENCE[:4])

    def claims(self) -> Iterator[Row]:
        yield from (self._compare(claim, hypothesis) for claim, hypothesis in _own_claims(self.plan))
        if not self.plan["paper_claims"]:
            return
        if self.plan["has_accuracy"]:
            yield from (self._compare(claim, hypothesis) for claim, hypothesis in paper.comparisons(self.plan))
        deqs = paper.twins(self.plan, "equilibrium", "deq")
        # Named domains have no order, so they have no slope.
        for deq in () if self.experiment["domains"] else deqs:
            yield from map(self._judge, iteration_evidence(deq, self.plan["caps"].get(deq), self.tables))
        if self.plan["has_gram"]:
            yield from map(self._judge, gram_evidence(self.experiment, deqs, self.tables))

    def _labels(self, claim: str, variant: str) -> Row:
        primary = bool({claim, f"{claim}/{variant}"} & set(self.plan["primary"]))
        interim = len(self.experiment["seeds"]) < self.experiment["planned_seeds"]
        return {"experiment": self.experiment["experiment"], "variant": variant, "primary": primary, "interim": interim}

    def _judge(self, evidence: Evidence) -> Row:
        claim, variant, effects, obstacle, baseline, notes = evidence
        labels = self._labels(claim.name, variant) | ({"baseline": baseline} if baseline else {})
        unfit = self._unfit(variant) or (self._unfit(baseline) if baseline else None)
        return judge(claim, labels, effects, self.experiment["seeds"], unfit or obstacle, notes)

    def _metric(self, variant: str, metric: str) -> pd.DataFrame:
        rows = self.metrics
        return rows[(rows.variant == variant) & (rows.metric == metric) & (rows.probe == "native")]

    def _unfit(self, variant: str) -> str | None:
        """Say why `variant` can test no claim, if it cannot."""
        if variant not in self.experiment["variants"]:
            return f"the variant {variant} is not part of this run"
        rows = self._metric(variant, "accuracy")
        familiar = rows[rows.in_distribution].value
        accuracy = (familiar if len(familiar) else self.runs[self.runs.variant == variant].validation_accuracy).mean()
        if accuracy < (required := self.experiment["min_accuracy"]):
            return f"{variant} reaches {accuracy:.1%} in distribution, below the {required:.0%} required"
        return None

    def _measured(self, hypothesis: Hypothesis, variant: str) -> pd.DataFrame:
        if hypothesis.shift:
            rows = self.shifts[self.shifts["shift"] == hypothesis.shift]
        else:
            rows = self.budgets[self.budgets.budget == hypothesis.budget] if hypothesis.budget else self.metrics
        if isinstance(hypothesis.levels, str):
            rows = rows[rows.in_distribution == (hypothesis.levels == "training")]
        else:
            rows = rows[rows.domain.isin(hypothesis.levels) | (rows.domain.isna() & rows.level.isin(hypothesis.levels))]
        return rows[(rows.variant == variant) & (rows.metric == hypothesis.metric) & (rows.probe == hypothesis.probe)]

    def _compare(self, claim: Claim, hypothesis: Hypothesis) -> Row:
        pair = hypothesis.variant, hypothesis.baseline
        ours, theirs = (self._measured(hypothesis, variant) for variant in pair)
        # A level without a finite value leaves its seed without a result.
        effects = ours.groupby("seed").value.mean(skipna=False) - theirs.groupby("seed").value.mean(skipna=False)
        weak_variant, weak_baseline = map(self._unfit, pair)
        notes = []
        if claim.name not in paper.CLAIMS and not weak_baseline:
            # That a user's variant fails to learn is an answer. Beating a baseline that did not learn is none.
            notes, weak_variant = list(filter(None, [weak_variant])), None
        sizes = [self.runs[self.runs.variant == variant].n_params.max() for variant in pair]
        if pd.notna(sizes).all() and sizes[0] != sizes[1]:
            notes.append(f"{pair[0]} has {sizes[0]:,.0f} weights, and {pair[1]} {sizes[1]:,.0f}")
        obstacle = weak_variant or weak_baseline or self._unmeasured(hypothesis, ours, theirs)
        labels = self._labels(claim.name, hypothesis.variant)
        labels["baseline"] = hypothesis.baseline
        labels["primary"] |= hypothesis.primary
        examples = ours.groupby("seed").n.sum().min()
        one_example = 1 / examples if claim.percent and examples > 0 else 0
        return judge(claim, labels, effects, self.experiment["seeds"], obstacle, notes, one_example)

    def _unmeasured(self, hypothesis: Hypothesis, *sides: pd.DataFrame) -> str | None:
        if hypothesis.levels == "shifted" and not hypothesis.shift and not self.experiment["shifted_levels"]:
            return NO_SHIFT
        for variant, rows in zip((hypothesis.variant, hypothesis.baseline), sides, strict=True):
            if rows.empty and (self.metrics.variant == variant).any():
                if hypothesis.levels == "training" and not self.metrics.in_distribution.any():
                    return "no training level is among the test levels"
                return f"{variant} has no measurement of {hypothesis.metric} of this kind"
        at_floor = all(rows.groupby("level").value.mean().max() < _FLOOR_ACCURACY for rows in sides)
        if at_floor and hypothesis.metric == "accuracy" and hypothesis.levels != "training":
            where = "shifted level" if hypothesis.levels == "shifted" else "level compared"
            return f"both variants score under {_FLOOR_ACCURACY:.0%} at every {where}"
        return None
