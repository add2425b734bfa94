# ---
# jupyter:
#   deqlab:
#     title: Score against iterations
#     description: The test score against the number of iterations allowed at test time, by solver.
#     section: shift
#     order: 30
#     needs: [budgets]
# ---

# %% [markdown]
# The test score against the number of iterations allowed at test time, by solver.

# %%
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, select

# %% tags=["parameters"]
tables: str
output: str

# %%
results = Results(tables)
styles = plots.variant_styles(results.experiments())
experiments = results.experiments(having=results.table("budgets"))
lines, findings = [], []
for experiment in experiments:
    rows = results.table("budgets", experiment=experiment.experiment)
    # With a solver of its own among those tried, a model's native rows would only repeat theirs.
    probes = sorted(set(rows.probe) - {"native"}, reverse=True) or ["native"]
    lines += [(experiment, probe, select(rows, probe=probe)) for probe in probes]
columns = min(4, max(1, *(rows.level.nunique() for *_, rows in lines)))
figure, grid = plots.panels(len(lines), columns, width=2.55, height=2.2)
for line, (experiment, probe, rows) in zip(grid, lines, strict=True):
    levels, solver = (
        sorted(set(rows.level)),
        {"picard": "plain iteration", "native": "own policy"}.get(probe, probe.title()),
    )
    shown = [*levels[:1], *levels[1:][1 - columns :]][:columns]
    for axes in line[len(shown) :]:
        axes.set_visible(False)
    for axes, level in zip(line, shown, strict=False):
        plots.metric_bands(axes, select(rows, level=level), "budget", experiment.headline, styles)
        place = f"{experiment.level_name} {captions.level_text(experiment, level)}"
        place += ", trained on" if level in experiment.train_levels else ""
        axes.set(title=plots.literal(f"{experiment.title}, {solver}\n{place}"), xlabel="iterations allowed")
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
    if levels:
        last = select(rows, level=levels[-1], budget=rows.budget.max())
        means = captions.metric_by_variant(last, last.variant.unique(), experiment.headline)
        findings.append(f"{experiment.title}, {solver}: {means}.")

# %%
plots.save(
    figure,
    output,
    "Every model's cell gets the same budget of iterations, whatever it was trained with. "
    f"{captions.BANDS} At the last level and the largest budget, on {' '.join(findings)}",
)
