# ---
# jupyter:
#   deqlab:
#     title: Score against test-time iterations
#     description: Each model's test score when its cell is applied so many times.
#     section: block
#     per_experiment: true
#     order: 20
#     needs: [budgets, own_task]
# ---

# %% [markdown]
# Does a model gain from more iterations at test time than it was trained with?

# %%
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, over_seeds, select, solvers_of

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write
experiment: str = ""

# %%
results = Results(tables)
styles, design = plots.variant_styles(results.experiments()), results.experiment(experiment)

budgets = results.table("budgets", experiment=experiment, metric=design.headline)
solver = solvers_of(budgets)[0]
as_trained = results.table("metrics", experiment=experiment, metric=design.headline, probe="native")
figure, cells = plots.panel_rows([sorted(set(budgets.in_distribution), reverse=True)], height=2)
for axes, inside in cells:
    plots.metric_bands(axes, select(budgets, probe=solver, in_distribution=inside), "budget", design.headline, styles)
    for name, rows in select(as_trained, in_distribution=inside).groupby("variant"):
        if name not in set(budgets.variant):
            axes.axhline(over_seeds(rows).mean, linestyle=":", color=styles[name]["color"], label=styles[name]["label"])
    axes.set(title="in distribution" if inside else "under shift", xlabel=f"budget, {captions.PROBES[solver]}")
    plots.doubling_axis(axes)

# %%
dotted = " A dotted line is a model whose depth cannot change." * bool(set(as_trained.variant) - set(budgets.variant))
plots.save(
    figure,
    output,
    f"Means over levels. Every model gets the same iterations, however it was trained.{dotted} {captions.BANDS}",
)
