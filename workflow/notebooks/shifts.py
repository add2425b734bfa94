# ---
# jupyter:
#   deqlab:
#     title: Further shifts
#     description: The same models under each further shift.
#     section: shift
#     order: 20
#     needs: [shifts]
# ---

# %% [markdown]
# The same models under each further shift.

# %%
from deqlab.experiments.shift.scores import shift_scores
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
styles = plots.variant_styles(results.experiments())

figure, cells = plots.panel_rows([list(shift_scores(results))])
for axes, scores in cells:
    plots.metric_bands(axes, scores.rows, "level", scores.metric, styles)
    plots.level_ticks(axes, scores.rows.level, scores.rows.sort_values("level").domain.dropna().unique())
    axes.set(title=plots.wrapped(scores.title), xlabel=plots.literal(scores.level_name))

# %%
plots.save(figure, output, f"The same trained models on other test data. {captions.BANDS}")
