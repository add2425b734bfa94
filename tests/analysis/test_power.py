"""The advice after a pilot: studies that follow it are simulated, and put through the real judge."""

import re
from html import unescape

import numpy as np
import pytest
from ruamel.yaml import YAML
from scipy import stats

from deqlab.analysis.claims import Claim, Evidence
from deqlab.analysis.intervals import Interval
from deqlab.analysis.power import SEED_COUNTS, add_study_sizes, study_size
from deqlab.analysis.sampling_variance import Term, example_variances
from deqlab.core.project import DEFAULT_CONFIG
from deqlab.experiments.claims import TABLES
from deqlab.io.tables import write_table
from deqlab.planning.config_files import load_config
from deqlab.reporting.results import Results
from tests.support.judging import claim_test, hypothesis, judged, plan_of, results_of, rows_of, verdict_on
from tests.support.report import render


def normal(by_seed, by_example, noise):
    def draw(rng, effect, seeds, examples):
        shared = by_seed * rng.standard_normal((seeds, 1)) + by_example * rng.standard_normal(examples)
        return effect + shared + noise * rng.standard_normal((seeds, examples), np.float32)

    return draw


def right_or_wrong(rng, effect, seeds, examples):
    """The difference of two models' answers, of which one is right half of the time."""
    draw, gain = normal(0.1, 0.6, 0.8), stats.norm.ppf(0.5 + effect) * np.sqrt(1.01)
    return (draw(rng, gain, seeds, examples) > 0) - 1.0 * (draw(rng, 0, seeds, examples) > 0)


def primary_tests(differences, claim, family_size):
    """The other primary claims show nothing, which is the worst case for Holm's correction."""
    terms = [Term(seed, "a", 1, values) for seed, values in enumerate(differences)]
    is_share = np.isin(differences[0], (-1, 0, 1)).all()
    variances = example_variances(terms, is_share)
    evidence = Evidence(differences.mean(1), step=is_share / differences.shape[1], sampling_variances=variances)
    others = [claim_test(Claim(name=str(index)), Evidence([]), primary=True) for index in range(family_size - 1)]
    return [claim_test(claim, evidence, primary=True), *others]


GAIN, EQUAL = Claim(name="gain", above=0), Claim(name="equal", above=-0.1, below=0.1)
# How the scores vary, the claim, the true effect, the pilot's seeds and test examples, and the primary claims.
WORLDS = {
    "seeds": (normal(0.15, 0, 0.1), GAIN, 0.1, 5, 20, 1),
    "three seeds": (normal(0.15, 0, 0.1), GAIN, 0.1, 3, 20, 1),
    "examples": (normal(0.03, 0.5, 0.2), GAIN, 0.1, 3, 50, 3),
    "noise": (normal(0, 0, 2), GAIN, -0.1, 3, 30, 1),
    "equivalence": (normal(0.1, 0.2, 0.2), EQUAL, 0.01, 5, 40, 2),
    "accuracy": (right_or_wrong, GAIN, 0.05, 3, 100, 4),
}


@pytest.mark.parametrize("trials", [100, pytest.param(1000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("world", WORLDS)
def test_a_study_of_the_advised_size_establishes_the_effect_and_a_much_smaller_one_does_not(world, trials):
    draw, claim, effect, seeds, examples, family_size = WORLDS[world]
    rng, outcomes = np.random.default_rng(0), []

    def is_established(*size):
        result = results_of(primary_tests(draw(rng, effect, *size), claim, family_size))[0]
        return result.established and (result.verdict == "supported") == (claim.above < effect < claim.below)

    for _ in range(trials):
        # The advice takes the effect that was seen to be the true one. Only its spread is left to chance.
        pilot = draw(rng, effect, seeds, examples)
        tests = primary_tests(pilot, claim, family_size)
        effects = tests[0].evidence.effects
        effects += effect - effects.mean()
        results = results_of(tests)
        add_study_sizes(tests, results, n_dropped=0)
        n_seeds, factor = results[0].seeds_to_establish, results[0].examples_factor
        if n_seeds:
            smaller = max(15, n_seeds // 3), factor * examples // 3
            outcomes.append([is_established(n_seeds, factor * examples), is_established(*smaller)])
    advised, with_a_third = np.mean(outcomes, 0)
    print(f"{world}: {len(outcomes)} advised, {advised:.1%} established, {with_a_third:.1%} with a third")
    assert len(outcomes) > 0.4 * trials
    assert advised > 0.8 - 2 * np.sqrt(0.8 * 0.2 / len(outcomes))
    assert with_a_third < 0.8


@pytest.mark.parametrize(("effect", "family_size"), [(0.5, 1), (0.5, 5), (0.35, 1), (2, 1)])
def test_with_a_known_spread_it_is_the_power_of_a_t_test(effect, family_size):
    critical = stats.t.isf(0.025 / family_size, SEED_COUNTS - 1)
    power = stats.nct.sf(critical, SEED_COUNTS - 1, effect * np.sqrt(SEED_COUNTS))
    known = Interval(effect, np.nan, np.nan, count=10**6, deviation=1)
    assert study_size(known, GAIN, family_size) == (SEED_COUNTS[power >= 0.8][0], 1)


def scores(gain, seeds=4, seed=0):
    rng = np.random.default_rng(seed)
    return [normal(0.05, 0.5, 0.5)(rng, gain, seeds, 100) > 0]


def test_no_size_is_given_for_no_effect_or_for_a_model_that_fails():
    tie = verdict_on(rows_of({"a": scores(0), "b": scores(0)}), 4)
    failing = verdict_on(rows_of({"a": scores(1), "b": scores(0, seed=1)}), 5, diverged=[("a", 4)])
    assert [row["seeds_to_establish"] for row in (tie, failing)] == [None, None]


def test_the_page_of_a_pilot_gives_an_overlay_for_the_study(tmp_path):
    rows = rows_of({"a": scores(0.05), "b": scores(0, seed=1), "c": scores(0.05)})
    stated = {"gain": hypothesis(statement="<a> wins"), "tie": hypothesis(baseline="c")}
    tables = rows | judged([plan_of("abc", range(4), hypotheses=stated, test_size=100)], rows)
    for name, table in TABLES.items():
        write_table(tmp_path / "tables" / f"{name}.parquet", table.of(tables.get(name, [])), {})
    page, gain = render(Results(tmp_path / "tables"), tmp_path).read_text("utf-8"), tables["claims"][0]
    n_seeds, n_examples = gain["seeds_to_establish"], 100 * gain["examples_factor"]
    assert f"With {n_seeds} fresh seeds and {n_examples // 100} times the test examples ({n_examples:,} at each" in page
    assert "for “&lt;a&gt; wins”, after correcting for 2 primary claims" in page
    assert "This pilot gives no plan for “A beats C”" in page

    overlay = YAML(typ="safe").load(unescape(re.search("overlay: <code>(.*?)</code>", page)[1]))
    mine = {"like": "copy", "hypotheses": {"gain": {"variant": "deq", "baseline": "fixed", "above": 0}}}
    config = load_config([DEFAULT_CONFIG], {"experiments": {"x": mine | overlay["experiments"]["x"]}})
    study = config.experiment("x")
    assert (study.seeds, study.primary) == (list(range(100, 100 + n_seeds)), ["gain"])
    assert study.task["test_size"] == n_examples
