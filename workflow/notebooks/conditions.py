# ---
# jupyter:
#   deqlab:
#     title: Scores under further conditions
#     description: The same models under each further shift and metric, and as each hypothesis runs them.
#     section: details
#     per_experiment: true
#     order: 10
#     needs: [conditions]
# ---

# %% [markdown]
# One experiment's further shifts and metrics, and each budget and probe that its hypotheses compare.

# %%
import pandas as pd

from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write
experiment: str = ""

# %%
results = Results(tables)
styles, design = plots.variant_styles(results.experiments()), results.experiment(experiment)
level_names = dict(zip(design.shifts, design.shift_level_names, strict=True))

# A condition is a shift, a budget, a probe and a metric. That of the figure `scores` is drawn only beside a probe.
conditions = []
for row in results.table("hypotheses", experiment=experiment).itertuples():
    shift, budget = row.shift if pd.notna(row.shift) else "", int(row.budget) if pd.notna(row.budget) else 0
    conditions += [(shift, budget, probe, row.metric) for probe in (row.probe, row.minus_probe) if pd.notna(probe)]
    if pd.notna(row.baseline_budget):
        conditions.append((shift, int(row.baseline_budget), row.probe, row.metric))
metrics = (design.headline, *design.own_metrics)
conditions += [(shift, 0, "native", metric) for shift in ("", *design.shifts) for metric in metrics]
if "native" not in set(results.table("hypotheses", experiment=experiment).query("budget.isna()").minus_probe):
    conditions = [each for each in conditions if each != ("", 0, "native", design.headline)]

panels = []
for shift, budget, probe, metric in dict.fromkeys(conditions):
    table, where = (
        ("shifts", {"shift": shift}) if shift else ("budgets", {"budget": budget}) if budget else ("metrics", {})
    )
    rows = results.table(table, experiment=experiment, probe=probe, metric=metric, **where)
    parts = [captions.words(shift), f"within {budget:,} iterations" * bool(budget)]
    parts.append(captions.PROBES[probe] * (probe != "native"))
    if len(rows):
        panels.append((", ".join(filter(None, parts)) or "as trained", shift, metric, rows))
figure, cells = plots.panel_rows([panels])
for axes, (title, shift, metric, rows) in cells:
    if shift and rows.level.nunique() == 1 and rows.domain.isna().all():
        # At a named domain the models stand side by side.
        rows = rows.assign(domain=captions.number(rows.level.iloc[0]), level=0)
    plots.metric_bands(axes, rows, "level", metric, styles)
    axes.set_title(plots.wrapped(title))
    if shift:
        plots.level_ticks(axes, rows.level, rows.sort_values("level").domain.dropna().unique())
        axes.set_xlabel(plots.literal(level_names[shift]))
    else:
        plots.level_axis(axes, design)

# %%
plots.save(figure, output, f"The same trained models in every panel. {captions.BANDS}")
