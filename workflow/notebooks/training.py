# ---
# jupyter:
#   deqlab:
#     title: Training
#     description: Training loss against the update, and how the backward solves converge.
#     section: diagnostics
#     order: 30
#     needs: [curves]
# ---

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
experiments = results.experiments(having=results.table("curves"))
styles = plots.variant_styles(results.experiments())
phases = ["pretrain", "train"] if len(results.table("curves", phase="pretrain")) else ["train"]
backward = results.table("curves").dropna(subset="backward_converged")
figure, grid = plots.panels(len(phases) + 2 * (len(backward) > 0), len(experiments), height=1.9)
findings = []
for column, experiment in zip(grid.T, experiments, strict=True):
    curves = results.table("curves", experiment=experiment.experiment)
    training = select(curves, phase="train")
    for _, stack in select(curves, phase="pretrain").groupby("variant", dropna=False):
        plots.seed_lines(column[0], stack, "step", "loss", color="0.45", label="pretraining")
    solves = select(backward, experiment=experiment.experiment)
    for order, variant in enumerate(experiment.variants):
        style = styles[variant] | {"marker": "", "zorder": -order}
        plots.seed_lines(column[len(phases) - 1], select(training, variant=variant), "step", "loss", **style)
        for axes, name in zip(column[len(phases) :], ("backward_iterations", "backward_converged"), strict=False):
            plots.seed_lines(axes, select(solves, variant=variant), "step", name, **style)
            axes.set(xlabel="update", ylabel="backward iterations", visible=len(solves) > 0)
    if len(backward):
        plots.share_axis(column[-1], "backward solves\nthat converge")
    for axes, phase in zip(column, phases, strict=False):
        axes.set(title=plots.literal(experiment.title), xlabel="update", ylabel=f"{phase}ing loss")
        if len(select(curves, phase=phase)):
            axes.set_yscale("log")
        else:
            axes.set_visible(phase == "train")
    last = training[training.step == training.groupby("variant").step.transform("max")]
    findings.append(f"{experiment.title}: {captions.by_variant(last, last.variant.unique(), 'loss')}.")

# %%
plots.save(
    figure,
    output,
    "The task loss, averaged over windows of updates, with one line per seed. A random-depth variant's includes "
    "its shallow draws. The implicit gradient needs a backward solve, and is inexact where that does not converge. "
    f"The last window's loss is, on {' '.join(findings)}",
)
