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
from matplotlib.ticker import LogLocator, NullLocator

from deqlab.experiments.shift.scores import SOLVERS, solvers_of
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
styles = plots.variant_styles(results.experiments())

lines = []
for experiment in results.experiments(having=results.table("budgets")):
    rows = results.table("budgets", experiment=experiment.experiment)
    levels = sorted(set(rows.level))
    shown = [levels[0], *levels[1:][-3:]]
    lines += [[(experiment, probe, level) for level in shown] for probe in solvers_of(rows)]
figure, cells = plots.panel_rows(lines)
for axes, (experiment, probe, level) in cells:
    rows = results.table("budgets", experiment=experiment.experiment, probe=probe, level=level)
    plots.metric_bands(axes, rows, "budget", experiment.headline, styles)
    place = f"{experiment.level_name} {captions.level_text(experiment, level)}"
    place += " (trained on)" if level in experiment.train_levels else ""
    axes.set(title=plots.wrapped(f"{experiment.title}\n{place}"), xlabel=f"budget, {SOLVERS[probe]}")
    axes.set_xscale("log", base=2)
    axes.xaxis.set(major_locator=LogLocator(2, numticks=6), minor_locator=NullLocator(), major_formatter="{x:g}")

# %%
plots.save(
    figure,
    output,
    "The budget is the number of iterations allowed at test time. Every model gets the same, whatever it was trained "
    f"with. Panels show the first level and up to three of the last. {captions.BANDS}",
)
