# ---
# jupyter:
#   deqlab:
#     title: The bound at other sizes
#     description: The generalization bound against the sample size, for several parameter counts.
#     section: bound_details
#     order: 10
#     needs: [bounds]
#     without: [ct, mnist]
# ---

# %% [markdown]
# The bound against N for several p, for the networks that the second paper's figures leave out.

# %%
from deqlab.reporting import plots, redrawn
from deqlab.reporting.results import Results

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
bounds = results.table("bounds")
others = bounds[~redrawn.on_paper_ct(results, bounds) & ~redrawn.on_paper_mnist(results, bounds)]
# A user's own data may have the name of the paper's.
bounds = others if len(others) else bounds
figure, cells = plots.pair_panels(bounds)
for axes, rows in cells:
    redrawn.bound_panel(axes, rows)

# %%
caption = (
    "Solid lines are our reading of the bound of Wu Fung and Berkels, with the number of weights, p, varied and all "
    "else held fixed. Only a dashed line is a guarantee, which needs a task and a cell that state their constants."
)
plots.save(figure, output, f"{caption} {redrawn.estimation_text(results, bounds)}")
