# ---
# jupyter:
#   deqlab:
#     title: Gram deviations
#     description: Gram deviations against depth, in distribution and under shift, and the share of spurious equilibria.
#     section: details
#     per_experiment: true
#     order: 20
#     needs: [gram]
# ---

# %% [markdown]
# One experiment's Gram deviations as its verdicts measure them, under each reading.

# %%
from deqlab.reporting import captions, plots
from deqlab.reporting.results import MIN_CONVERGED_SAMPLES, Results, all_readings, select

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write
experiment: str = ""

# %%
results = Results(tables)
styles, design = plots.variant_styles(results.experiments()), results.experiment(experiment)
gram, detection = (select(rows, experiment=experiment) for rows in all_readings(results))

places = {"training levels": {"in_distribution": True}}
places[captions.place_text(design, design.claim_level)] = {"level": design.claim_level}
# A single layer has no curve.
gram = gram[(gram.variant != design.depth_one) | (gram.step.max() == 1)]
lines = [
    [
        (f"{place}\n{captions.reading_text(reading, definition)}", rows)
        for (definition, reading), rows in select(gram, **where).groupby(["other_definition", "reading"])
    ]
    for place, where in places.items()
]
spurious = select(detection, metric="spurious_share").query(f"n >= {MIN_CONVERGED_SAMPLES}")
figure, cells = plots.panel_rows([*lines, [("", spurious)] * bool(len(spurious))], height=2)
for axes, (title, rows) in cells:
    if title:
        plots.step_bands(axes, rows, "log_deviation", styles)
        axes.set(title=plots.wrapped(title), ylabel="mean log(1 + deviation)")
        continue
    for index, ((definition, reading), part) in enumerate(rows.groupby(["other_definition", "reading"])):
        dashes = ("-", "--", "-.", ":")[index]
        plots.variant_bands(axes, part, "level", "value", styles, within=(0, 1), linestyle=dashes, label=None)
        axes.plot(
            [], [], color="0.4", linestyle=dashes, label=f"spurious, {captions.reading_text(reading, definition)}"
        )
    axes.axhline(0.05, color="0.8", linewidth=0.8, zorder=0)
    plots.level_axis(axes, design)
    plots.share_axis(axes, "spurious equilibria", full=False)

# %%
caption = (
    "How far the Gram statistics of each solver iterate or layer lie outside their range on the training set, which "
    f"is pooled over depth or taken per step. {captions.BANDS} Each curve ends at the depth that all its seeds reach."
)
if len(spurious):
    caption += (
        " Spurious equilibria are converged samples whose final deviation exceeds the 99th percentile of held-out data "
        f"at the training levels. A seed counts where at least {MIN_CONVERGED_SAMPLES} samples converge, and the grey "
        "line is the claim's limit of 5%."
    )
plots.save(figure, output, caption)
