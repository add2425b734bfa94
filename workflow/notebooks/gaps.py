# ---
# jupyter:
#   deqlab:
#     title: The bound and the measured gaps
#     description: The bound beside the measured gaps of random and trained networks.
#     section: bound_details
#     order: 5
#     needs: [bounds, gaps]
# ---

# %% [markdown]
# The bound beside the measured gaps: Figure 2 of Wu Fung and Berkels.

# %%
from deqlab.reporting import plots
from deqlab.reporting.results import Results, guarantees, select

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
gaps, bounds = results.table("gaps"), results.table("bounds", actual_params=True)
bounds = bounds[bounds.n_samples.isin(gaps.n_samples)]
figure, cells = plots.pair_panels(gaps)
for axes, rows in cells:
    network = select(bounds, dataset=rows.dataset.iloc[0], architecture=rows.architecture.iloc[0])
    published, proven = select(network, constants="estimated", form="published"), guarantees(network)
    axes.plot(published.n_samples, published.bound, color="#0072b2", label="the paper's bound, as we read it")
    axes.plot(published.n_samples, published.c_loss, color="#0072b2", linestyle=":", label="largest loss seen")
    if len(proven):
        axes.plot(proven.n_samples, proven.bound, color="black", label="certified bound")
        axes.plot(
            proven.n_samples, proven.c_loss, color="black", linestyle=":", label="largest possible loss (certified)"
        )
    for colour, weights in (("#8c564b", "random"), ("#17becf", "trained")):
        measured = select(rows, weights=weights)
        axes.plot(measured.n_samples, measured.rms_gap, ".", color=colour, alpha=0.5)
        means = measured.groupby("n_samples").rms_gap.mean()
        axes.plot(means.index, means, color=colour, label=f"gap, {weights} weights")
    axes.set(xscale="log", yscale="log", xlabel="training examples, N", ylabel="loss")
    axes.minorticks_off()

# %%
caption = (
    "The gap is |held-out loss − loss on the N examples|; for random weights, its root mean square over subsamples. "
    "Dots are seeds and lines their means. Each bound says nothing above the dotted line of its own colour, and "
    "only the certified bound is a guarantee."
)
plots.save(figure, output, caption)
