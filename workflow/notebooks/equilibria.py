# ---
# jupyter:
#   deqlab:
#     title: Equilibria
#     description: Path independence, the spectral radius, and the share of spurious equilibria.
#     section: diagnostics
#     order: 10
#     needs: [equilibria]
# ---

# %% [markdown]
# Path independence, stability, and spurious equilibria.

# %%
import pandas as pd

from deqlab.reporting import captions, plots
from deqlab.reporting.results import MIN_CONVERGED_SAMPLES, Results, all_readings, over_seeds, select

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
styles = plots.variant_styles(results.experiments())

meanings = {
    "alignment": "Alignment is the cosine between the fixed point found from zero and that found from another "
    "example's: at 1, the start does not matter.",
    "spectral_radius": "The spectral radius is the size of the largest eigenvalue of the cell's Jacobian at the final "
    "state: below 1, plain iteration would stay there.",
    "spurious_share": "Spurious equilibria are converged samples whose final Gram deviation exceeds the 99th "
    "percentile of held-out data at the training levels. "
    f"As in the claim, a seed counts where at least {MIN_CONVERGED_SAMPLES} samples converge.",
}
metrics, detection = results.table("metrics", probe="native"), all_readings(results)[1]
lines = [
    [
        (experiment, metric, rows)
        for experiment in results.experiments()
        if len(rows := select(metrics, experiment=experiment.experiment, metric=metric).dropna(subset="value"))
    ]
    for metric in ("alignment", "spectral_radius")
]
spurious = select(detection, metric="spurious_share").query(f"n >= {MIN_CONVERGED_SAMPLES}")
readings = spurious.groupby(["experiment", "other_definition", "reading"])
lines.append([(results.experiment(name), "spurious_share", rows) for (name, _, _), rows in readings])
figure, cells = plots.panel_rows(lines, height=2.1)
for axes, (experiment, metric, rows) in cells:
    within = {"alignment": (-1, 1), "spurious_share": (0, 1)}.get(metric, (0, float("inf")))
    plots.variant_bands(axes, rows, "level", "value", styles, within=within)
    plots.level_axis(axes, experiment)
    axes.set(title=plots.wrapped(experiment.title), ylabel=captions.words(metric))
    if metric == "alignment":
        axes.set_ylim(min(0.9, axes.get_ylim()[0]), 1.005)
    elif metric == "spectral_radius":
        axes.axhline(1, color="0.4", linewidth=0.8)
    else:
        if len(results.table("claims", claim="few_spurious_equilibria", experiment=experiment.experiment)):
            axes.axhline(0.05, color="0.4", linestyle=":", label="the claim's limit")
        reading = captions.reading_text(rows.reading.iloc[0], rows.other_definition.iloc[0])
        axes.set_title(plots.wrapped(f"{experiment.title}\n{reading}"))
        plots.share_axis(axes, "spurious equilibria", full=False)


# %%
def mean_percentage(rows: pd.DataFrame) -> str:
    """Write the mean share over seeds, with the half-width of its interval."""
    share = over_seeds(rows)
    values = [share.mean, share.high - share.mean][: share.count]
    # One decimal would show a small share as zero.
    texts = [captions.number(100 * value, 2) if 0 < share.mean < 0.005 else f"{100 * value:.1f}" for value in values]
    return f"{' ± '.join(texts)}%" if texts else "no result"


findings = []
for row in results.table("claims", claim="few_spurious_equilibria").itertuples():
    experiment = results.experiment(row.experiment)
    where = {"experiment": row.experiment, "variant": row.variant, "level": experiment.spurious_level}
    counts = [
        f"{mean_percentage(rows)} ({captions.reading_text(reading, definition)})"
        for (definition, reading), rows in select(detection, metric="outlier_share", **where).groupby(
            ["other_definition", "reading"]
        )
    ]
    if counts:
        label = captions.label_of(experiment, row.variant)
        findings.append(f" For {label} on {experiment.title}, that count is {captions.listing(counts)}.")
caption = " ".join([*dict.fromkeys(meanings[metric] for _, (_, metric, _) in cells), captions.BANDS])
if findings:
    caption += (
        " The paper's 1.2% is another statistic: the samples over 0.1 standard deviations from the mean deviation."
        f"{''.join(findings)}"
    )
plots.save(figure, output, caption)
