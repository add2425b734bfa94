"""The figures of a study with eight variants, named domains and awkward text."""

from itertools import combinations, pairwise
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from matplotlib.colors import to_hex

from deqlab.reporting import plots
from tests.support.study import LABELS, TITLE

# The machine may have no font for the title. Only the PNG and the PDF would need one.
pytestmark = [pytest.mark.xdist_group("study"), pytest.mark.filterwarnings("ignore:Glyph")]


def shown_ticks(axis):
    low, high = sorted(axis.get_view_interval())
    labels = [tick.label1 for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
    return [label for label in labels if label.get_visible() and label.get_text()]


def test_no_panel_is_empty_or_squeezed_and_no_ticks_overlap(study):
    for name, figure in study.figures.items():
        figure.draw_without_rendering()
        for axes in figure.axes:
            assert axes.get_visible(), name
            assert any(len(line.get_xdata()) for line in axes.lines), name
            assert name == "effects" or axes.bbox.height / figure.dpi > 0.9, name
            for axis in (axes.xaxis, axes.yaxis):
                upright = [label.get_window_extent() for label in shown_ticks(axis) if not label.get_rotation()]
                assert not any(left.overlaps(right) for left, right in pairwise(upright)), name
            texts = [text.get_window_extent() for text in axes.texts]
            assert not any(one.overlaps(other) for one, other in combinations(texts, 2)), name
        assert all(legend.get_window_extent().width <= figure.bbox.width for legend in figure.legends), name


def test_each_variant_has_one_colour_of_its_own(study):
    colours = {}
    for figure in study.figures.values():
        for line in (line for axes in figure.axes for line in axes.lines):
            colours.setdefault(line.get_label().lstrip("\N{ZERO WIDTH SPACE}"), set()).add(to_hex(line.get_color()))
    assert {len(colours[label]) for label in LABELS.values()} == {1}
    assert len(set.union(*(colours[label] for label in LABELS.values()))) == len(LABELS)


def test_titles_and_labels_stay_text_that_a_browser_draws_in_any_script(study):
    texts = {
        "".join(part.itertext()) for part in ElementTree.parse(study.folder / "accuracy.svg").findall(".//{*}text")
    }
    assert {TITLE, *LABELS.values()} <= {text.lstrip("\N{ZERO WIDTH SPACE}") for text in texts}


@pytest.mark.filterwarnings("error:Glyph")
def test_a_character_that_the_default_font_lacks_is_drawn_in_another(tmp_path):
    figure = plots.blank_figure(3, 2)
    figure.subplots().set_title("\N{HIRAGANA LETTER NO}")
    plots.save(figure, str(tmp_path / "title.png"), "")


def test_no_line_joins_named_domains(study):
    sites = [axes for axes in study.figures["accuracy"].axes if axes.get_xlabel() == "site"]
    across = [line for axes in sites for line in axes.lines if len(line.get_xdata()) > 2]
    assert len(sites) == 2
    assert {line.get_linestyle() for line in across} == {"None"}


def test_training_shows_the_backward_solves_only_where_there_are_any(study):
    labels = [axes.get_ylabel() for axes in study.figures["training"].axes]
    assert labels == ["training loss", "training loss", "backward iterations", "backward solves\nthat converge"]


def test_variants_of_one_experiment_differ_in_colour_when_the_colours_run_out():
    groups = [["deq", "fixed", *(f"v{group}{index}" for index in range(8))] for group in range(4)]
    styles = plots.variant_styles([SimpleNamespace(variants=names, labels=names, policies=names) for names in groups])
    assert [len({styles[name]["color"] for name in names}) for names in groups] == [10] * 4
