# %% [markdown]
# Training curves.

# %%
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, select

# %% tags=["parameters"]
tables: str
output: str

# %%
results = Results(tables)
experiments = results.experiments()
styles = plots.variant_styles(experiments)
figure, grid = plots.panels(1, len(experiments))
findings = []
for axes, experiment in zip(grid[0], experiments, strict=True):
    curves = results.table("curves", experiment=experiment.experiment)
    pretraining, training = select(curves, phase="pretrain"), select(curves, phase="train")
    start = pretraining.step.max() if len(pretraining) else 0
    plots.seed_lines(axes, pretraining, "step", "loss", color="0.45", label="pretraining")
    for variant in experiment.variants:
        rows = select(training, variant=variant)
        plots.seed_lines(axes, rows.assign(step=rows.step + start), "step", "loss", **styles[variant] | {"marker": ""})
    axes.set(title=plots.literal(experiment.title), xlabel="update", ylabel="training loss")
    if len(curves):
        axes.set_yscale("log")
    last = select(training, step=training.step.max())
    findings.append(f"{experiment.title}: {captions.by_variant(last, experiment.variants, 'loss')}.")

# %%
plots.save(
    figure,
    output,
    "The task loss, averaged over windows of updates, with one line per seed. The stochastic variant's includes its "
    f"shallow draws. The loss in the last window. {' '.join(findings)}",
)
