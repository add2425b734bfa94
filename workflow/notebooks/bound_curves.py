# ---
# jupyter:
#   deqlab:
#     title: The bound at other sizes
#     description: The generalization bound against the sample size, for several parameter counts.
#     section: bound_details
#     order: 10
#     needs: [bounds]
# ---

# %% [markdown]
# The bound against N for several p: Figure 1 of Wu Fung and Berkels.

# %%
import seaborn as sns

from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, guarantees, select

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results, palette = Results(tables), sns.color_palette("colorblind")
bounds = results.table("bounds")
figure, cells = plots.pair_panels(bounds)
for axes, rows in cells:
    as_published = select(rows, constants="estimated", form="published")
    for index, (n_params, curve) in enumerate(select(as_published, actual_params=False).groupby("n_params")):
        axes.plot(curve.n_samples, curve.bound / curve.c_loss, color=palette[index % 10], label=f"p = {n_params:,}")
    actual, proven = select(as_published, actual_params=True), guarantees(rows)
    axes.plot(actual.n_samples, actual.bound / actual.c_loss, color="black", label="the network's own p")
    if len(proven):
        ratios = proven.bound / proven.c_loss
        axes.plot(proven.n_samples, ratios, color="black", linestyle="--", label="own p, certified bound")
    axes.axhline(1, color="0.45", linestyle=":", label="its largest loss")
    axes.set(xscale="log", yscale="log", xlabel="training examples, N", ylabel="bound ÷ largest loss")

# %%
largest = select(guarantees(bounds), n_samples=bounds.n_samples.max())
ratios = largest.bound / largest.c_loss
estimated, effort = results.table("constants", constants="estimated").dropna(subset="draws"), ""
if len(estimated):
    draws, inputs = (captions.span(counts, "{:,.0f}".format) for counts in (estimated.draws, estimated.n_examples))
    effort = (
        f" Estimated constants are maxima over {draws} draws of weights and {inputs} inputs. The paper has 100 and all."
    )
caption = (
    "Solid lines are our reading of the paper's bound, with estimated constants, and with the number of weights, p, "
    "varied and all else held fixed. They are divided by the largest loss seen."
)
if len(ratios):
    caption += (
        " Only the dashed line is a guarantee. It is divided by the largest possible loss, and above 1 it says "
        f"nothing. At N = {bounds.n_samples.max():,} it is {captions.span(ratios)} times the largest possible loss, "
        f"and vacuous in {(ratios > 1).sum()} of {len(ratios)} panels."
    )
if len(ratios) < len(cells):
    caption += " A panel without a dashed line has no guarantee: its task or cell states no constants of its own."
plots.save(figure, output, caption + effort)
