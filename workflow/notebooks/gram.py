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
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, all_readings, select

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
styles = plots.variant_styles(results.experiments())

every, lines = all_readings(results)[0], []
for experiment in results.experiments(having=every):
    for definition, gram in select(every, experiment=experiment.experiment).groupby("other_definition"):
        places = {"training levels": select(gram, in_distribution=True)}
        places[captions.place_text(experiment, experiment.claim_level)] = select(gram, level=experiment.claim_level)
        lines.append(
            [
                (
                    f"{experiment.title}\n{place}\n{captions.reading_text(reading, definition)}",
                    select(rows, reading=reading),
                )
                for reading in sorted(set(gram.reading), reverse=True)
                for place, rows in places.items()
                if len(rows)
            ]
        )
figure, cells = plots.panel_rows(lines, height=2.5)
for axes, (title, rows) in cells:
    plots.step_bands(axes, rows, "log_deviation", styles)
    axes.set(title=plots.wrapped(title), ylabel="mean log(1 + deviation)")

# %%
caption = (
    "How far the Gram statistics of each solver iterate or layer lie outside their range on the training set. "
    f"{captions.BANDS} Each curve ends at the depth that all its seeds reach. "
    "A solve that hits its limit ends on its best iterate."
)
plots.save(figure, output, caption)
