# ---
# jupyter:
#   deqlab:
#     title: "Liang et al., Figure 4: Gram deviations at stronger blurs"
#     description: Gram deviations against depth on Blurry MNIST, at each of four stronger blurs.
#     section: replication
#     order: 4
#     needs: [gram]
#     only: [blurry_mnist]
# ---

# %% [markdown]
# Figure 4 of Liang et al.: deviations against depth at blurs 5 to 8, in two rows of two.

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
gram = gram[gram.level.isin(design.gram_levels[-4:])]
levels = sorted(set(gram.level))
figure, cells = plots.panel_grid([levels[:2], levels[2:]], height=1.55, share_y=True)
for axes, level in cells:
    redrawn.deviation_panel(axes, results, select(gram, level=level))
    axes.set_title(plots.wrapped(captions.place_text(design, level)))

# %%
plots.save(figure, output, f"Drawn as Figure 3. {redrawn.deviation_text(gram)}")
