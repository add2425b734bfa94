"""How each variant does at the last level with the largest budget, seed by seed, beside its path independence."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from deqlab.analysis.intervals import over_seeds, share_interval
from deqlab.experiments.shift.scores import score_text
from deqlab.reporting.captions import labels_of, place_text
from deqlab.reporting.results import Results, select
from deqlab.reporting.sheets import Sheet

SUCCESS = 0.9


def sheets(results: Results, experiment: Any) -> Iterator[Sheet]:
    """Seeds tend to succeed or fail outright, which a mean hides."""
    rows = results.table("budgets", experiment=experiment.experiment, probe="picard")
    level, budget = rows.level.max(), rows.budget.max()
    rows, shown, data = select(rows, level=level, budget=budget), [], []
    for variant, label in labels_of(experiment).items():
        scores, cosines = (select(rows, variant=variant, metric=name) for name in ("accuracy", "alignment"))
        if len(scores):
            accuracy, aligned, successes = over_seeds(scores), over_seeds(cosines), int((scores.value >= SUCCESS).sum())
            low, high = share_interval(successes, len(scores))
            share = f"{successes} of {len(scores)} [{low:.0%}, {high:.0%}]"
            shown.append([label, score_text(accuracy, "accuracy"), share, _cosine(aligned.mean, cosines.value)])
            data.append((variant, accuracy.mean, successes, len(scores), low, high, aligned.mean))
    if shown:
        columns = ["variant", "accuracy", "successes", "n_seeds", "success_low", "success_high", "alignment"]
        yield Sheet(
            f"{experiment.experiment}-extrapolation",
            f"{experiment.title} at {place_text(experiment, level)}, after {budget:,} plain iterations",
            ["Model", "Accuracy (%)", f"Seeds that reach {SUCCESS:.0%} [exact interval]", "Path independence [range]"],
            shown,
            pd.DataFrame(data, columns=columns),
        )


def _cosine(mean: float, values: pd.Series) -> str:
    """Rows that were reused may have none."""
    return f"{mean:.2f} [{values.min():.2f}, {values.max():.2f}]".replace("-", "−") if values.notna().any() else "–"
