"""Verdicts on an experiment's hypotheses and on the first paper's claims."""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from deqlab.analysis.claims import Claim, is_share, judge, slopes_by_seed
from deqlab.experiments.shift import paper
from deqlab.experiments.shift.hypotheses import Hypothesis
from deqlab.experiments.shift.levels import shown
from deqlab.experiments.shift.tables import EXPERIMENTS, HYPOTHESES, RUNS
from deqlab.io.tables import Row

_FLOOR_ACCURACY = 0.01
_MIN_CONVERGED_SHARE = 0.5
_MIN_CONVERGED_SAMPLES = 100
_NO_SHIFT = "no test level lies outside the training levels"
_EVIDENCE = ("runs", "metrics", "shifts", "budgets", "gram", "detection")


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
    return list(_Evidence(plan, tables).claims())


class _Evidence:
    def __init__(self, plan: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]) -> None:
        self.plan, self.experiment = plan, plan["row"]
        self.runs, self.metrics, self.shifts, self.budgets, self.gram, self.detection = (
            tables[name][tables[name].experiment == self.experiment["experiment"]] for name in _EVIDENCE
        )

    def claims(self) -> Iterator[Row]:
        yield from (self._compare(claim, hypothesis) for claim, hypothesis in _own_claims(self.plan))
        if not self.plan["paper_claims"]:
            return
        if self.plan["has_accuracy"]:
            yield from (self._compare(claim, hypothesis) for claim, hypothesis in paper.comparisons(self.plan))
        deqs = paper.twins(self.plan, "equilibrium", "deq")
        # Named domains have no order, so they have no slope.
        yield from map(self._iterations_grow, [] if self.experiment["domains"] else deqs)
        if self.plan["has_gram"]:
            for deq in deqs:
                yield self._deviation_change("deviation_falls_in_distribution", deq, in_distribution=True)
                yield self._deviation_change("deq_deviation_falls", deq, in_distribution=False)
                yield self._few_spurious_equilibria(deq)
            yield self._deviation_change("deviation_falls_in_distribution", "fixed", in_distribution=True)
            yield self._deviation_change("fixed_deviation_rises", "fixed", in_distribution=False)

    def _labels(self, claim: str, variant: str) -> Row:
        primary = bool({claim, f"{claim}/{variant}"} & set(self.plan["primary"]))
        return {"experiment": self.experiment["experiment"], "variant": variant, "primary": primary}

    def _judge(self, claim: str, variant: str, effects: Iterable[float], obstacle: str | None) -> Row:
        labels, seeds = self._labels(claim, variant), self.experiment["seeds"]
        return judge(paper.CLAIMS[claim], labels, effects, seeds, self._unfit(variant) or obstacle)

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
        return judge(claim, labels, effects, self.experiment["seeds"], obstacle, notes)

    def _unmeasured(self, hypothesis: Hypothesis, *sides: pd.DataFrame) -> str | None:
        if hypothesis.levels == "shifted" and not hypothesis.shift and not self.experiment["shifted_levels"]:
            return _NO_SHIFT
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

    def _iterations_grow(self, variant: str) -> Row:
        rows, converged = self._metric(variant, "iterations"), self._metric(variant, "converged").value.mean()
        obstacle = None
        if rows.level.nunique() == 1:
            obstacle = "a slope needs two test levels"
        elif converged < _MIN_CONVERGED_SHARE:
            obstacle = f"most solves hit the iteration cap: {converged:.0%} converge"
        return self._judge("iterations_grow", variant, slopes_by_seed(rows.seed, rows.level, rows.value), obstacle)

    def _deviation_change(self, claim: str, variant: str, in_distribution: bool) -> Row:
        level = self.experiment["claim_level"]
        chosen = self.gram.in_distribution if in_distribution else self.gram.level == level
        by_step = self.gram[chosen & (self.gram.variant == variant)].groupby(["seed", "step"]).log_deviation.mean()
        effects = by_step.groupby("seed").last() - by_step.groupby("seed").first()
        obstacle = _NO_SHIFT if level is None and not in_distribution else None
        if len(by_step) and len(by_step) == len(effects):
            obstacle = "the network has a single step"
        return self._judge(claim, variant, effects, obstacle)

    def _few_spurious_equilibria(self, variant: str) -> Row:
        level, rows = self.experiment["spurious_level"], self.detection
        rows = rows[(rows.variant == variant) & (rows.metric == "spurious_share") & (rows.level == level)]
        enough = rows[rows.n >= _MIN_CONVERGED_SAMPLES]
        obstacle = _NO_SHIFT if level is None else None
        if level is not None and enough.empty and not self._metric(variant, self.experiment["headline"]).empty:
            obstacle = f"fewer than {_MIN_CONVERGED_SAMPLES} samples converge at level {level:g}"
        return self._judge("few_spurious_equilibria", variant, enough.value, obstacle)
