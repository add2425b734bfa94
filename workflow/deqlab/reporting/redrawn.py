"""The rows that the papers' figures are redrawn from, and the panels that those share with our own figures."""

import math
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from deqlab.reporting import captions, plots
from deqlab.reporting.notebooks import PAPER_ARCHITECTURES
from deqlab.reporting.results import Results, all_readings, by_cap, guarantees, select, sufficient_cap
from deqlab.reporting.superseding import closest, repeating, superseded

ITERATIONS = (
    "A solid line has the first cap on iterations at which most solves converge, or the last. Notes give that share."
)
GAPS = "A bound says nothing above the dotted line of its colour. Random weights' gap is a root mean square."
# Shorter than `captions.BANDS`, since the page shows these figures together.
BANDS = "Bands are 95% intervals over seeds."
_BLUE, _ORANGE, _GREEN = "#0072b2", "#e69f00", "#009e73"


def paper_experiments(results: Results, having: pd.DataFrame) -> list[Any]:
    """Return the closest repeats in `results` of each task of Liang et al., of those with some of the rows `having`."""
    # The three names sort as the paper has them.
    tasks = sorted({each.repeats for each in repeating(results)})
    return [each for task in tasks for each in closest(results, task, having)]


def other_experiments(results: Results, having: pd.DataFrame, earlier: bool = False) -> list[Any]:
    """Return the experiments of `results` that have some of the rows `having`, without the `paper_experiments`.

    They are those that still stand, or with `earlier` those that are superseded.
    """
    repeated, replaced = {each.experiment for each in paper_experiments(results, having)}, superseded(results)
    others = (each for each in results.experiments(having) if each.experiment not in repeated)
    return [each for each in others if (each.experiment in replaced) == earlier]


def task_panels(experiments: list[Any], titles: list[str]) -> tuple[Figure, list[tuple[Axes, Any]]]:
    """Return a figure with a panel for each of the `experiments` under its one of the `titles`, and the panels' axes.

    A task may have two readings, so four panels share the width of the paper's three.
    """
    is_narrow = len(experiments) == 4
    if is_narrow:
        figure = plots.blank_figure(7.2, 2.2)
        cells = list(zip(figure.subplots(1, 4), experiments, strict=True))
    else:
        figure, cells = plots.panel_grid([experiments])
    for (axes, _), title in zip(cells, titles, strict=True):
        axes.set_title(plots.wrapped(title, 19 if is_narrow else 22))
    return figure, cells


def label_row(axes: Axes, label: str) -> None:
    """Give the y axis of `axes` this `label` if it is the first of its row, and otherwise none."""
    spec = axes.get_subplotspec()
    axes.set_ylabel(label if not spec or spec.is_first_col() else "")


def on_paper_ct(results: Results, rows: pd.DataFrame) -> pd.Series:
    """Say which `rows` of a table on the bound in `results` have CT data and an architecture of Wu Fung and Berkels."""
    constants = results.table("constants")
    ct = constants.dataset[constants.paper_data.isin(["ellipses", "lodopab"])]
    return rows.dataset.isin(ct) & rows.architecture.isin(PAPER_ARCHITECTURES)


def on_paper_mnist(results: Results, rows: pd.DataFrame) -> pd.Series:
    """Say which `rows` of a table on the bound in `results` have MNIST and an architecture of Wu Fung and Berkels."""
    mnist = results.table("claims", experiment="bounds", in_paper=True).dataset
    return rows.dataset.isin(mnist) & rows.architecture.isin(PAPER_ARCHITECTURES)


def paper_variants(experiment: Any) -> list[str]:
    """Return the variants of an `experiment` that the claims of Liang et al. compare: its DEQs, and the fixed depth."""
    caps = zip(experiment.variants, experiment.caps, strict=True)
    return [variant for variant, cap in caps if cap or variant == "fixed"]


def iteration_panel(axes: Axes, results: Results, experiment: Any) -> None:
    """Draw on `axes` the mean iterations of each DEQ of an `experiment` in `results`, against the level."""
    styles, name = plots.variant_styles(results.experiments()), experiment.experiment
    solving = results.table("metrics", experiment=name, probe="native", metric="converged").variant.unique()
    notes = []
    for index, variant in enumerate(solving):
        metrics, budgets = (results.table(table, experiment=name, variant=variant) for table in ("metrics", "budgets"))
        cap = experiment.caps[list(experiment.variants).index(variant)]
        caps = by_cap(metrics, budgets, cap)
        # The claims on iterations are judged at these caps, and only for a DEQ whose own cap is listed.
        judged = [sufficient_cap(caps, shifted_only)[0] for shifted_only in (False, True)] if cap else []
        kinds = ("solid", "dotted", "dashdot")
        for size, kind in zip(dict.fromkeys([*judged, cap]), kinds, strict=False):
            style: dict[str, Any] = styles[variant] | {"linestyle": kind} | ({} if kind == "solid" else {"label": None})
            rows = select(caps[size], metric="iterations")
            plots.seed_band(axes, rows, "level", "value", series=(index, len(solving)), **style)
            if size and (index == 0 or kind == "solid"):
                share = select(caps[size], metric="converged").value.mean()
                mark = {"solid": "—", "dotted": "···", "dashdot": "–·"}[kind]
                notes.append((f"{mark} cap {size:,}: {share:.0%}", style["color"]))
    text: dict[str, Any] = {"va": "top", "size": 8.5, "bbox": {"facecolor": "white", "edgecolor": "none", "pad": 1}}
    for line, (note, colour) in enumerate(notes):
        axes.annotate(note, (0, 1), (4, -11 * line), "axes fraction", "offset points", color=colour, **text)
    # The notes stand above the curves, and each takes up to a sixth of a small panel.
    axes.set_ylim(0, axes.get_ylim()[1] * 1.17 ** len(notes))
    label_row(axes, "mean iterations")
    plots.level_axis(axes, experiment)


