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
phases = ["pretrain", "train"] if len(results.table("curves", phase="pretrain")) else ["train"]
figure, grid = plots.panels(len(phases), len(experiments), height=2.3)
findings = []
for column, experiment in zip(grid.T, experiments, strict=True):
    curves = results.table("curves", experiment=experiment.experiment)
    training = select(curves, phase="train")
    plots.seed_lines(column[0], select(curves, phase="pretrain"), "step", "loss", color="0.45", label="pretraining")
    for order, variant in enumerate(experiment.variants):
        style = styles[variant] | {"marker": "", "zorder": -order}
        plots.seed_lines(column[-1], select(training, variant=variant), "step", "loss", **style)
    for axes, phase in zip(column, phases, strict=True):
        axes.set(title=plots.literal(experiment.title), xlabel="update", ylabel=f"{phase}ing loss")
        if len(select(curves, phase=phase)):
            axes.set_yscale("log")
        else:
            axes.set_visible(phase == "train")
    last = select(training, step=training.step.max())
    findings.append(f"{experiment.title}: {captions.by_variant(last, experiment.variants, 'loss')}.")

# %%
plots.save(
    figure,
    output,
    "The task loss, averaged over windows of updates, with one line per seed. The stochastic variant's includes its "
    f"shallow draws. The last window's loss is, on {' '.join(findings)}",
)
