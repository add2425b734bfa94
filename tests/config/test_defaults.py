"""What a config gets where it is silent."""

import pytest

from deqlab.core.errors import InputError
from deqlab.core.project import DEFAULT_CONFIG
from deqlab.experiments.shift.study import offered_to_policy
from deqlab.planning.config_files import as_overlay, load_config

OWN = {"task": {"class": "mine:Task"}, "train_levels": [0], "test_levels": [0, 1]}
PICARD = {"method": "picard", "max_iter": 2000}


def config_of(experiment, **variants):
    return load_config([DEFAULT_CONFIG], {"run": ["x"], "variants": variants, "experiments": {"x": experiment}})


def backward_of(config, variant="deq"):
    backward = offered_to_policy(config.experiment("x"), config.variants[variant])["backward"]
    return backward["method"], backward["max_iter"], backward["tol"], backward["stop"]


@pytest.mark.parametrize("start", [OWN, {"like": "blurry_mnist"}])
def test_the_backward_solve_follows_the_forward_one(start):
    assert backward_of(config_of(start | {"solver": PICARD})) == ("picard", 2000, 1e-3, "relative")


def test_it_follows_a_variants_solver_also_in_a_saved_config(tmp_path):
    config = config_of(OWN | {"variants": ["deq", "long"]}, long={"policy": "equilibrium", "solver": PICARD})
    (tmp_path / "saved.yaml").write_text(as_overlay(config))
    for each in (config, load_config([DEFAULT_CONFIG, tmp_path / "saved.yaml"])):
        assert backward_of(each, "long") == ("picard", 2000, 1e-3, "relative")
        assert backward_of(each) == ("anderson", 30, 1e-3, "relative")


def test_it_leaves_the_keys_of_another_method_behind():
    experiment = OWN | {"variants": ["long"], "backward": {"ridge_mode": "absolute", "tol": 0.1}}
    config = config_of(experiment, long={"policy": "equilibrium", "solver": PICARD})
    assert backward_of(config, "long") == ("picard", 2000, 0.1, "relative")


def test_a_few_keys_of_backward_leave_its_rule_relative():
    config = config_of(OWN | {"backward": {"max_iter": 6, "tol": 1e-2}})
    assert backward_of(config) == ("anderson", 6, 1e-2, "relative")


@pytest.mark.parametrize("name", ["copy", "bounds"])
def test_a_mistake_in_backward_is_named(name):
    with pytest.raises(InputError, match=rf"experiments\.{name}: backward\.toll: unknown key"):
        load_config([DEFAULT_CONFIG], {"experiments": {name: {"backward": {"toll": 1}}}})


def test_writing_a_default_of_training_out_changes_nothing():
    default = config_of(OWN).experiment("x").train
    for key, value in default.model_dump().items():
        assert config_of(OWN | {"train": {key: value}}).experiment("x").train == default


@pytest.mark.parametrize(
    "task", ["mine:Task", "deqlab.tasks.table:Table", "deqlab.tasks.arrays:Arrays", "deqlab.tasks.own_images:OwnImages"]
)
def test_an_own_task_gets_none_of_the_papers_claims_and_measurements(task):
    experiment = config_of(OWN | {"task": {"class": task}}).experiment("x")
    assert (experiment.paper_claims, experiment.gram, experiment.probes) == (False, None, [])


@pytest.mark.parametrize(
    "asked",
    [{"paper_claims": True}, {"primary": ["deq_better_ood/deq"]}, {"task": {"class": "deqlab.tasks.mnist:Mnist"}}],
)
def test_they_come_with_a_claim_or_a_task_of_the_paper(asked):
    experiment = config_of(OWN | asked).experiment("x")
    assert (experiment.paper_claims, experiment.gram.orders, len(experiment.probes)) == (True, 10, 3)


def test_a_hypothesis_gets_the_probe_that_it_names():
    stated = {"longer": {"variant": "deq", "baseline": "fixed", "probe": "long", "above": 0}}
    assert config_of(OWN | {"hypotheses": stated, "primary": ["longer"]}).experiment("x").probes == ["long"]
