# ---
# jupyter:
#   deqlab:
#     title: The bound and the measured gaps
#     description: The bound beside the measured gaps of random and trained networks.
#     section: bound_details
#     order: 5
#     needs: [bounds, gaps]
#     without: [mnist]
# ---

# %% [markdown]
# The bound beside the measured gaps, for the networks that `wu_fung_2` leaves out.

# %%
from deqlab.reporting import captions, plots, redrawn
from deqlab.reporting.results import Results

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
gaps = results.table("gaps")
figure, cells = plots.pair_panels(gaps[~redrawn.on_paper_mnist(results, gaps)])
for axes, rows in cells:
    redrawn.gap_panel(axes, results, rows)

# %%
plots.save(figure, output, f"{redrawn.GAPS} {captions.BANDS}")
