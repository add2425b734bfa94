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
from deqlab.reporting import captions, plots, redrawn
from deqlab.reporting.results import Results

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
bounds = results.table("bounds")
bounds = bounds[redrawn.on_paper_ct(bounds)]
if "ellipses_128" in set(bounds.dataset):  # the same data at the paper's size
    bounds = bounds[bounds.dataset != "ellipses"]
figure, cells = plots.pair_panels(bounds)
for axes, rows in cells:
    redrawn.bound_panel(axes, rows)

# %%
caption = (
    "How far the loss on new images can exceed that on N training images, for a network of p weights. Solid lines are "
    "our reading of the paper's bound. Only a dashed one is a guarantee. No seed enters a bound, so it has no interval."
)
if len(bounds):
    # The Lipschitz constant of a mean absolute error over side × side pixels is 1 / side.
    sides = captions.span(1 / bounds.l_loss, lambda side: f"{side:.0f} × {side:.0f}")
    caption += f" Our images have {sides} pixels, " + (
        "as in the paper." if sides == "128 × 128" else "and the paper's 128 × 128."
    )
if "lodopab" not in set(bounds.dataset):
    caption += " This run lacks the paper's LoDoPaB data."
plots.save(figure, output, f"{caption} {redrawn.estimation_text(results, bounds)}")
