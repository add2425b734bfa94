# ---
# jupyter:
#   deqlab:
#     title: Iterations in superseded experiments
#     description: The solver's mean iteration count at each level of the superseded experiments.
#     section: iterations
#     order: 11
#     needs: [superseded_equilibria]
# ---

# %% [markdown]
# Solver iterations at every level, for the experiments that a later one has replaced.

# %%
from deqlab.reporting import captions, plots, redrawn
from deqlab.reporting.results import Results

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
converged = results.table("metrics", probe="native", metric="converged")
figure, cells = plots.panel_rows([redrawn.other_experiments(results, having=converged, earlier=True)])
for axes, experiment in cells:
    redrawn.iteration_panel(axes, results, experiment)
    axes.set_title(plots.wrapped(experiment.title))

# %%
plots.save(figure, output, f"{redrawn.ITERATIONS} {captions.BANDS} {captions.BOUNDARY}")
