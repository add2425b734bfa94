# ---
# jupyter:
#   deqlab:
#     title: Score against size and compute
#     description: Each model's test score against its weights, its training FLOPs and its test FLOPs.
#     section: block
#     per_experiment: true
#     order: 15
#     needs: [sweeps]
# ---

# %% [markdown]
# Is one kind of model better at the same size, or for the same compute?

# %%
import numpy as np
from matplotlib.ticker import EngFormatter, LogLocator, NullLocator

from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, over_seeds, select

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write
experiment: str = ""

# %%
results = Results(tables)
styles, design = plots.variant_styles(results.experiments()), results.experiment(experiment)

scores = results.table("metrics", experiment=experiment, probe="native", metric=design.headline).dropna(subset="value")
models = results.table("runs", experiment=experiment, status="ok").merge(results.table("costs"), how="left")
names = {"n_params": "trained weights", "train_flops": "training FLOPs", "test_flops": "test FLOPs for one example"}
# A logarithmic axis has no place for zero.
sizes = models.groupby("variant")[list(names)].mean().where(lambda means: means > 0).dropna(axis=1, how="all")
sweeps = dict(zip(design.variants, design.sweeps, strict=True))

figure, cells = plots.panel_rows(
    [[(inside, x) for x in sizes] for inside in (True, False) if (scores.in_distribution == inside).any()], height=2
)
for axes, (inside, x) in cells:
    rows, places = (
        select(scores, in_distribution=inside),
        sizes[x].reindex(design.variants).dropna().sort_values(kind="stable"),
    )
    means = {name: over_seeds(select(rows, variant=name)) for name in design.variants if name in set(rows.variant)}
    for sweep in set(sweeps.values()) - {""}:
        line = [name for name in places.index if name in means and sweeps[name] == sweep]
        axes.plot(places[line], [means[name].mean for name in line], color="0.75", linewidth=0.9, zorder=1)
    for name in (name for name in means if name in places):
        mean, within = means[name], (0, 1) if captions.is_share(design.headline) else (-np.inf, np.inf)
        spread = np.abs(np.clip([[mean.low], [mean.high]], *within) - mean.mean)
        axes.errorbar(places[name], mean.mean, spread, linestyle="", markersize=5, linewidth=0.9, **styles[name])
    # At least a factor of four, so that equal budgets look equal.
    margin = max(1.25, 2 / np.sqrt(places.max() / places.min()))
    axes.set(xscale="log", xlim=(places.min() / margin, places.max() * margin), xlabel=names[x])
    ticks = LogLocator(subs=(1, 2, 5)) if places.max() < 20 * places.min() else LogLocator(numticks=5)
    axes.xaxis.set(major_locator=ticks, minor_locator=NullLocator(), major_formatter=EngFormatter(sep=""))
    label = plots.wrapped(f"{captions.words(design.headline)}\n{'in distribution' if inside else 'under shift'}", 24)
    if captions.is_share(design.headline):
        plots.share_axis(axes, "", full=False)
    axes.set_ylabel(label if x == sizes.columns[0] else "")

# %%
plots.save(
    figure,
    output,
    "Means over levels and seeds, with 95% t intervals. A grey line joins the points of one sweep. Training includes "
    "pretraining, and test FLOPs are measured in distribution. k, M, G and T are 10³, 10⁶, 10⁹ and 10¹².",
)
