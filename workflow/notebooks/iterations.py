# ---
# jupyter:
#   deqlab:
#     title: Iterations
#     description: The solver's mean iteration count and the share of solves that converge, at each level.
#     section: iterations
#     order: 10
#     needs: [equilibria]
# ---

# %% [markdown]
# Solver iterations at every level. On the built-in tasks, this is Figure 2 of Liang et al.

# %%
import math

from matplotlib.axes import Axes

from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, by_cap, select, sufficient_cap

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
styles = plots.variant_styles(results.experiments())

converged = results.table("metrics", probe="native", metric="converged")
experiments = results.experiments(having=converged)
figure, cells = plots.panel_rows(
    [[(each, metric) for each in experiments] for metric in ("iterations", "converged")], 2.2
)
ends: dict[tuple[Axes, int], tuple[float, float]] = {}
for axes, (experiment, metric) in cells:
    solving = select(converged, experiment=experiment.experiment).variant.unique()
    for index, variant in enumerate(solving):
        metrics, budgets = (
            results.table(name, experiment=experiment.experiment, variant=variant) for name in ("metrics", "budgets")
        )
        cap = experiment.caps[list(experiment.variants).index(variant)]
        caps = by_cap(metrics, budgets, cap)
        # The claims on iterations are judged at these caps, and only for a DEQ whose own cap is listed.
        judged = [sufficient_cap(caps, shifted_only)[0] for shifted_only in (False, True)] if cap else []
        for size, dashes in zip(dict.fromkeys([*judged, cap]), ("-", ":", "--"), strict=False):
            style = styles[variant] | {"linestyle": dashes} | ({} if dashes == "-" else {"label": None})
            rows, within = select(caps[size], metric=metric), (0, 1 if metric == "converged" else math.inf)
            plots.seed_band(axes, rows, "level", "value", within, (index, len(solving)), **style)
            if metric == "iterations" and size and (index == 0 or size != cap):
                last = select(rows, level=rows.level.max())
                ends.setdefault((axes, size), (last.level.max(), last.value.mean()))
    axes.set(title=plots.wrapped(experiment.title), ylabel="mean iterations")
    if metric == "converged":
        plots.share_axis(axes, "solves that converge")
    plots.level_axis(axes, experiment)
for (axes, size), end in ends.items():
    axes.annotate(f"cap {size:,}", end, (-5, 3), textcoords="offset points", ha="right", size=8.5)

# %%
plots.save(
    figure,
    output,
    "How often a DEQ applies its cell to an input, and the share of inputs on which it stops before its cap. "
    "Where that share is low, the mean measures the cap. So the solid line, on which the rise is judged, has the "
    f"smallest cap at which most solves converge. {captions.BANDS} {captions.BOUNDARY}",
)
