# ---
# jupyter:
#   deqlab:
#     title: Examples that the models get wrong
#     description: A few test inputs, each with a model's wrong answer.
#     section: block
#     per_experiment: true
#     order: 40
#     needs: [mistakes]
# ---

# %% [markdown]
# What do the models' mistakes look like?

# %%
import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from numpy.typing import NDArray

from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write
experiment: str = ""

# %%
SHOWN, WIDEST_WITH_TEXT, UNSCORED, RED = 6, 12, -100, "#f4a582"


def as_grid(values: NDArray[Any]) -> NDArray[Any]:
    """Wrap a sequence into the lines of a square. What is left of the last line is NaN."""
    if values.ndim == 2:
        return values
    side = math.ceil(math.sqrt(values.size))
    return np.pad(values.ravel(), (0, -values.size % side), constant_values=np.nan).reshape(-1, side)


def write_cells(axes: Axes, texts: NDArray[Any], is_wrong: NDArray[Any]) -> None:
    axes.pcolormesh(is_wrong, cmap=ListedColormap(["0.94", RED]), vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    size = min(10, 105 / max(texts.shape) / max(1.4, 0.62 * np.char.str_len(texts).max()))
    for (line, column), text in np.ndenumerate(texts):
        axes.text(column + 0.5, line + 0.5, text, ha="center", va="center", size=size)
    axes.set(aspect="equal", ylim=(len(texts), 0))


def as_texts(grid: NDArray[Any]) -> NDArray[Any]:
    return np.where(np.isnan(grid) | (grid == UNSCORED), "", np.char.mod("%.3g", grid))


def show_input(axes: Axes, row: Any) -> None:
    if row.pixels is not None:
        plots.show_picture(axes, row)
    elif row.inputs is not None:
        values = np.array(row.inputs).reshape(row.shape)
        if (values.ndim > 1 and values.shape[1:] == tuple(row.target_shape)) or values.ndim > 2:
            is_one_hot = len(values) > 1 and np.isin(values, (0, 1)).all() and (values.sum(0) == 1).all()
            values = values.argmax(0).astype(float) if is_one_hot else values.mean(0)
        grid = as_grid(values)
        if max(grid.shape) <= (WIDEST_WITH_TEXT if (values % 1 == 0).all() else 4):
            write_cells(axes, as_texts(grid.round(2)), np.zeros(grid.shape))
        else:
            axes.imshow(grid, cmap="gray")


def show_answer(axes: Axes, row: Any) -> None:
    if len(row.targets) == 1:
        said, right = row.names if row.names is not None else (f"{row.predictions[0]:g}", f"{row.targets[0]:g}")
        axes.text(0.5, 1, plots.wrapped(f"answer: {said}\nright: {right}", 18), ha="center", va="top")
        return
    said, right = (as_grid(np.array(values).reshape(row.target_shape)) for values in (row.predictions, row.targets))
    is_wrong = (said != right) & (right != UNSCORED) & ~np.isnan(right)
    if max(said.shape) <= WIDEST_WITH_TEXT:
        corrected = np.char.add(np.char.add(as_texts(said), "→"), as_texts(right))
        write_cells(axes, np.where(is_wrong, corrected, as_texts(said)), is_wrong)
    else:
        axes.imshow(np.where(said == UNSCORED, np.nan, said), cmap="gray")
        axes.imshow(np.where(is_wrong, 1, np.nan), cmap=ListedColormap(["#d6604d"]))


# %%
results = Results(tables)
design, mistakes = results.experiment(experiment), results.table("mistakes", experiment=experiment)
accuracy = results.table("metrics", experiment=experiment, metric="accuracy", probe="native").groupby("variant").value
first = mistakes[mistakes.seed == mistakes.groupby("variant").seed.transform("min")]
# One from each model in turn, the best model first, and in distribution before the shift.
first = first.sort_values(["in_distribution", "level", "example"], ascending=[False, True, True])
first = first.assign(turn=first.groupby(["variant", "level"]).cumcount(), score=first.variant.map(accuracy.mean()))
first = first.sort_values("turn", kind="stable").assign(turn=lambda rows: rows.groupby("variant").cumcount())
shown = list(first.sort_values(["turn", "score"], ascending=[True, False]).head(SHOWN).itertuples())

has_positions = any(len(row.targets) > 1 for row in shown)
figure = plots.blank_figure(1.6 * len(shown), (3.3 if has_positions else 2.2) if shown else 0.4)
if shown:
    layout = {"height_ratios": [1, 1 if has_positions else 0.35], "wspace": 0.12}
    grid = figure.subplots(2, len(shown), squeeze=False, gridspec_kw=layout)
    for (above, below), row in zip(grid.T, shown, strict=True):
        title = f"{captions.label_of(design, row.variant)}\n{captions.place_text(design, row.level)}, #{row.example}"
        above.set_title(plots.wrapped(title, 20), size=9)
        show_input(above, row)
        show_answer(below, row)
        above.set_axis_off()
        below.set_axis_off()
else:
    figure.subplots().set_axis_off()
    figure.text(0.5, 0.5, "No mistake was recorded.", ha="center")

# %%
caption = "The first mistakes of one seed of each model, best model first. Above: the input, as the model gets it."
if has_positions:
    caption += " Below: its label at each position, in red where it is wrong, with an arrow to the right one."
plots.save(figure, output, caption + " The number after # is the example's place in its level's test set, from 0.")
