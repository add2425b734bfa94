# ---
# jupyter:
#   deqlab:
#     title: The same weights, run otherwise
#     description: The trained weights under other depth policies.
#     section: diagnostics
#     order: 20
#     needs: [probes]
# ---

# %% [markdown]
# The trained weights under other depth policies.

# %%
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, over_seeds, select

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
styles = plots.variant_styles(results.experiments())

names = {"long": "longer", "relative_stop": "relative\nstop", "swapped": "swapped"}
metrics = results.table("metrics")
probed = metrics[metrics.probe != "native"]
experiments = results.experiments(having=probed)
lines = [
    [
        (each, place)
        for each in experiments
        if len(select(probed, experiment=each.experiment, in_distribution=is_training))
    ]
    for place, is_training in (("training", True), ("shifted", False))
]
lines.append([(each, "") for each in results.experiments(having=select(probed, probe="relative_stop"))])
figure, cells = plots.panel_rows(lines, height=2.2)
for axes, (experiment, place) in cells:
    measured = select(metrics, experiment=experiment.experiment)
    if not place:
        iterations = select(measured, metric="iterations")
        relative = select(iterations, probe="relative_stop")
        native = select(iterations[iterations.variant.isin(relative.variant)], probe="native")
        plots.variant_bands(axes, native, "level", "value", styles, label=None)
        plots.variant_bands(axes, relative, "level", "value", styles, linestyle=":", marker="", label=None)
        plots.level_axis(axes, experiment)
        axes.set(title=plots.wrapped(f"{experiment.title}\ndotted: relative stop"), ylabel="mean iterations")
        continue
    rows = select(measured, metric=experiment.headline, in_distribution=place == "training")
    probes, count = [name for name in names if name in set(rows.probe)], len(experiment.variants)
    scale, unit = (100, " (points)") if captions.is_share(experiment.headline) else (1, "")
    for index, variant in enumerate(experiment.variants):
        means = {
            probe: part.groupby("seed").value.mean() for probe, part in select(rows, variant=variant).groupby("probe")
        }
        for probe in (name for name in probes if name in means):
            change = over_seeds((scale * (means[probe] - means["native"])).reset_index())
            x = probes.index(probe) + 0.7 * (index - (count - 1) / 2) / count
            axes.errorbar(x, change.mean, change.high - change.mean, linestyle="", markersize=4, **styles[variant])
    axes.axhline(0, color="0.6", linewidth=0.8)
    axes.set_xticks(range(len(probes)), [names[probe] for probe in probes])
    axes.set(title=plots.wrapped(f"{experiment.title}\n{place} levels"), xlim=(-0.5, len(probes) - 0.5))
    axes.set_ylabel(plots.wrapped(f"change in {captions.words(experiment.headline)}{unit}", 20))

# %%
plots.save(
    figure,
    output,
    "Longer: four times the depth or iteration limit. Relative stop: a tolerance that does not tighten with length or "
    "scale. Swapped: a DEQ's cell is applied a set number of times, and the others' is solved to equilibrium. "
    "Bars and bands are 95% t intervals over seeds.",
)
