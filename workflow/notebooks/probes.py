# ---
# jupyter:
#   deqlab:
#     title: Probes
#     description: The trained weights under other depth policies.
#     section: diagnostics
#     order: 20
#     needs: [probes]
# ---

# %% [markdown]
# The trained weights under other depth policies.

# %%
import numpy as np

from deqlab.analysis.claims import is_share
from deqlab.analysis.intervals import Interval
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, select

# %% tags=["parameters"]
tables: str
output: str

# %%
results = Results(tables)
experiments = results.experiments(having=results.table("metrics").query("probe != 'native'"))
styles = plots.variant_styles(results.experiments())
probes = ["long", "relative_stop", "swapped"]
figure, grid = plots.panels(3, len(experiments), height=2.1)
findings = []
for (*upper, bottom), experiment in zip(grid.T, experiments, strict=True):
    metrics = results.table("metrics", experiment=experiment.experiment)
    upper[0].set_title(plots.literal(experiment.title))
    changes = {}
    scale, unit = (100, " points") if is_share(experiment.headline) else (1, "")
    change_label = f"{experiment.headline} change{' (points)' * bool(unit)}"
    for axes, familiar in zip(upper, (True, False), strict=True):
        rows = select(metrics, metric=experiment.headline, in_distribution=familiar)
        for offset, variant in zip(np.linspace(-0.2, 0.2, len(experiment.variants)), experiment.variants, strict=True):
            own = select(rows, variant=variant)
            means = {probe: part.groupby("seed").value.mean() for probe, part in own.groupby("probe")}
            for probe in sorted(means.keys() - {"native"}):
                change = Interval.of(scale * (means[probe] - means["native"]))
                axes.errorbar(
                    probes.index(probe) + offset,
                    change.mean,
                    change.high - change.mean,
                    linestyle="",
                    **styles[variant],
                )
                changes[f"{variant} under {probe}, {'in distribution' if familiar else 'shifted'}"] = change.mean
        axes.axhline(0, color="0.6", linewidth=0.8)
        axes.set_xticks(range(len(probes)), probes)
        axes.set(
            xlim=(-0.5, 2.5),
            ylabel=plots.literal(f"{change_label}\n{'training' if familiar else 'shifted'} levels"),
        )
    iterations = select(metrics, metric="iterations")
    relative = select(iterations, probe="relative_stop")
    plots.variant_bands(
        bottom,
        select(iterations[iterations.variant.isin(relative.variant)], probe="native"),
        "level",
        "value",
        styles,
        label=None,
    )
    plots.variant_bands(bottom, relative, "level", "value", styles, linestyle=":", marker="", label="relative_stop")
    plots.level_axis(bottom, experiment)
    bottom.set_ylabel("mean iterations")
    if changes:
        largest = max(changes, key=lambda name: abs(changes[name]))
        findings.append(f"{experiment.title}: {captions.number(changes[largest], 2)}{unit} ({largest}).")

# %%
plots.save(
    figure,
    output,
    "Probes re-evaluate the same weights. long: four times the depth or iteration cap. relative_stop: a tolerance that "
    "does not tighten with length or scale. swapped: the DEQ's cell unrolled, and the others solved to equilibrium. "
    f"Bars and bands are 95% t intervals over seeds. The largest mean change is, on {' '.join(findings)}",
)
