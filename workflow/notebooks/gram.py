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
# Gram deviations against depth. On the built-in tasks, this is Figure 3 of Liang et al.

# %%
from deqlab.experiments.shift.readings import all_readings
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, select

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
styles = plots.variant_styles(results.experiments())

every = select(all_readings(results)[0], other_definition="")
familiar, shifted, per_step, findings = [], [], [], []
for experiment in results.experiments(having=every):
    gram = select(every, experiment=experiment.experiment, reading="pooled")
    if len(rows := select(gram, in_distribution=True)):
        familiar.append((f"{experiment.title}\ntraining levels, pooled", rows))
    if len(rows := select(gram, level=experiment.claim_level)):
        at_level = f"{experiment.level_name} {captions.level_text(experiment, experiment.claim_level)}"
        shifted.append((f"{experiment.title}\n{at_level}, pooled", rows))
        if len(
            own := select(every, experiment=experiment.experiment, level=experiment.claim_level, reading="per_step")
        ):
            per_step.append((f"{experiment.title}\n{at_level}, per step", own))
        last = rows[rows.step == rows.groupby(["variant", "seed"]).step.transform("max")]
        shares = captions.span(last.groupby("variant").share_deviating.mean(), captions.percentage)
        findings.append(f"{shares} on {experiment.title} at {at_level}")
figure, cells = plots.panel_rows([familiar, shifted, per_step], height=2.4)
for axes, (title, rows) in cells:
    plots.step_bands(axes, rows, "log_deviation", styles)
    axes.set(title=plots.wrapped(title), ylabel="mean log(1 + deviation)")

# %%
caption = (
    "How far the Gram statistics of each solver iterate or layer lie outside their range on the training set. "
    f"{captions.BANDS} Each curve ends at the depth that all its seeds reach. "
    "A solve that hits its limit ends on its best iterate."
)
if findings:
    caption += f" At the last step, the share of examples that leave the pooled range is {captions.listing(findings)}."
plots.save(figure, output, caption)
