"""`plots.save` on figures that a user drew."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from deqlab.reporting import plots


def drawn_on(figure):
    axes = figure.subplots()
    axes.plot([0, 1], [0, 10_000], label="mine")
    axes.set(xlabel="the level", ylabel="the score")
    axes.tick_params("x", rotation=45)
    return axes


def saved(figure, folder):
    plots.save(figure, str(folder / "mine.png"), "")
    return np.asarray(Image.open(folder / "mine.png").convert("L"))


def test_a_figure_that_fits_is_saved_as_matplotlib_saves_it(tmp_path):
    ours, plain = (Figure((3.3, 2.2), dpi=300, layout="constrained") for _ in range(2))
    for figure in (ours, plain):
        drawn_on(figure).legend()
    plain.draw_without_rendering()
    plain.savefig(tmp_path / "plain.png")
    assert np.array_equal(saved(ours, tmp_path), Image.open(tmp_path / "plain.png").convert("L"))


def test_labels_past_the_edge_are_not_cut_off_and_nothing_moves(tmp_path):
    figure = Figure((3.3, 2.2))
    axes = drawn_on(figure)
    place, pixels = axes.get_position().bounds, saved(figure, tmp_path)
    assert min(pixels[[0, -1]].min(), pixels[:, [0, -1]].min()) == 255
    assert max(axes.xaxis.label.get_window_extent().y0, axes.yaxis.label.get_window_extent().x0) < 0
    assert (axes.get_position().bounds, tuple(figure.get_size_inches()), figure.legends) == (place, (3.3, 2.2), [])


@pytest.mark.parametrize("owner", ["axes", "figure", None])
def test_a_figure_in_the_style_of_the_report_ends_with_one_legend(tmp_path, owner):
    figure = plots.blank_figure(3, 2)
    axes = drawn_on(figure)
    if owner:
        {"axes": axes, "figure": figure}[owner].legend()
    saved(figure, tmp_path)
    assert len(figure.legends) + bool(axes.get_legend()) == 1
