# ---
# jupyter:
#   deqlab:
#     title: CT reconstructions
#     description: CT reconstructions beside those of methods without weights.
#     section: reconstructions
#     order: 30
#     needs: [reconstructions]
# ---

# %% [markdown]
# CT reconstructions beside those of methods without weights.

# %%
import pandas as pd

from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, select

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
images, scores = results.table("ct_images"), results.table("reconstructions")
control = results.table("ct_controls", method="constrained least squares")
if len(control):
    images = pd.concat([images, results.table("ct_control_images", method="constrained least squares")])
    scores = pd.concat([scores, control])
# A streamed data set has controls too, but no truth or network to show beside them.
images = images[images.dataset.isin(select(images, method="truth").dataset)].copy()
for table in (images, scores):
    networks = table.architecture.str.replace("_", " ") + "\nradius " + table.radius.map(captions.number)
    table["label"] = networks.where(table.method == "network", table.method.str.replace(" ", "\n", n=1))
lines = images.drop_duplicates(["dataset", "label", "example"]).groupby(["dataset", "example"])
figure = plots.blank_figure(1.3 * images.label.nunique(), 1.4 * len(lines))
grid = figure.subplots(len(lines), images.label.nunique(), squeeze=False)
for axes in grid.flat:
    axes.set_axis_off()
for line, ((dataset, example), rows) in zip(grid, lines, strict=True):
    for axes, row in zip(line, rows.itertuples(), strict=False):
        plots.show_picture(axes, row)
        if example == 0:
            psnr = select(scores, dataset=dataset, label=row.label).psnr
            axes.set_title(
                f"{row.label}\n{psnr.iloc[0]:.1f} dB" if len(psnr) else f"{captions.dataset_text(dataset)}\ntruth",
                fontsize=8.5,
            )

# %%
findings = []
for dataset, rows in select(scores, method="network").groupby("dataset"):
    best = rows.sort_values("psnr", ascending=False).iloc[0]
    findings.append(
        f"On {captions.dataset_text(dataset)}, the best network ({captions.words(best.architecture)}, "
        f"radius {best.radius:g}) reaches {best.psnr:.1f} dB, "
        f"with a certified bound of {captions.number(best.bound / best.c_loss)} times the largest possible loss."
    )
plots.save(
    figure, output, f"The first held-out images, with each method's mean PSNR over all of them. {' '.join(findings)}"
)
