"""An experiment's tables in the appendix: its models, their scores, the detectors of shift, and the search."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from deqlab.analysis.intervals import Interval, share_interval
from deqlab.experiments.shift.search import further_keys, point_of
from deqlab.reporting.captions import (
    PROBES,
    interval_text,
    is_share,
    labels_of,
    number,
    percent,
    percentage,
    place_text,
    reading_text,
    words,
)
from deqlab.reporting.exports import PageTable
from deqlab.reporting.results import Results, all_readings, over_seeds, select, solvers_of
from deqlab.reporting.terms import plain

_MEANINGS = {
    "token_accuracy": "accuracy per token",
    "commonest_share": "share of the examples that get the commonest prediction",
    "converged": "solves that converge",
    "greedy_agreement": "share on which writing token by token agrees with the score",
}
# The accuracy from which a seed counts as having learnt the task.
_SUCCESS = 0.9


def appendix_tables(results: Results, experiment: Any) -> Iterator[PageTable]:
    for tables_of in (_models, _score_tables, extrapolation, _detectors, _chosen_settings, _worked_examples):
        yield from tables_of(results, experiment)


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


def _models(results: Results, experiment: Any) -> Iterator[PageTable]:
    sizes = results.table("runs", experiment=experiment.experiment).groupby("variant").n_params.max()
    cells = {"Model": list(experiment.labels), "What it does": list(experiment.descriptions)}
    cells["Weights"] = [number(size, 9) for size in sizes.reindex(experiment.variants)]
    yield PageTable.of(f"{experiment.experiment}-models", f"{experiment.title}: the models", cells, keys=2)


def _score_tables(results: Results, experiment: Any) -> Iterator[PageTable]:
    title, level_name, main_metrics = (
        experiment.title,
        experiment.level_name,
        (experiment.headline, *experiment.own_metrics),
    )
    metrics, commonest, shifts, budgets = (
        results.table(name, experiment=experiment.experiment) for name in ("metrics", "commonest", "shifts", "budgets")
    )
    for metric in main_metrics:
        yield from _scores(experiment, metric, title, select(metrics, probe="native", metric=metric), level_name)
    commonest = commonest.assign(metric="commonest_share", value=commonest.share)
    yield from _scores(experiment, "commonest", title, commonest, level_name)
    for shift, heading in zip(experiment.shifts, experiment.shift_level_names, strict=True):
        for metric in main_metrics:
            rows = select(shifts, shift=shift, metric=metric)
            yield from _scores(experiment, f"{shift}-{metric}", f"{title}, {words(shift)}", rows, heading)
    last = select(budgets, metric=experiment.headline, level=budgets.level.max())
    for probe in solvers_of(last):
        place = f"{title} at {place_text(experiment, last.level.max())}, {PROBES[probe]}"
        yield from _scores(experiment, f"budgets-{probe}", place, select(last, probe=probe), "budget", along="budget")
    for metric in ("iterations", "converged", "token_accuracy", "greedy_agreement"):
        yield from _scores(experiment, metric, title, select(metrics, probe="native", metric=metric), level_name)


def _scores(
    experiment: Any, name: str, title: str, rows: pd.DataFrame, heading: str, along: str = "level"
) -> Iterator[PageTable]:
    """Yield each variant's mean and interval in the `rows` of one metric, if there are any, by level or by budget."""
    if rows.empty:
        return
    metric, shown, data = rows.metric.iloc[0], [], []
    labels = {variant: label for variant, label in labels_of(experiment).items() if variant in set(rows.variant)}
    lines = _by_level(rows) if along == "level" else ((f"{key:,}", key, part) for key, part in rows.groupby(along))
    for text, key, part in lines:
        scores = {variant: over_seeds(select(part, variant=variant)) for variant in labels}
        shown.append([text, *(_score_text(score, metric) for score in scores.values())])
        data += [
            (metric, key, variant, labels[variant], score.mean, score.low, score.high, score.count)
            for variant, score in scores.items()
        ]
    yield PageTable(
        f"{experiment.experiment}-{name}",
        f"{title}: {_MEANINGS.get(metric, words(metric))}{' (%)' * is_share(metric)}",
        [heading, *labels.values()],
        shown,
        pd.DataFrame(data, columns=["metric", along, "variant", "label", "mean", "ci_low", "ci_high", "n_seeds"]),
    )


