# ---
# jupyter:
#   deqlab:
#     title: "Wu Fung and Berkels, Figure 1: the bound for CT"
#     description: The bound against the number of examples and of weights, for three architectures on CT.
#     section: replication
#     order: 5
#     needs: [bounds]
#     only: [ct]
# ---

# %% [markdown]
# Figure 1 of Wu Fung and Berkels: the bound against N for several p, by data set and architecture.

# %%
from deqlab.reporting import plots, redrawn
from deqlab.reporting.results import Results

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
bounds = results.table("bounds")
chosen = results.table("constants", in_paper=True)
bounds = bounds[redrawn.on_paper_ct(results, bounds) & bounds.dataset.isin(chosen.dataset)]
figure, cells = plots.pair_panels(bounds)
for axes, rows in cells:
    redrawn.bound_panel(axes, rows)

# %%
caption = "Solid lines are our reading of their bound, for p weights. Only a dashed one is a guarantee."
if "lodopab" not in set(chosen.paper_data):
    caption += " This run lacks their LoDoPaB data."
plots.save(figure, output, caption)
