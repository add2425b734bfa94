# ---
# jupyter:
#   deqlab:
#     title: "Liang et al., Figure 3: Gram deviations by depth"
#     description: Gram deviations against depth on Blurry MNIST, in distribution and under stronger blur.
#     section: replication
#     order: 3
#     needs: [gram]
#     only: [blurry_mnist]
# ---

# %% [markdown]
# Figure 3 of Liang et al.: deviations against depth, (a) in distribution and (b) at blur 6.

# %%
from deqlab.reporting import captions, plots, redrawn
from deqlab.reporting.results import Results, select

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
gram = redrawn.paper_deviations(results)
# If every model diverged there are no rows, and any experiment's levels will do.
design = (results.experiments(gram) or results.experiments())[0]
places = {
    "(a) in distribution": select(gram, in_distribution=True),
    f"(b) shifted, {captions.place_text(design, design.claim_level)}": select(gram, level=design.claim_level),
}
figure, cells = plots.panel_grid([[(title, rows) for title, rows in places.items() if len(rows)]], share_y=True)
for axes, (title, rows) in cells:
    redrawn.deviation_panel(axes, results, rows)
    axes.set_title(plots.wrapped(title))

# %%
shown = gram[gram.in_distribution.astype(bool) | (gram.level == design.claim_level)]
caption = "Plain means, with no unit. Solid lines are pooled. Axes are linear below 0.001."
plots.save(figure, output, f"{caption} {redrawn.deviation_text(shown)} Bands hold the middle half of the seeds.")
