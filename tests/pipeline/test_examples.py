"""A user's own cell, task and images, with no edit to deqlab."""

import pytest

from examples.draw_shapes import draw_shapes
from tests.support.project import SMOKE, before_the_summaries


@pytest.mark.slow
def test_the_examples_reach_a_report_and_rerun_alone(project):
    draw_shapes(project.folder / "data" / "shapes", per_class=100)
    one_model = {"seeds": [0], "variants": ["deq"]}
    conv = {"variants": ["deq", "fixed"], "train": {"epochs": 4}}
    settings = {
        "name": "own",
        "run": ["conv_mnist", "rotated_shapes", "rings"],
        "experiments": {"conv_mnist": conv, "rotated_shapes": one_model, "rings": one_model},
    }
    examples = [f"examples/{name}.yaml" for name in ("conv_cell", "own_images", "rings")]
    overlays = [SMOKE, *examples, project.overlay(settings, "own.yaml")]
    project.snakemake(overlays=overlays)

    assert (project.table("runs", "own").validation_accuracy > 0.55).all()
    assert set(project.table("gram", "own").experiment) == {"conv_mnist"}
    claim = project.table("claims", "own").query("experiment == 'conv_mnist' and claim == 'deq_better_ood'").iloc[0]
    assert (claim.n_seeds, claim.in_paper) == (3, False)
    assert claim.verdict != "untestable"
    assert "Convolutional cell" in (project.results("own") / "report.html").read_text(encoding="utf-8")

    with project.edited("examples/conv_cell.py", lambda source: source.replace(".relu()", ".tanh()")):
        rerun = before_the_summaries(project.planned(overlays=overlays))
    assert {tuple(job.split("/")[:2]) for job in rerun} == {("train", "conv_mnist"), ("evaluate", "conv_mnist")}
    (project.folder / "data/shapes/circle/000.png").unlink()
    assert {job.split("/")[1] for job in before_the_summaries(project.planned(overlays=overlays))} == {"rotated_shapes"}
