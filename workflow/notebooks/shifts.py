# ---
# jupyter:
#   deqlab:
#     title: Further shifts
#     description: The same models under each further shift.
#     section: shift
#     order: 20
#     needs: [shifts]
# ---

# %% [markdown]
# The same models under each further shift.

# %%
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, select

# %% tags=["parameters"]
tables: str
output: str

# %%
results = Results(tables)
styles = plots.variant_styles(results.experiments())
shown = [
    (experiment, shift, level_name)
    for experiment in results.experiments()
    for shift, level_name in zip(experiment.shifts, experiment.shift_level_names, strict=True)
]
figure, panels = plots.wrapped_panels(len(shown))
findings = []
for axes, (experiment, shift, level_name) in zip(panels, shown, strict=True):
    rows = select(results.table("shifts", experiment=experiment.experiment), shift=shift)
    plots.metric_bands(axes, rows, "level", experiment.headline, styles)
    axes.set(title=plots.literal(f"{experiment.title}: {shift}"), xlabel=plots.literal(level_name))
    if rows.domain.notna().any():
        plots.name_ticks(axes, rows.sort_values("level").domain.unique())
    findings.append(
        f"{experiment.title}, {shift}: {captions.metric_by_variant(rows, experiment.variants, experiment.headline)}."
    )

# %%
plots.save(
    figure,
    output,
    "The same trained models on other test data. None was trained on these shifts. "
    f"{captions.BANDS} Averaged over each shift's levels, on {' '.join(findings)}",
)
