# ---
# jupyter:
#   deqlab:
#     title: Scores
#     description: Each model's test score at each level, with every seed.
#     section: block
#     per_experiment: true
#     order: 10
#     needs: [metrics]
# ---

# %% [markdown]
# One experiment's test score at every level, with every seed. On the built-in tasks, this is Figure 1 of Liang et al.

# %%
from deqlab.analysis.claims import is_share
from deqlab.experiments.shift.scores import SOLVERS, solvers_of
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, select

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write
experiment: str = ""

# %%
results = Results(tables)
styles, own = plots.variant_styles(results.experiments()), results.experiment(experiment)

# Scores of rules that need no model.
references = {"floor_accuracy": "input returned unchanged", "lookup_accuracy": "looking up the last letters"}
panels = {"as trained": results.table("metrics", experiment=experiment, probe="native")}
if len(budgets := results.table("budgets", experiment=experiment)):
    solver, budget = solvers_of(budgets)[0], budgets.budget.max()
    panels[f"budget {budget:,}, {SOLVERS[solver]}"] = select(budgets, probe=solver, budget=budget)
figure = plots.blank_figure(4.5, 1.1 + 1.25 * len(panels))
grid = figure.subplots(len(panels), 1, sharex=True, squeeze=False)[:, 0]
for axes, (title, rows) in zip(grid, panels.items(), strict=True):
    scores = select(rows, metric=own.headline).dropna(subset="value")
    present = [variant for variant in own.variants if variant in set(scores.variant)]
    for index, variant in enumerate(present):
        # The first model is drawn on top, and thinner, so that one with the same scores still shows.
        style = styles[variant] | {"zorder": 3 - index / len(present), "linewidth": 1.6 if index else 1.1}
        plots.every_seed(axes, select(scores, variant=variant), "level", "value", (index, len(present)), **style)
    for metric, label in references.items():
        plots.seed_band(axes, select(rows, metric=metric), "level", "value", color="0.4", linestyle=":", label=label)
    axes.set(ylabel=plots.wrapped(captions.words(own.headline), 20), title=title if len(panels) > 1 else "")
    if is_share(own.headline):
        plots.share_axis(axes, axes.get_ylabel(), full=scores.value.min() < 0.2)
    plots.level_axis(axes, own)
    axes.label_outer()

# %%
plots.save(figure, output, "Faint: each seed. The dashed line marks the shift.")
