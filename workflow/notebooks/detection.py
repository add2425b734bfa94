# ---
# jupyter:
#   deqlab:
#     title: Detecting shift
#     description: Gram deviations as a detector of shift, beside the maximum softmax probability.
#     section: gram
#     order: 30
#     needs: [detection]
# ---

# %% [markdown]
# Gram deviations as a detector of shift, beside the maximum softmax probability.

# %%
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, select

# %% tags=["parameters"]
tables: str
output: str

# %%
results = Results(tables)
experiments = results.experiments(having=results.table("detection"))
styles = plots.variant_styles(results.experiments())
figure, grid = plots.panels(2, len(experiments), height=2.3)
findings = []
for column, experiment in zip(grid.T, experiments, strict=True):
    detection = results.table("detection", experiment=experiment.experiment)
    column[0].set_title(plots.literal(experiment.title))
    for axes, metric, label in zip(column, ("auroc", "tnr"), ("AUROC", "TNR at 95% TPR"), strict=True):
        for variant in experiment.variants:
            for detector, style in (("gram", {}), ("softmax", {"linestyle": ":", "marker": ""})):
                rows = select(detection, variant=variant, metric=f"{detector}_{metric}")
                named = styles[variant] | style | {"label": f"{variant}, {detector}"}
                plots.seed_band(axes, rows, "level", "value", within=(0, 1), **named)
        plots.level_axis(axes, experiment)
        axes.set(ylabel=label, ylim=(-0.03, 1.03))
    shifted = select(detection, in_distribution=False)
    gram, softmax = (captions.over_seeds(select(shifted, metric=f"{name}_auroc")) for name in ("gram", "softmax"))
    findings.append(f"{experiment.title}: Gram {gram}, softmax {softmax}.")

# %%
plots.save(
    figure,
    output,
    "Telling each level from the pooled training levels; an AUROC of 0.5 is chance. "
    f"{captions.BANDS} Averaged over shifted levels and variants, the AUROC is, on {' '.join(findings)}",
)
