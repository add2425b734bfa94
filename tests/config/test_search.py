"""The search's grid takes any key of a variant."""

import itertools
import re

import pytest

from deqlab.config.job import TaskFacts
from deqlab.core.errors import InputError
from deqlab.core.project import DEFAULT_CONFIG
from deqlab.experiments.run_config import Resolved
from deqlab.experiments.shift.jobs import Choose, Train, Trial
from deqlab.experiments.shift.search import point_of
from deqlab.experiments.shift.study import Study
from deqlab.planning.config_files import load_config
from deqlab.stages.choose import best_trial

VARIANTS = {
    "mlp": {"model": {"class": "deqlab.models.baselines:MLP"}},
    "narrow": {"policy": "fixed", "depth": 3, "cell": {"width": 8}, "train": {"steps": 50}},
}


def study_of(grid, **settings):
    search = {"enabled": True, "grid": {"lr": None} | grid}
    experiment = {"variants": ["deq", "fixed", *VARIANTS], "search": search, "pretrain": None, "depth": "auto"}
    overlay = {"run": ["copy"], "variants": VARIANTS, "experiments": {"copy": experiment | settings}}
    config = load_config([DEFAULT_CONFIG], overlay)
    facts = TaskFacts(component=config.experiment("copy").task, kind="sequence", level_name="length", download=None)
    return Study(Resolved(config=config, tasks={"copy": facts}), "copy")


def test_a_variant_tries_the_keys_that_it_can_use_and_does_not_set():
    grid = {"train.lr": [0.1], "flops": [1e9], "depth": [2], "cell.width": [8], "solver.tol": [0.1], "model.width": [4]}
    study = study_of(grid)
    assert {name: set(study.config.grid_for(study.variant(name))) for name in study.config.variants} == {
        "deq": {"lr", "flops", "cell.width", "solver.tol"},
        "fixed": {"lr", "flops", "cell.width", "depth"},
        "mlp": {"lr", "flops", "model.width"},
        "narrow": {"lr"},
    }
    assert not study.has_auto_depth("fixed")


def test_the_final_model_has_the_settings_of_the_chosen_trial():
    study = study_of({"lr": [0.1, 0.2], "depth": [2, 5], "cell.width": [8], "segments": [2], "flops": [1e9]})
    final = Train.of(study.run, "copy", "fixed", str(study.config.search.seed))
    final = Train.model_validate_json(final.model_dump_json())
    assert len(study.trials("fixed")) == 4
    for name, point in study.trials("fixed").items():
        trial = Trial.of(study.run, "copy", "fixed", name)
        assert (trial.policy["depth"], trial.cell["width"], trial.train.lr) == (point["depth"], 8, point["lr"])
        assert (trial.train.flops, trial.train.steps, trial.iteration["segments"]) == (1e9, None, 2)
        assert final.at(point).model_dump() == trial.model_dump()


def test_the_lowest_loss_decides_among_perfect_trials_in_any_order():
    best = {"validation_accuracy": 1.0, "validation_loss": 4e-5}
    others = [
        {"validation_accuracy": 1.0, "validation_loss": 9e-5},
        {"validation_accuracy": 0.9, "validation_loss": 1e-5},
        {"status": "diverged"},
    ]
    for trials in itertools.permutations([best, *others]):
        assert best_trial(list(trials)) is best


def test_the_usual_keys_leave_the_jobs_as_stored_results_have_them():
    study = study_of({"lr": [0.001], "penalty": [0]})
    assert list(study.trials("deq")) == ["_lr0.001_penalty0.0"]
    assert not Train.of(study.run, "copy", "deq", "0").candidates
    assert not Choose.of(study.run, "copy", "deq").further
    assert point_of({"lr": 0.1, "penalty": 0.5}, ["lr"]) == {"lr": 0.1}
    assert point_of({"lr": 0.1, "further": '{"depth": 2}'}, ["lr", "depth"]) == {"lr": 0.1, "depth": 2}


@pytest.mark.parametrize(
    ("grid", "settings", "message"),
    [
        ({"width": [1]}, {}, "search.grid: a variant has no key 'width'"),
        ({"policy": ["fixed"]}, {}, "`policy` changes which jobs a model needs"),
        ({"depth": [0]}, {}, 'variants.fixed (in the search, at {"depth": 0}): depth'),
        ({"batch_size": [0]}, {}, "train.batch_size"),
        ({"options.halting": [1]}, {}, "search.grid.options.halting: no variant would try it"),
        ({"cell.width": [8]}, {"pretrain": {"depth": 2, "train": {}}}, "a pretrained stack fits only one `cell`"),
    ],
)
def test_a_mistake_is_named(grid, settings, message):
    with pytest.raises(InputError, match=re.escape(message)):
        study_of(grid, **settings)
