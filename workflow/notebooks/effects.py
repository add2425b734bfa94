# ---
# jupyter:
#   deqlab:
#     title: The main comparisons
#     description: Each main comparison's difference with its interval, beside its controls.
#     section: answer
#     order: 10
#     needs: [metrics]
# ---

# %% [markdown]
# The hypotheses, and the comparisons under shift, as intervals.

# %%
from matplotlib.ticker import MaxNLocator

from deqlab.experiments.shift.comparisons import main_comparisons, mean_scores
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
styles = plots.variant_styles(results.experiments())

comparisons = main_comparisons(results)
blocks = comparisons or mean_scores(results)
# Each interval takes a line, under the lines of its label.
labels = {title: [plots.wrapped(bar.label, 44) for bar in bars] for title, bars in blocks.items()}
heights = [sum(label.count("\n") + 2.2 for label in own) for own in labels.values()]
figure = plots.blank_figure(4.5, 0.145 * sum(heights) + 0.55 * len(blocks) - 0.3) if blocks else plots.panel_rows([])[0]
if blocks:
    figure.subplots(len(blocks), 1, height_ratios=heights)
for axes, (title, bars), height in zip(figure.axes, blocks.items(), heights, strict=True):
    line = 0.0
    for bar, label in zip(bars, labels[title], strict=True):
        for side, text, align in ((0, label, "left"), (1, captions.estimate(bar.mean, bar.low, bar.high), "right")):
            backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
            axes.text(
                side, line, text, ha=align, va="top", size=8.5, bbox=backing, transform=axes.get_yaxis_transform()
            )
        line += label.count("\n") + 2.2
        colour, marker = styles[bar.variant]["color"], styles[bar.variant]["marker"]
        axes.plot([bar.low, bar.high], [line - 0.85] * 2, color=colour, linewidth=1.6)
        axes.plot(bar.mean, line - 0.85, marker, color=colour, markerfacecolor=colour if bar.decided else "white")
    if comparisons:
        axes.axvline(0, color="0.45", linewidth=0.8, zorder=0)
    axes.set(ylim=(height, 0), yticks=[])
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="x", length=2.5, labelsize=8, pad=2)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.set_title(plots.wrapped(title, 56), size=9, weight="bold", loc="left", pad=4)

# %%
covered = {bar.covers for bars in blocks.values() for bar in bars}
over = "seeds, and over test examples where their scores were kept" if len(covered) > 1 else "".join(covered)
plots.save(
    figure,
    output,
    f"The first model minus the second, with a 95% interval over {over}. A filled mark means that the interval decides "
    "the claim. Each panel has its own scale."
    if comparisons
    else "Each model's mean test score, with a 95% interval over seeds.",
)
