"""Each paper's figures are drawn where a run has their data, and each verdict opens a small figure of its scores."""

import pandas as pd
import pytest
from matplotlib.colors import to_hex

from deqlab.core.project import DEFAULT_CONFIG, PRESETS
from deqlab.experiments.bounds import report as bounds
from deqlab.experiments.shift import report as shift
from deqlab.experiments.summaries import drawable
from deqlab.planning.config_files import load_config
from deqlab.reporting import plots
from deqlab.reporting.captions import dataset_text, labels_of
from deqlab.reporting.superseding import superseded
from tests.support.published import RESULTS
from tests.support.report import draw, run_of

LIANG, WU_FUNG = [f"liang_{number}" for number in (1, 2, 3, 4)], ["wu_fung_1", "wu_fung_2"]


def figures_of(config):
    """Return a run's figures, once all its jobs have finished."""
    contents = {
        name: ["metrics", "equilibria", *["gram"] * bool(each.gram), *["shifts"] * bool(each.shifts)]
        for name, each in config.shift_experiments.items()
    }
    if config.bounds:
        contents["bounds"] = ["bounds", *["gaps"] * bool(config.bounds.n_samples)]
    return drawable(run_of(config, contents))


def preset(*names):
    return load_config([DEFAULT_CONFIG, *(PRESETS / f"{name}.yaml" for name in names)])


def redrawn_in(config):
    return [name for name, header in figures_of(config).items() if header.section == "replication"]


@pytest.fixture(autouse=True)
def without_files(monkeypatch):
    monkeypatch.setattr("deqlab.reporting.results.Results", lambda _: RESULTS)
    monkeypatch.setattr(plots, "save", lambda *_: None)


@pytest.mark.parametrize(
    ("presets", "expected"),
    [
        *((names, LIANG + WU_FUNG) for names in ([], ["study"], ["smoke"], ["paper"], ["paper", "rehearsal"])),
        (["geometry"], ["wu_fung_1"]),
        *(([name], []) for name in ("question", "mazes", "bounds")),
    ],
)
def test_a_preset_redraws_the_figures_whose_data_it_has(presets, expected):
    assert redrawn_in(preset(*presets)) == expected


def test_a_users_task_under_the_name_of_a_papers_gets_the_general_figures():
    config = preset("smoke")
    for settings in config.shift_experiments.values():
        settings.task["class"] = "mine:Task"
    for task in config.bounds.datasets.values():
        task["class"] = "mine:Task"
    assert redrawn_in(config) == []
    assert {"accuracy", "iterations", "gaps", "bound_curves"} <= figures_of(config).keys()


def curve(axes, label):
    (line,) = (line for line in axes.lines if line.get_label() == label)
    return list(line.get_ydata())


def test_the_papers_figures_have_their_panels_and_the_tables_means(tmp_path):
    figures = {name: draw(name, RESULTS, tmp_path) for name in LIANG + WU_FUNG}
    grids = [figure.axes[0].get_gridspec().get_geometry() for figure in figures.values()]
    assert grids == [(1, 4), (1, 4), (1, 2), (2, 2), (1, 3), (1, 3)]
    # Print does not shrink what fits between the margins of A4.
    assert max(figure.get_figwidth() for figure in figures.values()) <= 7.5
    scores = RESULTS.table(
        "metrics", experiment="paper_copy_shared", variant="fixed", probe="native", metric="accuracy"
    )
    assert curve(figures["liang_1"].axes[2], "fixed depth") == pytest.approx(list(scores.groupby("level").value.mean()))
    gram = RESULTS.table("gram", experiment="paper_mnist", variant="deq", level=7)
    assert curve(figures["liang_4"].axes[2], "DEQ") == pytest.approx(list(gram.groupby("step").deviation.mean()))
    for axes in (*figures["liang_3"].axes, *figures["liang_4"].axes):
        assert max(max(line.get_ydata()) for line in axes.lines) < axes.get_ylim()[1]
    assert "mean absolute error" in figures["wu_fung_1"].axes[0].get_ylabel()


