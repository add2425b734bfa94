"""`sweep` makes variants of a grid."""

import json
import re

import pytest

from deqlab.core.errors import InputError
from deqlab.core.project import DEFAULT_CONFIG
from deqlab.experiments.shift.sweeps import words_for
from deqlab.planning.config_files import as_overlay, load_config

SCALED = {"policy": "fixed", "cell": {"heads": 2}, "sweep": {"depth": [2, 4], "cell.width": [16, 32]}}


def overlay_of(listed=("deq", "scaled"), **variants):
    return {"run": ["copy"], "variants": variants, "experiments": {"copy": {"variants": list(listed)}}}


def config_of(*listed, **variants):
    return load_config([DEFAULT_CONFIG], overlay_of(*listed, **variants))


def test_a_sweep_makes_a_variant_of_each_point():
    config = config_of(scaled=SCALED | {"label": "Looped"})
    assert config.shift_experiments["copy"].variants == [
        "deq",
        "scaled-2-16",
        "scaled-2-32",
        "scaled-4-16",
        "scaled-4-32",
    ]
    made = config.variants["scaled-4-16"]
    assert (made.depth, made.cell, made.label) == (4, {"heads": 2, "width": 16}, "Looped 4, 16")
    assert "scaled" not in config.variants


def test_a_saved_config_gives_the_same_variants_also_over_the_one_with_the_sweep(tmp_path):
    config, saved = config_of(scaled=SCALED), tmp_path / "saved.yaml"
    saved.write_text(as_overlay(config))
    (tmp_path / "mine.yaml").write_text(json.dumps(overlay_of(scaled=SCALED)))
    for files in ([saved], [tmp_path / "mine.yaml", saved]):
        loaded = load_config([DEFAULT_CONFIG, *files])
        assert (loaded.variants, loaded.shift_experiments) == (config.variants, config.shift_experiments)


def test_a_built_in_variant_and_the_policy_can_be_swept():
    config = config_of(
        ["deq", "both"],
        deq={"sweep": {"solver.tol": [0.1, 1e-5]}},
        both={"depth": 3, "sweep": {"policy": ["fixed", "untied"]}},
    )
    assert config.shift_experiments["copy"].variants == ["deq-0.1", "deq-1e-05", "both-fixed", "both-untied"]
    assert config.variants["both-untied"].depth == 3


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ([2e12, 0.5], ["2e12", "0.5"]),
        (["mine:A", None, True], ["A", "none", "true"]),
        (["one:A", "two:A"], ["1", "2"]),
        ([{"method": "phantom"}, [1, 2]], ["1", "2"]),
    ],
)
def test_every_value_gets_a_word(values, words):
    assert words_for(values) == words


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"width": [1]}, "variants.scaled.sweep: a variant has no key 'width'"),
        ({"depth": 2}, "variants.scaled.sweep: `depth` should be a list"),
        ({"depth": [2, 2]}, "`depth` lists a value twice"),
        ([2], "variants.scaled.sweep: should list values"),
        ({"depth": [0]}, "variants.scaled-0.depth"),
        ({"train.rate": [1]}, "variants.scaled-1.train.rate: unknown key"),
        ({"depth": [7]}, "it makes scaled-7, and another variant has that name"),
        ({"depth": list(range(1, 50)), "cell.width": list(range(1, 50))}, "at most 1,000 points"),
    ],
)
def test_a_mistake_is_named(sweep, message):
    with pytest.raises(InputError, match=re.escape(message)):
        config_of(scaled={"policy": "fixed", "sweep": sweep}, **{"scaled-7": {"policy": "fixed"}})
