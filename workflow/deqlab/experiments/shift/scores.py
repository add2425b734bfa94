"""Tables of each variant's mean score and its interval, by level or by budget."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from deqlab.analysis.claims import is_share
from deqlab.analysis.intervals import Interval, over_seeds
from deqlab.reporting.captions import estimate, labels_of, number, percent, place_text, words
from deqlab.reporting.results import Results, select
from deqlab.reporting.sheets import Sheet

SOLVERS = {
    "picard": "plain iteration",
    "anderson": "Anderson's solver",
    "broyden": "Broyden's solver",
    "native": "its own rule",
    "long": "four times the iterations",
    "relative_stop": "a relative tolerance",
    "swapped": "the other's way to stop",
}
_MEANINGS = {
    "token_accuracy": "accuracy per token",
    "commonest_share": "share of the examples that get the commonest prediction",
    "converged": "solves that converge",
    "greedy_agreement": "share on which writing token by token agrees with the score",
}


@dataclass(frozen=True)
class Scores:
    """The `rows` of one metric. The column `along` holds what `level_name` calls."""

    name: str
    title: str
    experiment: Any
    metric: str
    level_name: str
    rows: pd.DataFrame
    along: str = "level"

    def sheet(self) -> Sheet:
        present = set(self.rows.variant)
        labels = {name: label for name, label in labels_of(self.experiment).items() if name in present}
        shown, data = [], []
        for heading, key, rows in self._lines():
            intervals = {name: over_seeds(select(rows, variant=name)) for name in labels}
            shown.append([heading, *(score_text(interval, self.metric) for interval in intervals.values())])
            data += [
                (self.metric, key, name, labels[name], found.mean, found.low, found.high, found.count)
                for name, found in intervals.items()
            ]
        columns = ["metric", self.along, "variant", "label", "mean", "ci_low", "ci_high", "n_seeds"]
        title = f"{self.title}: {_MEANINGS.get(self.metric, words(self.metric))}{' (%)' * is_share(self.metric)}"
        return Sheet(self.name, title, [self.level_name, *labels.values()], shown, pd.DataFrame(data, columns=columns))

    def _lines(self) -> Iterator[tuple[str, Any, pd.DataFrame]]:
        """Yield each line's heading, its key in the CSV file, and its rows."""
        for value, rows in self.rows.groupby(self.along):
            if self.along != "level":
                yield f"{value:,}", value, rows
                continue
            domain = rows.domain.iloc[0]
            text, key = (domain, domain) if pd.notna(domain) else (number(value, 6), value)
            yield text + " (trained on)" * bool(rows.in_distribution.all()), key, rows
        if self.along == "level" and self.rows.in_distribution.nunique() == 2:
            for heading, familiar in (("mean, trained on", True), ("mean, shifted", False)):
                if (rows := select(self.rows, in_distribution=familiar)).level.nunique() > 1:
                    yield heading, heading, rows


def score_text(interval: Interval, metric: str) -> str:
    if not is_share(metric) or interval.count == 0:
        return estimate(interval.mean, interval.low, interval.high).removesuffix(" in every seed")
    mean, low, high = (percent(min(max(value, 0), 1)) for value in (interval.mean, interval.low, interval.high))
    return mean if interval.count == 1 or low == high else f"{mean} [{low}, {high}]"


def level_scores(results: Results, experiment: Any, *metrics: str) -> Iterator[Scores]:
    native = results.table("metrics", experiment=experiment.experiment, probe="native")
    for metric in metrics:
        if len(rows := select(native, metric=metric)):
            name = f"{experiment.experiment}-{metric}"
            yield Scores(name, experiment.title, experiment, metric, experiment.level_name, rows)


def commonest_shares(results: Results, experiment: Any) -> Iterator[Scores]:
    if len(rows := results.table("commonest", experiment=experiment.experiment)):
        name, rows = f"{experiment.experiment}-commonest", rows.rename(columns={"share": "value"})
        yield Scores(name, experiment.title, experiment, "commonest_share", experiment.level_name, rows)


def shift_scores(results: Results) -> Iterator[Scores]:
    for experiment in results.experiments():
        for shift, level_name in zip(experiment.shifts, experiment.shift_level_names, strict=True):
            for metric in (experiment.headline, *experiment.own_metrics):
                if len(rows := results.table("shifts", experiment=experiment.experiment, shift=shift, metric=metric)):
                    name, title = f"{experiment.experiment}-{shift}-{metric}", f"{experiment.title}, {words(shift)}"
                    yield Scores(name, title, experiment, metric, level_name, rows)


def solvers_of(budgets: pd.DataFrame) -> list[str]:
    """Where solvers were tried on every model, a model's native rows would only repeat theirs."""
    return sorted(set(budgets.probe) - {"native"}, reverse=True) or ["native"]


def budget_scores(results: Results) -> Iterator[Scores]:
    """Yield the scores at each experiment's last level."""
    for experiment in results.experiments(having=results.table("budgets")):
        rows = results.table("budgets", experiment=experiment.experiment, metric=experiment.headline)
        last = select(rows, level=rows.level.max())
        place = f"{experiment.title} at {place_text(experiment, rows.level.max())}"
        for probe in solvers_of(rows):
            name, title = f"{experiment.experiment}-budgets-{probe}", f"{place}, {SOLVERS[probe]}"
            yield Scores(name, title, experiment, experiment.headline, "budget", select(last, probe=probe), "budget")


def by_seed(results: Results, experiment: Any) -> pd.DataFrame:
    """Return each model's scores at each level: as trained, under the further shifts, and at the largest budget."""
    native, shifts, budgets = (
        results.table(name, experiment=experiment.experiment) for name in ("metrics", "shifts", "budgets")
    )
    largest = select(budgets, budget=budgets.budget.max(), probe=solvers_of(budgets)[0])
    rows = pd.concat([select(native, probe="native"), shifts, largest]).astype({"budget": "Int64"})
    rows = rows[rows.metric.isin([experiment.headline, *experiment.own_metrics])]
    columns = ["variant", "label", "seed", "shift", "budget", "level", "domain", "in_distribution", "metric", "value"]
    return rows.assign(label=rows.variant.map(labels_of(experiment)))[columns]
