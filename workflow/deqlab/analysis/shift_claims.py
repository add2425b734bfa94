"""Verdicts on the first paper's claims, for one experiment."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from deqlab.analysis.claims import judge, slopes_by_seed
from deqlab.io.tables import Row

_FLOOR_ACCURACY = 0.01
_MIN_CONVERGED_SHARE = 0.5
_MIN_CONVERGED_SAMPLES = 100
_NO_SHIFT = "no test level lies outside the training levels"


def shift_claims(experiment: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]) -> list[Row]:
    """`experiment` is its row of the table `experiments`."""
    return list(_Evidence(experiment, tables).claims())


class _Evidence:
    def __init__(self, experiment: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]) -> None:
        self.experiment = experiment
        self.runs, metrics, self.gram, self.detection = (
            tables[name][tables[name].experiment == experiment["experiment"]]
            for name in ("runs", "metrics", "gram", "detection")
        )
        self.metrics = metrics[metrics.probe == "native"]

    def claims(self) -> Iterator[Row]:
        policies = dict(zip(self.experiment["variants"], self.experiment["policies"], strict=True))
        deqs = [variant for variant, policy in policies.items() if policy == "equilibrium"] or ["deq"]
        stochastics = [variant for variant, policy in policies.items() if policy == "stochastic"] or ["stochastic"]
        for deq in deqs:
            yield self._accuracy_difference("equal_in_distribution", deq, in_distribution=True)
            yield self._accuracy_difference("deq_better_ood", deq, in_distribution=False)
            yield self._iterations_grow(deq)
            yield self._deviation_change("deviation_falls_in_distribution", deq, in_distribution=True)
            yield self._deviation_change("deq_deviation_falls", deq, in_distribution=False)
            yield self._few_spurious_equilibria(deq)
        for stochastic in stochastics:
            yield self._accuracy_difference("stochastic_worse", stochastic, in_distribution=False)
        yield self._deviation_change("deviation_falls_in_distribution", "fixed", in_distribution=True)
        yield self._deviation_change("fixed_deviation_rises", "fixed", in_distribution=False)

    def _judge(self, claim: str, variants: list[str], effects: Iterable[float], obstacle: str | None) -> Row:
        labels = {"experiment": self.experiment["experiment"], "variant": variants[0]}
        unfit = next(filter(None, map(self._unfit, variants)), None)
        return judge(claim, labels, effects, self.experiment["seeds"], unfit or obstacle)

    def _metric(self, variant: str, metric: str) -> pd.DataFrame:
        return self.metrics[(self.metrics.variant == variant) & (self.metrics.metric == metric)]

    def _accuracy(self, variant: str, in_distribution: bool) -> pd.DataFrame:
        rows = self._metric(variant, "accuracy")
        return rows[rows.in_distribution == in_distribution]

    def _unfit(self, variant: str) -> str | None:
        """Say why `variant` can test no claim, if it cannot."""
        if variant not in self.experiment["variants"]:
            return f"the variant {variant} is not part of this run"
        familiar = self._accuracy(variant, in_distribution=True).value
        accuracy = (familiar if len(familiar) else self.runs[self.runs.variant == variant].validation_accuracy).mean()
        if accuracy < (required := self.experiment["min_accuracy"]):
            return f"{variant} reaches {accuracy:.1%} in distribution, below the {required:.0%} required"
        return None

    def _accuracy_difference(self, claim: str, variant: str, in_distribution: bool) -> Row:
        ours, baseline = (self._accuracy(name, in_distribution) for name in (variant, "fixed"))
        effects = ours.groupby("seed").value.mean() - baseline.groupby("seed").value.mean()
        obstacle = None
        if in_distribution:
            if ours.empty and not self._metric(variant, "accuracy").empty:
                obstacle = "no training level is among the test levels"
        elif not self.experiment["shifted_levels"]:
            obstacle = _NO_SHIFT
        elif all(rows.groupby("level").value.mean().max() < _FLOOR_ACCURACY for rows in (ours, baseline)):
            obstacle = f"both variants score under {_FLOOR_ACCURACY:.0%} at every shifted level"
        return self._judge(claim, [variant, "fixed"], effects, obstacle)

    def _iterations_grow(self, variant: str) -> Row:
        rows, converged = self._metric(variant, "iterations"), self._metric(variant, "converged").value.mean()
        obstacle = None
        if rows.level.nunique() == 1:
            obstacle = "a slope needs two test levels"
        elif converged < _MIN_CONVERGED_SHARE:
            obstacle = f"most solves hit the iteration cap: {converged:.0%} converge"
        return self._judge("iterations_grow", [variant], slopes_by_seed(rows.seed, rows.level, rows.value), obstacle)

    def _deviation_change(self, claim: str, variant: str, in_distribution: bool) -> Row:
        level = self.experiment["claim_level"]
        chosen = self.gram.in_distribution if in_distribution else self.gram.level == level
        by_step = self.gram[chosen & (self.gram.variant == variant)].groupby(["seed", "step"]).log_deviation.mean()
        effects = by_step.groupby("seed").last() - by_step.groupby("seed").first()
        obstacle = _NO_SHIFT if level is None and not in_distribution else None
        if len(by_step) and len(by_step) == len(effects):
            obstacle = "the network has a single step"
        return self._judge(claim, [variant], effects, obstacle)

    def _few_spurious_equilibria(self, variant: str) -> Row:
        level, rows = self.experiment["spurious_level"], self.detection
        rows = rows[(rows.variant == variant) & (rows.metric == "spurious_share") & (rows.level == level)]
        enough = rows[rows.n >= _MIN_CONVERGED_SAMPLES]
        obstacle = _NO_SHIFT if level is None else None
        if level is not None and enough.empty and not self._metric(variant, "accuracy").empty:
            obstacle = f"fewer than {_MIN_CONVERGED_SAMPLES} samples converge at level {level:g}"
        return self._judge("few_spurious_equilibria", [variant], enough.value, obstacle)
