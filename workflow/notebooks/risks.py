# ---
# jupyter:
#   deqlab:
#     title: The certified risk
#     description: The risk that the bound certifies from a streamed sample, beside methods that need no weights.
#     section: bound_details
#     order: 10
#     needs: [risks]
# ---

# %% [markdown]
# How many examples does the bound need before it says something?

# %%
from deqlab.reporting import plots, redrawn
from deqlab.reporting.results import Results

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
figure, cells = plots.pair_panels(results.table("risks"))
for axes, rows in cells:
    means = rows.groupby("n_samples").mean(numeric_only=True)
    axes.plot(means.index, means.certified_risk, ".-", color="black", label="certified risk")
    axes.plot(means.index, means.hold_out_bound, color="black", linestyle="--", label="hold-out bound")
    axes.plot(means.index, means.empirical_loss, ".-", color="#17becf", label="loss on the N examples")
    axes.plot(means.index, means.c_loss, color="0.45", linestyle=":", label="largest possible loss")
    controls = results.table("ct_controls", dataset=rows.dataset.iloc[0])
    for colour, control in zip(("#8c564b", "#e377c2", "#ff7f0e"), controls.itertuples(), strict=False):
        axes.axhline(control.loss, color=colour, linestyle="-.", linewidth=1, label=control.method)
    redrawn.loss_axes(axes, rows.dataset.iloc[0], "loss")

# %%
plots.save(
    figure,
    output,
    "The certified risk is the loss on the N examples, plus the solver's error and the bound. Lines are means over "
    "seeds. The hold-out bound and the losses of the methods without weights come from the held-out examples.",
)