def test_each_experiments_iterations_are_in_one_figure(tmp_path):
    names = ("liang_2", "iterations", "earlier_iterations")
    titles = [[" ".join(axes.get_title().split()) for axes in draw(name, RESULTS, tmp_path).axes] for name in names]
    solving = RESULTS.experiments(having=RESULTS.table("metrics", metric="converged"))
    assert sorted(title for part in titles for title in part) == sorted(each.title for each in solving)
    assert set(titles[-1]) == {RESULTS.experiment(name).title for name in superseded(RESULTS)}


@pytest.mark.parametrize(("seeds_so_far", "is_drawn"), [(1, False), (2, True)])
def test_earlier_iterations_wait_until_the_successor_has_all_its_seeds(seeds_so_far, is_drawn):
    again = {"like": "copy", "supersedes": ["copy"], "seeds": [0, 1], "seeds_so_far": seeds_so_far}
    config = load_config([DEFAULT_CONFIG], {"run": ["copy", "again"], "experiments": {"again": again}})
    assert ("earlier_iterations" in figures_of(config)) == is_drawn


def test_a_long_row_of_panels_is_wrapped_evenly():
    _, cells = plots.panel_rows([range(13)])
    assert [item for _, item in cells] == list(range(13))
    assert [axes.get_gridspec().ncols for axes, _ in cells] == [4] * 4 + [3] * 9


def test_no_note_on_a_cap_hides_a_curve(tmp_path):
    figure = draw("liang_2", RESULTS, tmp_path)
    figure.draw_without_rendering()
    for axes in figure.axes:
        curves = [line for line in axes.lines if line.get_transform() == axes.transData]
        highest = max(line.get_window_extent().y1 for line in curves)
        assert highest < min(note.get_window_extent().y0 for note in axes.texts)


def test_one_wild_seed_sets_the_mean_and_not_the_middle_half():
    rows = pd.DataFrame({"seed": range(5), "value": [1, 2, 3, 4, 990]}).merge(pd.Series([1, 2], name="step"), "cross")
    axes = plots.blank_figure(3, 2).subplots()
    plots.seed_band(axes, rows, "step", "value", quartiles=True, label="mean")
    assert curve(axes, "mean") == [200, 200]
    assert set(axes.collections[0].get_paths()[0].vertices[:, 1]) == {2, 4}


def test_a_single_step_has_a_bar_over_the_middle_half():
    rows = pd.DataFrame({"seed": range(5), "value": [1, 2, 3, 4, 990], "step": 1})
    axes = plots.blank_figure(3, 2).subplots()
    plots.seed_band(axes, rows, "step", "value", quartiles=True, label="mean")
    assert curve(axes, "mean") == [200]
    assert axes.collections[0].get_segments()[0].tolist() == [[1, 2], [1, 4]]


def test_every_published_verdict_opens_a_small_figure_that_has_its_models(tmp_path):
    drawn, linked = figures_of(preset("study")), {}
    for section in (shift.section(RESULTS), bounds.section(RESULTS)):
        for block in (each for each in (*section.blocks, *section.appendix) if each.verdicts):
            for finding in block.verdicts.findings:
                linked.setdefault(finding.figure, []).append(finding.result)
    assert linked.keys() <= drawn.keys()
    for name, results in linked.items():
        figure = draw(name, RESULTS, tmp_path)
        lines = [line for axes in figure.axes for line in axes.lines if not line.get_label().startswith("_")]
        legend = {line.get_label(): (to_hex(line.get_color()), line.get_linestyle()) for line in lines}
        labels = {label for axes in figure.axes for label in axes.get_legend_handles_labels()[1]}
        assert len(figure.axes) <= 9, name
        assert len(labels) <= 11, name
        assert len(set(legend.values())) == len(legend), name
        shown = labels | {axes.get_title().partition("\n")[0] for axes in figure.axes}
        for result in (result for result in results if result.n_seeds):
            if result.dataset:
                assert dataset_text(result.dataset) in shown, name
            else:
                named = labels_of(RESULTS.experiment(result.experiment))
                assert {named[variant] for variant in (result.variant, result.baseline) if variant} <= shown, name
