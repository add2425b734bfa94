"""An experiment's tables in the appendix, and the parts there that hold figures of the whole run."""

from collections.abc import Iterator
from typing import Any

from deqlab.experiments.shift import extrapolation, readings, scores
from deqlab.reporting.captions import labels_of, number, place_text
from deqlab.reporting.results import Results
from deqlab.reporting.section import Block
from deqlab.reporting.sheets import Sheet
from deqlab.reporting.terms import plain

FIGURES = [
    Block(name="inputs", title="What the tasks look like", places=["inputs"]),
    Block(name="scores", title="Scores, differences and further shifts", places=["shift"]),
    Block(name="iterations", title="Iterations, and what more of them buy", places=["iterations", "budgets"]),
    Block(
        name="gram",
        title="Inside the networks",
        about="Liang et al. pool a DEQ's ranges, use every product, and take the plain mean. Our verdicts take the "
        "mean of log(1 + deviation), from row sums unless they say otherwise. So they can fail to reproduce that "
        "result, and cannot refute it. Below an AUROC of 0.6 we judge no claim, as the deviations miss the shift "
        "itself. That rule is partly circular, since the paper claims that a DEQ's shifted inputs go undetected.",
        places=["gram"],
    ),
    Block(name="diagnostics", title="Training, and the solvers' behaviour", places=["diagnostics"]),
]
_FURTHER_METRICS = ("iterations", "converged", "token_accuracy", "greedy_agreement")


def sheets(results: Results, experiment: Any) -> Iterator[Sheet]:
    yield _models(results, experiment)
    found = [
        *scores.level_scores(results, experiment, experiment.headline, *experiment.own_metrics),
        *scores.commonest_shares(results, experiment),
        *scores.shift_scores(results),
        *scores.budget_scores(results),
        *scores.level_scores(results, experiment, *_FURTHER_METRICS),
    ]
    yield from (own.sheet() for own in found if own.experiment.experiment == experiment.experiment)
    for sheets_of in (extrapolation.sheets, readings.detector_sheets, _chosen_settings, _worked_examples):
        yield from sheets_of(results, experiment)


def _models(results: Results, experiment: Any) -> Sheet:
    sizes = results.table("runs", experiment=experiment.experiment).groupby("variant").n_params.max()
    cells = {"Model": list(experiment.labels), "What it does": list(experiment.descriptions)}
    cells["Weights"] = [number(size, 9) for size in sizes.reindex(experiment.variants)]
    return Sheet.of(f"{experiment.experiment}-models", f"{experiment.title}: the models", cells, keys=2)


def _chosen_settings(results: Results, experiment: Any) -> Iterator[Sheet]:
    if len(rows := results.table("search", experiment=experiment.experiment, chosen=True)):
        columns = ("lr", "weight_decay", "penalty", "validation_accuracy", "validation_loss")
        cells = {"Model": list(rows.variant.map(labels_of(experiment)))}
        cells |= {plain(column).capitalize(): list(map(number, rows[column])) for column in columns}
        title = f"{experiment.title}: settings chosen on validation data at the training levels"
        yield Sheet.of(f"{experiment.experiment}-chosen-settings", title, cells, rows)


def _worked_examples(results: Results, experiment: Any) -> Iterator[Sheet]:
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
        yield Sheet(f"{experiment.experiment}-examples", title, ["Level", "What", "Sequence"], shown, first, keys=3)