def _by_level(rows: pd.DataFrame) -> Iterator[tuple[str, Any, pd.DataFrame]]:
    """Yield each line's heading, its key in the CSV file, and its rows."""
    for level, part in rows.groupby("level"):
        domain = part.domain.iloc[0]
        text, key = (domain, domain) if pd.notna(domain) else (number(level, 6), level)
        yield text + " (trained on)" * bool(part.in_distribution.all()), key, part
    for heading, in_distribution in (("mean, trained on", True), ("mean, shifted", False)):
        part = select(rows, in_distribution=in_distribution)
        if rows.in_distribution.nunique() == 2 and part.level.nunique() > 1:
            yield heading, heading, part


def _score_text(score: Interval, metric: str) -> str:
    if not is_share(metric) or score.count == 0:
        return interval_text(score.mean, score.low, score.high)
    mean, low, high = (percent(min(max(value, 0), 1)) for value in (score.mean, score.low, score.high))
    return mean if score.count == 1 or low == high else f"{mean} [{low}, {high}]"


def extrapolation(results: Results, experiment: Any) -> Iterator[PageTable]:
    """Count the seeds that succeed at the last level and budget. They tend to fail outright, which a mean hides."""
    rows = results.table("budgets", experiment=experiment.experiment, probe="picard")
    level, budget = rows.level.max(), rows.budget.max()
    rows, shown, data = select(rows, level=level, budget=budget), [], []
    for variant, label in labels_of(experiment).items():
        scores, cosines = (select(rows, variant=variant, metric=name) for name in ("accuracy", "alignment"))
        if len(scores):
            accuracy, aligned, successes = (
                over_seeds(scores),
                over_seeds(cosines),
                int((scores.value >= _SUCCESS).sum()),
            )
            low, high = share_interval(successes, len(scores))
            share = f"{successes} of {len(scores)} [{low:.0%}, {high:.0%}]"
            shown.append([label, _score_text(accuracy, "accuracy"), share, _cosine(aligned.mean, cosines.value)])
            data.append((variant, accuracy.mean, successes, len(scores), low, high, aligned.mean))
    if shown:
        columns = ["variant", "accuracy", "successes", "n_seeds", "success_low", "success_high", "alignment"]
        yield PageTable(
            f"{experiment.experiment}-extrapolation",
            f"{experiment.title} at {place_text(experiment, level)}, after {budget:,} plain iterations",
            ["Model", "Accuracy (%)", f"Seeds that reach {_SUCCESS:.0%} [exact interval]", "Path independence [range]"],
            shown,
            pd.DataFrame(data, columns=columns),
        )


def _cosine(mean: float, values: pd.Series) -> str:
    """Rows that were reused may have none."""
    return f"{mean:.2f} [{values.min():.2f}, {values.max():.2f}]".replace("-", "−") if values.notna().any() else "–"


def convergence(results: Results) -> Iterator[PageTable]:
    """Give each DEQ's share of solves that meet their tolerance. A gradient that solves nothing has no backward one."""
    keys = ["experiment", "variant"]
    training = results.table("curves", phase="train").groupby(keys)
    tested = results.table("metrics", probe="native", metric="converged")
    shares = {
        "Forward, in training": training.converged.mean(),
        "Backward, in training": training.backward_converged.mean(),
        "Forward, tested without shift": select(tested, in_distribution=True).groupby(keys).value.mean(),
        "Forward, tested under shift": select(tested, in_distribution=False).groupby(keys).value.mean(),
    }
    solving = set(zip(tested.experiment, tested.variant, strict=True))
    models = {
        (each.experiment, variant): f"{each.title}: {label}"
        for each in results.experiments()
        for variant, label in labels_of(each).items()
        if (each.experiment, variant) in solving
    }
    if models:
        data = pd.DataFrame(shares).reindex(pd.MultiIndex.from_tuples(models, names=keys))
        cells = {name: ["–" if pd.isna(share) else percent(share) for share in data[name]] for name in shares}
        data.columns = pd.Index(["forward_training", "backward_training", "forward_unshifted", "forward_shifted"])
        title = "Solves that meet their tolerance (%), over all seeds"
        yield PageTable.of("convergence", title, {"Model": list(models.values()), **cells}, data.reset_index())