def paper_deviations(results: Results) -> pd.DataFrame:
    """Return the Gram deviations of the closest repeat on MNIST in `results`, by the paper's definition if it can."""
    rows = all_readings(results)[0]
    rows = rows[rows.experiment.isin([each.experiment for each in closest(results, "blurry_mnist", rows)[:1]])]
    return select(rows, definition="triangle") if "triangle" in set(rows.definition) else rows


def deviation_panel(axes: Axes, results: Results, rows: pd.DataFrame) -> None:
    """Draw on `axes` the plain mean of some `rows` of the `paper_deviations` of `results`, against depth.

    The paper pools a DEQ's ranges over its iterates. It leaves the fixed depth's open, so that is drawn both ways.
    """
    styles = plots.variant_styles(results.experiments())
    rows = rows[rows.variant.isin([name for each in results.experiments(rows) for name in paper_variants(each)])]
    by_layer = select(rows, reading="per_step", variant="fixed")
    plots.step_bands(axes, select(rows, reading="pooled"), "deviation", styles, quartiles=True)
    if len(by_layer):
        label = f"{styles['fixed']['label']}, by layer"
        plots.step_bands(axes, by_layer, "deviation", styles, quartiles=True, linestyle="--", label=label)
    # The means span many powers of ten, and some are zero.
    largest = rows.groupby(["variant", "reading", "step"]).deviation.mean().max()
    if largest > 0:
        axes.set_yscale("symlog", linthresh=1e-3, linscale=0.7)
        axes.locator_params("y", numticks=5)
        axes.minorticks_off()
    label_row(axes, "mean deviation")


def deviation_text(rows: pd.DataFrame) -> str:
    """Say on how few states the `deviation_panel`s of these `rows` rest."""
    share = select(rows, reading="pooled").share_deviating.mean()
    return f"Only {captions.percentage(share)} of states deviate, so a few can set a mean." if share < 0.5 else ""


def bound_panel(axes: Axes, rows: pd.DataFrame) -> None:
    """Draw on `axes` one network's `rows` of `bounds`, against N and for each number of weights."""
    as_published = select(rows, constants="estimated", form="published")
    for index, (n_params, curve) in enumerate(select(as_published, actual_params=False).groupby("n_params")):
        style = plots.series_style(index)
        axes.plot(curve.n_samples, curve.bound, markersize=2.5, label=f"p = {n_params:,}", **style)
    actual, proven = select(as_published, actual_params=True), guarantees(rows)
    axes.plot(actual.n_samples, actual.bound, color="black", label="the network's own p")
    axes.plot(actual.n_samples, actual.c_loss, color="0.45", linestyle=":", label="largest loss seen")
    if len(proven):
        axes.plot(proven.n_samples, proven.bound, color="black", linestyle="--", label="own p, certified bound")
    loss_axes(axes, rows.dataset.iloc[0], "bound")


def estimation_text(results: Results, rows: pd.DataFrame) -> str:
    """Say how the constants behind some `rows` of `bounds` in `results` were estimated."""
    networks = rows[["dataset", "architecture"]].drop_duplicates()
    estimated = results.table("constants", constants="estimated").dropna(subset="draws").merge(networks)
    if estimated.empty:
        return ""
    draws, inputs = (captions.span(counts, "{:,.0f}".format) for counts in (estimated.draws, estimated.n_examples))
    return f"Constants are estimated from {draws} draws of weights and {inputs} inputs."


def gap_panel(axes: Axes, results: Results, rows: pd.DataFrame) -> None:
    """Draw on `axes` one network's `rows` of `gaps`, under its bounds in `results`."""
    dataset, architecture = rows.dataset.iloc[0], rows.architecture.iloc[0]
    bounds = results.table("bounds", actual_params=True, dataset=dataset, architecture=architecture)
    bounds = bounds[bounds.n_samples.isin(rows.n_samples)]
    published = select(bounds, constants="estimated", form="published")
    for part, colour, name, limit in (
        (published, _BLUE, "published bound, as we read it", "largest loss seen"),
        (guarantees(bounds), "black", "our certified bound", "largest possible loss"),
    ):
        if len(part):
            axes.plot(part.n_samples, part.bound, color=colour, label=name)
            axes.plot(part.n_samples, part.c_loss, color=colour, linestyle=":", label=limit)
    for weights, colour, marker in (("random", _ORANGE, "s"), ("trained", _GREEN, "^")):
        style: dict[str, Any] = {"color": colour, "marker": marker, "label": f"gap, {weights} weights"}
        plots.seed_band(axes, select(rows, weights=weights), "n_samples", "rms_gap", **style)
    loss_axes(axes, dataset, "bound or gap")
    # A band that reaches zero runs off the axis.
    lowest = rows.groupby(["weights", "n_samples"]).rms_gap.mean().min()
    if 0 < lowest < math.inf:
        axes.set_ylim(bottom=lowest / 5)


def loss_axes(axes: Axes, dataset: str, quantity: str) -> None:
    """Give `axes` logarithmic scales: N, against a `quantity` in the loss of a `dataset`, which is named if known."""
    units = {"cross-entropy": "cross-entropy, nats", "CT loss": "mean absolute error,\npixels from 0 to 1"}
    unit = units.get(captions.loss_text(dataset), "the task's loss")
    axes.set(xscale="log", yscale="log", xlabel="training examples, N")
    label_row(axes, f"{quantity}\n({unit})")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(LogLocator(numticks=5))
    axes.minorticks_off()
