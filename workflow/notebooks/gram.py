# ---
# jupyter:
#   deqlab:
#     title: Deviation against depth
#     description: Gram deviations against depth, in distribution and under shift.
#     section: gram
#     order: 10
#     needs: [gram]
# ---

# %% [markdown]
# Gram deviations against depth, in distribution and under shift: Figure 3 of Liang et al.

# %%
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, select

# %% tags=["parameters"]
tables: str
output: str

# %%
results = Results(tables)
experiments = results.experiments(having=results.table("gram"))
styles = plots.variant_styles(results.experiments())
figure, grid = plots.panels(2, len(experiments))
findings = []
for (top, bottom), experiment in zip(grid.T, experiments, strict=True):
    gram = results.table("gram", experiment=experiment.experiment)
    shifted = select(gram, level=experiment.claim_level)
    at_level = f"{experiment.level_name} = {captions.level_text(experiment, experiment.claim_level)}"
    for axes, rows, place in (
        (top, select(gram, in_distribution=True), "training levels"),
        (bottom, shifted, at_level),
    ):
        plots.step_bands(axes, rows, "log_deviation", styles)
        axes.set(title=plots.literal(f"{experiment.title}: {place}"), ylabel="mean log(1 + deviation)")
    last = shifted[shifted.step == shifted.groupby(["variant", "seed"]).step.transform("max")]
    shares = captions.by_variant(last, experiment.variants, "share_deviating", percent=True)
    findings.append(f"{experiment.title}, {at_level}: {shares}.")

# %%
plots.save(
    figure,
    output,
    "How far the Gram statistics of each solver iterate or layer lie outside their range on the training set. "
    f"{captions.BANDS} Each curve ends at the depth that all its seeds reach. "
    "A solve that hits the cap ends on its best iterate. "
    f"At the last step, the share of examples that deviate at all is, on {' '.join(findings)}",
)
