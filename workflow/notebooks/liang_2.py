# ---
# jupyter:
#   deqlab:
#     title: "Liang et al., Figure 2: iterations on harder inputs"
#     description: The DEQ's mean number of iterations at each level of the first paper's tasks.
#     section: replication
#     order: 2
#     needs: [equilibria]
#     only: [blurry_mnist, copy, rewrite]
# ---

# %% [markdown]
# Figure 2 of Liang et al.: the solver's iterations against the input's complexity, for each task.

# %%
from deqlab.reporting import plots, redrawn
from deqlab.reporting.results import Results

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
experiments = redrawn.paper_experiments(results, having=results.table("metrics", probe="native", metric="converged"))
figure, cells = redrawn.task_panels(experiments, [each.title for each in experiments])
for axes, experiment in cells:
    redrawn.iteration_panel(axes, results, experiment)

# %%
plots.save(figure, output, f"{redrawn.ITERATIONS} {redrawn.BANDS}")
