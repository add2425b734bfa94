# ---
# jupyter:
#   deqlab:
#     title: "Wu Fung and Berkels, Figure 2: the bound and the gaps on MNIST"
#     description: The bound beside the measured gaps of random and trained networks on MNIST.
#     section: replication
#     order: 6
#     needs: [bounds, gaps]
#     only: [mnist]
# ---

# %% [markdown]
# Figure 2 of Wu Fung and Berkels, in its colours: the bound in blue, and random weights' gap in orange.

# %%
from deqlab.reporting import plots, redrawn
from deqlab.reporting.results import Results

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
gaps = results.table("gaps")
gaps = gaps[redrawn.on_paper_mnist(results, gaps)]
figure, cells = plots.pair_panels(gaps)
for axes, rows in cells:
    redrawn.gap_panel(axes, results, rows)

# %%
plots.save(figure, output, f"{redrawn.GAPS} {redrawn.BANDS}")
