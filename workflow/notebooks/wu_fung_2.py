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
from deqlab.reporting import captions, plots, redrawn
from deqlab.reporting.results import Results

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
gaps, constants = results.table("gaps"), results.table("constants")
gaps = gaps[redrawn.on_paper_mnist(results, gaps)]
figure, cells = plots.pair_panels(gaps)
for axes, rows in cells:
    redrawn.gap_panel(axes, results, rows)

# %%
sizes, scale = constants[redrawn.on_paper_mnist(results, constants)].n_params, ""
if len(gaps) and len(sizes):
    weights, seeds = captions.span(sizes, "{:,.0f}".format), captions.counted(gaps.seed.nunique(), "seed")
    scale = f"Our networks have {weights} weights and {seeds}, with N up to {gaps.n_samples.max():,}."
plots.save(figure, output, f"{redrawn.GAPS} {scale} {captions.BANDS}")
