# ---
# jupyter:
#   deqlab:
#     title: Certified bound and gap
#     description: Each network's certified bound and measured gaps, as multiples of its largest possible loss.
#     section: bounds
#     order: 10
#     needs: [bounds]
# ---

# %% [markdown]
# Every network in one panel, each measured in its own largest possible loss.

# %%

from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, guarantees, select, trained_gaps

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
bounds, gaps = guarantees(results.table("bounds")), trained_gaps(results)
if len(gaps):
    bounds = bounds.merge(gaps[["dataset", "architecture", "n_samples"]].drop_duplicates())
figure = plots.blank_figure(3.3, 2.5)
axes = figure.subplots()
for index, (dataset, of_dataset) in enumerate(bounds.groupby("dataset")):
    colour, name = plots.series_style(index)["color"], plots.literal(captions.dataset_text(dataset))
    for architecture, rows in of_dataset.sort_values("n_samples").groupby("architecture"):
        axes.plot(rows.n_samples, rows.bound / rows.c_loss, color=colour, marker="_", label=name)
        measured = select(gaps, dataset=dataset, architecture=architecture).merge(rows, on="n_samples")
        axes.plot(measured.n_samples, measured.gap / measured.c_loss, ".", color=colour, alpha=0.4, markersize=4)
axes.axhline(1, color="0.3", linestyle=":", label="largest possible loss")
axes.set(xscale="log", yscale="log", xlabel="training examples, N", ylabel="÷ largest possible loss")
if bounds.n_samples.max() <= 1e5:  # longer labels would overlap
    axes.xaxis.set_major_formatter("{x:,.0f}")
axes.yaxis.set_major_formatter(lambda value, _: captions.number(value) if value >= 1e-4 else f"{value:.9f}".rstrip("0"))
axes.minorticks_off()

# %%
caption = "A line is one network's bound, and a dot one seed's gap after training."
plots.save(figure, output, caption if len(bounds) else "No network has a certified bound.")
