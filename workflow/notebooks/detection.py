# ---
# jupyter:
#   deqlab:
#     title: Detecting shift
#     description: Gram deviations as a detector of shift, beside the state's norm and the maximum softmax probability.
#     section: gram
#     order: 50
#     needs: [detection]
# ---

# %% [markdown]
# Gram deviations as a detector of shift, beside the state's norm and the maximum softmax probability.

# %%
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, all_readings, select

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
styles = plots.variant_styles(results.experiments())

detection = select(all_readings(results)[1], other_definition="")
detectors = {
    "pooled Gram deviation": select(detection, metric="gram_auroc", reading="pooled"),
    "per-step Gram deviation": select(detection, metric="gram_auroc", reading="per_step"),
    "state's norm": select(detection, metric="norm_auroc"),
    "top softmax probability": select(detection, metric="softmax_auroc"),
}
figure, cells = plots.panel_rows(
    [
        [
            (experiment, detector, rows)
            for experiment in results.experiments()
            if len(rows := select(aurocs, experiment=experiment.experiment))
        ]
        for detector, aurocs in detectors.items()
    ]
)
findings: dict[str, list[str]] = {}
for axes, (experiment, detector, rows) in cells:
    plots.variant_bands(axes, rows, "level", "value", styles, within=(0, 1))
    axes.axhline(0.5, color="0.4", linestyle=":", label="chance")
    plots.level_axis(axes, experiment)
    axes.set(title=plots.wrapped(f"{experiment.title}\n{detector}"), ylabel="AUROC", ylim=(-0.03, 1.03))
    shifted = select(rows, in_distribution=False)
    if len(shifted):
        findings.setdefault(experiment.title, []).append(f"{shifted.value.mean():.2f} by the {detector}")

# %%
caption = (
    "AUROC is the chance that a detector finds an input of this level less familiar than one of the training levels. "
    + captions.BANDS
)
for title, means in findings.items():
    caption += f" On {title}, it averages {captions.listing(means)} under shift."
plots.save(figure, output, caption)
