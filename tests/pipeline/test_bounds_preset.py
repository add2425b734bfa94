"""The preset `bounds`, at a small size."""

import pytest

from deqlab import load_model
from deqlab.experiments.bounds.claims import guarantees

SMALL = {
    "datasets": {"ellipses": {"size": 8, "angles": 8, "beams": 13, "train_size": 50, "test_size": 500}},
    "seeds": [0],
    "streamed": {"n_samples": [100, 20_000], "train_size": 100, "train": {"steps": 5}},
    "estimation": {"draws": 1, "examples": 10},
}


def overlays(project, **more):
    return ["bounds", project.overlay({"experiments": {"bounds": SMALL | more}})]


def test_a_streamed_sample_gets_a_bound_below_the_largest_loss(project):
    project.deqlab("run", overlays=overlays(project))
    risks, bounds = project.table("risks", "bounds"), guarantees(project.table("bounds", "bounds"))
    paired = risks.merge(bounds, on="n_samples", suffixes=("", "_of_the_paper"))
    assert paired.bound.tolist() == paired.bound_of_the_paper.tolist() == pytest.approx([5.065, 0.358], abs=1e-3)
    last = paired.iloc[-1]
    assert last.held_out_loss < last.hold_out_bound < last.certified_risk < last.c_loss == 1
    losses = project.table("ct_controls", "bounds").set_index("method").loss
    assert losses["constrained least squares"] < losses["filtered back-projection"] < losses["best constant image"]
    assert last.empirical_loss < losses["filtered back-projection"]
    assert project.table("claims", "bounds").effect.item() == pytest.approx(last.bound, abs=0.02)
    model = load_model(project.results("bounds") / "bounds/ellipses/convolutional_regulariser/seed0/model.safetensors")
    assert sum(weight.numel() for weight in model.parameters()) == last.n_params == 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"datasets": {"ellipses": None, "mnist": {"class": "deqlab.tasks.mnist:Mnist"}}}, "no fresh_examples()"),
        ({}, "streamed.admm_steps: for architectures.contractive, ADMM needs"),
    ],
)
def test_what_cannot_be_streamed_is_refused_at_start_up(project, more, cause):
    cells = {"convolutional_regulariser": None, "contractive": {"class": "deqlab.models.contractive:ContractiveCell"}}
    assert cause in project.deqlab("run", overlays=overlays(project, architectures=cells, **more), succeeds=False)
