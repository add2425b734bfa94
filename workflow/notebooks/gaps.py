# ---
# jupyter:
#   deqlab:
#     title: Measured gaps
#     description: The bound beside the measured gaps of random and trained networks.
#     section: bounds
#     order: 20
#     needs: [bounds, gaps]
# ---

# %% [markdown]
# The bound beside the measured gaps: Figure 2 of Wu Fung and Berkels.

# %%
from deqlab.experiments.bounds.claims import guarantees
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, select

# %% tags=["parameters"]
tables: str
output: str

# %%
results = Results(tables)
gaps, bounds = results.table("gaps"), results.table("bounds", actual_params=True)
bounds = bounds[bounds.n_samples.isin(gaps.n_samples)]
figure, cells = plots.pair_panels(gaps)
for axes, rows in cells:
    own = select(bounds, dataset=rows.dataset.iloc[0], architecture=rows.architecture.iloc[0])
    published, proven = select(own, constants="estimated", form="published"), guarantees(own)
    axes.plot(published.n_samples, published.bound, color=plots.PALETTE[0], label="bound, as in the paper")
    axes.plot(proven.n_samples, proven.bound, color="black", linestyle="--", label="bound, certified and corrected")
    for colour, weights in zip(plots.PALETTE[1:], ("random", "trained"), strict=False):
        measured = select(rows, weights=weights)
        axes.plot(measured.n_samples, measured.rms_gap, ".", color=colour, alpha=0.5)
        means = measured.groupby("n_samples").rms_gap.mean()
        axes.plot(means.index, means, color=colour, label=f"gap, {weights} weights")
    axes.set(xscale="log", yscale="log", xlabel="N", ylabel="loss")

# %%
paired = gaps.merge(guarantees(bounds), on=["dataset", "architecture", "n_samples"])
plots.save(
    figure,
    output,
    "The gap is |held-out loss − loss on N samples|; for random weights, its RMS over subsamples. Dots are seeds and "
    f"lines their means. The certified bound is at least {captions.number((paired.bound / paired.gap).min())} times "
    f"every measured gap, and {captions.number((paired.bound / paired.c_loss).min())} to "
    f"{captions.number((paired.bound / paired.c_loss).max())} times the largest possible loss.",
)
