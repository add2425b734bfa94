# ---
# jupyter:
#   deqlab:
#     title: Score against iterations
#     description: The test score against the number of iterations allowed at test time, by solver.
#     section: budgets
#     order: 10
#     needs: [budgets]
# ---

# %% [markdown]
# The test score against the number of iterations allowed at test time, by solver.

# %%
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, solvers_of

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
styles = plots.variant_styles(results.experiments())

lines = []
for experiment in results.experiments(having=results.table("budgets")):
    rows = results.table("budgets", experiment=experiment.experiment)
    asked = results.table("hypotheses", experiment=experiment.experiment).dropna(subset="budget").probe
    probes = dict.fromkeys([*solvers_of(rows), *asked])
    lines += [[(experiment, probe, level) for level in sorted(set(rows.level))] for probe in probes]
figure, cells = plots.panel_rows(lines)
for axes, (experiment, probe, level) in cells:
    rows = results.table("budgets", experiment=experiment.experiment, probe=probe, level=level)
    plots.metric_bands(axes, rows, "budget", experiment.headline, styles)
    place = captions.place_text(experiment, level)
    place += " (trained on)" if level in experiment.train_levels else ""
    axes.set(title=plots.wrapped(f"{experiment.title}\n{place}"), xlabel=f"budget, {captions.PROBES[probe]}")
    plots.doubling_axis(axes)

# %%
plots.save(
    figure,
    output,
    "The budget is the number of iterations allowed at test time. Every model gets the same, whatever it was trained "
    f"with. {captions.BANDS}",
)
