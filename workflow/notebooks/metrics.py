# ---
# jupyter:
#   deqlab:
#     title: Further metrics
#     description: The task's further metrics, and those that a hypothesis names, at each level.
#     section: shift
#     order: 15
#     needs: [own_metrics]
# ---

# %% [markdown]
# The task's further metrics, and those that a hypothesis names, at each level.

# %%
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, select

# %% tags=["parameters"]
tables: str
output: str

# %%
results = Results(tables)
styles = plots.variant_styles(results.experiments())
shown = [(experiment, metric) for experiment in results.experiments() for metric in experiment.own_metrics]
figure, panels = plots.wrapped_panels(len(shown))
findings = []
for axes, (experiment, metric) in zip(panels, shown, strict=True):
    native = results.table("metrics", experiment=experiment.experiment, probe="native")
    plots.metric_bands(axes, native, "level", metric, styles)
    plots.level_axis(axes, experiment)
    axes.set_title(plots.literal(experiment.title))
    means = captions.metric_by_variant(select(native, in_distribution=False), experiment.variants, metric)
    findings.append(f"{experiment.title}, {metric}: {means}.")

# %%
plots.save(
    figure, output, f"{captions.BANDS} {captions.BOUNDARY} Averaged over the shifted levels, on {' '.join(findings)}"
)
