# ---
# jupyter:
#   deqlab:
#     title: Equilibria
#     description: The share of solves that converge, path independence and the spectral radius.
#     section: diagnostics
#     order: 10
#     needs: [equilibria]
# ---

# %% [markdown]
# Convergence, path independence and stability.

# %%
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, select

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
styles = plots.variant_styles(results.experiments())

meanings = {
    "converged": "A solve converges if it stops before its own cap.",
    "alignment": "Alignment is the cosine between the fixed point found from zero and that found from another "
    "example's: at 1, the start does not matter.",
    "spectral_radius": "The spectral radius is the size of the largest eigenvalue of the cell's Jacobian at the final "
    "state: below 1, plain iteration would stay there.",
}
metrics = results.table("metrics", probe="native").dropna(subset="value")
lines = [[(each, metric) for each in results.experiments(having=select(metrics, metric=metric))] for metric in meanings]
figure, cells = plots.panel_rows(lines, height=2.1)
for axes, (experiment, metric) in cells:
    rows = select(metrics, experiment=experiment.experiment, metric=metric)
    within = {"alignment": (-1, 1), "converged": (0, 1)}.get(metric, (0, float("inf")))
    plots.variant_bands(axes, rows, "level", "value", styles, within=within)
    plots.level_axis(axes, experiment)
    axes.set(title=plots.wrapped(experiment.title), ylabel=captions.words(metric))
    if metric == "alignment":
        axes.set_ylim(min(0.9, axes.get_ylim()[0]), 1.005)
    elif metric == "spectral_radius":
        axes.axhline(1, color="0.4", linewidth=0.8)
    else:
        plots.share_axis(axes, "solves that converge")

# %%
plots.save(figure, output, " ".join([*dict.fromkeys(meanings[metric] for _, (_, metric) in cells), captions.BANDS]))