def _detectors(results: Results, experiment: Any) -> Iterator[PageTable]:
    """Set each reading beside the two detectors that need no Gram statistics, where the claims are judged."""
    where = {"experiment": experiment.experiment, "level": experiment.claim_level}
    (deviations, detected), rows = (select(table, **where) for table in all_readings(results)), []
    for (other, reading), steps in deviations.groupby(["other_definition", "reading"]):
        last = steps[steps.step == steps.groupby(["variant", "seed"]).step.transform("max")]
        aurocs = select(detected, metric="gram_auroc", other_definition=other, reading=reading)
        name = f"Gram deviation, {reading_text(reading, other)}"
        rows.append(_by_variant(aurocs, name).join(last.groupby("variant").share_deviating.mean()))
    for metric, name in (("norm_auroc", "the state's norm"), ("softmax_auroc", "top softmax probability")):
        rows.append(_by_variant(select(detected, metric=metric), name))
    if len(deviations):
        data = pd.concat(rows).reset_index()
        cells = {"Detector": list(data.detector.unique())}
        for variant, label in labels_of(experiment).items():
            part = select(data, variant=variant).set_index("detector").reindex(cells["Detector"])
            cells[label] = list(map(_cell, part.auroc, part.share_deviating))
        place = f"{experiment.title} at {place_text(experiment, experiment.claim_level)}"
        title = f"{place}: AUROC, and in brackets the share of inputs whose last step deviates"
        yield PageTable.of(f"{experiment.experiment}-detectors", title, cells, data)


def _by_variant(rows: pd.DataFrame, detector: str) -> pd.DataFrame:
    return rows.groupby("variant").value.mean().to_frame("auroc").assign(detector=detector)


def _cell(auroc: float, share: float) -> str:
    return number(auroc, 2) + (f" [{percentage(share)}]" if pd.notna(share) else "")


def _chosen_settings(results: Results, experiment: Any) -> Iterator[PageTable]:
    rows = results.table("search", experiment=experiment.experiment, chosen=True)
    if len(rows):
        columns = ("lr", "weight_decay", "penalty", "validation_accuracy", "validation_loss")
        cells = {"Model": list(rows.variant.map(labels_of(experiment)))}
        cells |= {plain(column).capitalize(): list(map(number, rows[column])) for column in columns}
        further = [plain(further_keys(point_of(row))) for row in rows.to_dict("records")]
        cells |= {"Further settings": further} if any(further) else {}
        title = f"{experiment.title}: settings chosen on validation data at the training levels"
        yield PageTable.of(f"{experiment.experiment}-chosen-settings", title, cells, rows)


def _worked_examples(results: Results, experiment: Any) -> Iterator[PageTable]:
    """Show the first test example at the last training level and at the first shifted one."""
    examples, labels = results.table("examples", experiment=experiment.experiment), labels_of(experiment)
    levels = [*experiment.train_levels[-1:], *experiment.shifted_levels[:1]]
    first, shown = examples[(examples.seed == examples.seed.min()) & examples.level.isin(levels)], []
    for level, rows in first.groupby("level"):
        texts = {"input": rows.source.iloc[0], "right answer": rows.target.iloc[0]}
        for row in rows.itertuples():
            texts[f"{labels[row.variant]} ({'right' if row.output == row.target else 'wrong'})"] = row.output
        shown += [[place_text(experiment, level), *text] for text in texts.items()]
    if shown:
        title = f"{experiment.title}: a test sequence, and the first seed's answers"
        yield PageTable(f"{experiment.experiment}-examples", title, ["Level", "What", "Sequence"], shown, first, keys=3)
