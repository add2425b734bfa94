# ---
# jupyter:
#   deqlab:
#     title: The bound and the measured gaps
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
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
gaps, bounds = results.table("gaps"), results.table("bounds", actual_params=True)
bounds = bounds[bounds.n_samples.isin(gaps.n_samples)]
figure, cells = plots.pair_panels(gaps)
for axes, rows in cells:
    own = select(bounds, dataset=rows.dataset.iloc[0], architecture=rows.architecture.iloc[0])
    published, proven = select(own, constants="estimated", form="published"), guarantees(own)
    axes.plot(published.n_samples, published.bound, color="black", label="bound, as in the paper")
    if len(proven):
        axes.plot(proven.n_samples, proven.bound, color="black", linestyle="--", label="bound, certified and corrected")
        axes.plot(
            proven.n_samples, proven.c_loss, color="0.45", linestyle=":", label="largest possible loss (certified)"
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
    "Dots are seeds and lines their means. Only a dashed bound is a guarantee, and above the dotted line it says "
    "nothing."
)
if len(paired := gaps.merge(guarantees(bounds), on=["dataset", "architecture", "n_samples"]).dropna(subset="gap")):
    caption += f" The certified bound is at least {captions.number((paired.bound / paired.gap).min())} times every gap."
plots.save(figure, output, caption)
