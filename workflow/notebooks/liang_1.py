# ---
# jupyter:
#   deqlab:
#     title: "Liang et al., Figure 1: accuracy under shift"
#     description: Test accuracy of the DEQ and the fixed depth at each level of the first paper's tasks.
#     section: replication
#     order: 1
#     needs: [metrics]
#     only: [blurry_mnist, copy, rewrite]
# ---

# %% [markdown]
# Figure 1 of Liang et al.: a panel for each task, with the training levels left of a vertical line.

# %%
from deqlab.reporting import plots, redrawn
from deqlab.reporting.results import Results

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
styles, experiments = (
    plots.variant_styles(results.experiments()),
    redrawn.paper_experiments(results, results.table("metrics")),
)
# Where the scores agree, the DEQ's thin line shows on top of the others.
styles = {
    name: style | ({"zorder": 3, "linewidth": 0.8} if name == "deq" else {"linewidth": 2.4})
    for name, style in styles.items()
}
letters = {"blurry_mnist": "a", "copy": "b", "rewrite": "c"}
figure, cells = redrawn.task_panels(experiments, [f"({letters[each.repeats]}) {each.title}" for each in experiments])
for axes, experiment in cells:
    rows = results.table("metrics", experiment=experiment.experiment, probe="native", metric=experiment.headline)
    # The paper trains at random depths on MNIST alone.
    shown = redrawn.paper_variants(experiment) + ["stochastic"] * (experiment.repeats == "blurry_mnist")
    plots.metric_bands(axes, rows[rows.variant.isin(shown)], "level", experiment.headline, styles)
    plots.level_axis(axes, experiment)
    redrawn.label_row(axes, axes.get_ylabel())

# %%
caption = "A string counts only if all of it is right. Training levels are left of the dashed line."
plots.save(figure, output, f"{caption} {redrawn.BANDS}")
