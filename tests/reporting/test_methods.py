"""The variants' labels, the methods paragraph and the table of departures say what ran."""

import re

import pytest

from deqlab.config.job import TaskFacts
from deqlab.core.project import DEFAULT_CONFIG, PRESETS
from deqlab.experiments.departures import departures
from deqlab.experiments.run_config import Resolved
from deqlab.experiments.shift.plan import labels, plan
from deqlab.experiments.shift.report.methods import paragraphs
from deqlab.experiments.shift.variants import Variant
from deqlab.planning.config_files import load_config
from tests.support.judging import judged
from tests.support.tables import write_tables

OVERLAY = {
    "run": ["copy"],
    "variants": {
        "plain": {"policy": "equilibrium", "solver": {"method": "picard", "max_iter": 7}, "backward": {"max_iter": 5}},
        "short": {"policy": "equilibrium", "gradient": {"method": "phantom"}, "train": {"lr": 0.07}},
    },
    "experiments": {
        "copy": {
            "variants": ["deq", "plain", "short", "fixed"],
            "train": {"lr": 0.123},
            "search": {"enabled": True, "grid": {"lr": [0.01, 0.02]}},
        }
    },
}


@pytest.fixture
def sentences(tmp_path):
    config = load_config([DEFAULT_CONFIG], OVERLAY)
    task = config.experiment("copy").task
    facts = TaskFacts(component=task, kind="sequence", level_name="length", has_pictures=False, download=None)
    run = Resolved(config=config, tasks={"copy": facts}, cells={}, defaults={})
    trials = [
        {"experiment": "copy", "variant": variant, "lr": lr, "chosen": lr == best}
        for variant, best in {"deq": 0.01, "plain": 0.02, "fixed": 0.02}.items()
        for lr in (0.01, 0.02)
    ]
    results = write_tables(tmp_path, judged(plan(run), {}) | {"search": trials})
    return dict(paragraphs(run, results))["Sequence Copy"].split(". ")


def by_models(sentences, start, setting):
    """Return a setting's value for each group of models that a sentence names."""
    return {
        tuple(re.findall("“(.+?)”", sentence)): re.search(f"{setting} ([\\d.]+)", sentence)[1]
        for sentence in sentences
        if sentence.startswith(start)
    }


def test_each_model_has_the_rate_that_it_trained_with(sentences):
    rates = {("DEQ",): "0.01", ("plain", "fixed depth"): "0.02", ("short",): "0.07"}
    assert by_models(sentences, "Training", "learning rate") == rates
    assert "0.123" not in " ".join(sentences)


def test_each_model_has_its_own_solvers_with_the_keys_that_they_read(sentences):
    assert by_models(sentences, "Fixed points", "iteration limit") == {("DEQ", "short"): "32", ("plain",): "7"}
    assert by_models(sentences, "Implicit gradients", "iteration limit") == {("DEQ",): "12", ("plain",): "5"}
    anderson, picard = (sentence for sentence in sentences if sentence.startswith("Fixed points"))
    assert ("ridge 0.0001" in anderson, "damping" in anderson, "ridge" in picard) == (True, False, False)


@pytest.mark.parametrize("is_searched", [False, True])
def test_a_rate_that_a_search_replaces_is_no_departure(is_searched):
    overlay = {"run": ["copy"], "experiments": {"copy": {"train": {"lr": 0.123}, "search": {"enabled": is_searched}}}}
    keys = [key for key, _, _ in departures(load_config([DEFAULT_CONFIG, PRESETS / "paper.yaml"], overlay))]
    assert ("copy.train.lr" in keys) != is_searched


def labelled(**variants):
    return labels({name: Variant(**settings) for name, settings in variants.items()})


def test_a_label_follows_the_settings_unless_they_say_too_little():
    assert labelled(
        deq={"policy": "equilibrium"},
        shallow={"policy": "fixed", "depth": 2},
        jfb={"policy": "equilibrium", "gradient": {"method": "jacobian_free"}},
        gated={"policy": "equilibrium", "cell": {"width": 3}},
        mine={"policy": "equilibrium", "label": " Ours "},
    ) == {"deq": "DEQ", "shallow": "depth 2", "jfb": "Jacobian-free DEQ", "gated": "gated", "mine": "Ours"}


def test_two_variants_never_share_a_label():
    phantom = {"policy": "equilibrium", "gradient": {"method": "phantom"}}
    assert labelled(a=phantom, b=phantom) == {"a": "phantom-gradient DEQ (a)", "b": "phantom-gradient DEQ (b)"}
