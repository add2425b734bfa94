"""The sentences say no more than the intervals allow."""

import pytest

from deqlab.analysis.claims import Claim, Evidence, Reason
from deqlab.reporting.findings import Finding, answer, whether_it_helps
from tests.support.judging import claim_test, results_of

CLAIM = Claim(name="better", above=0, percent=True)
CLEAR, MARGINAL, NOISE = [0.049, 0.05, 0.051] * 5, [-0.04, 0.05, 0.14] * 5, [-0.04, 0.0, 0.05] * 5
LOSS = [-effect for effect in CLEAR]


def findings(effects, primary=(), obstacle=None, interim=()):
    """`effects` has each seed's effect, by place."""
    results = results_of(
        claim_test(CLAIM, Evidence(of_seeds, obstacle=obstacle), name, name in interim, primary=name in primary)
        for name, of_seeds in effects.items()
    )
    texts = {"text": "It is better", "measure": "", "unit": "points", "reason": ""}
    return [Finding(result=result, place=result.experiment, percent=True, **texts) for result in results]


def words(*arguments, **options):
    return [finding.word for finding in findings(*arguments, **options)]


@pytest.mark.parametrize(
    ("effects", "primary", "word"),
    [(CLEAR, "A", "Yes"), (CLEAR, "", "Probably"), (LOSS, "A", "No"), (LOSS, "", "Probably not")],
)
def test_only_a_primary_test_gets_a_plain_answer(effects, primary, word):
    assert words({"A": effects}, primary) == [word]


def test_a_primary_test_that_fails_the_correction_is_not_established():
    assert words({"A": MARGINAL}, primary="A") == ["Yes"]
    effects = {"A": MARGINAL} | dict.fromkeys("BCDE", NOISE)
    assert words(effects, primary=effects) == ["Not established", *["Unclear"] * 4]


def test_an_unfinished_experiment_too_few_seeds_and_an_obstacle_answer_nothing():
    assert words({"A": CLEAR}, primary="A", interim="A") == ["Not finished"]
    assert words({"A": CLEAR[:2]}) == ["Unclear"]
    assert words({"A": CLEAR}, obstacle=Reason("none", "nothing was learnt")) == ["Not testable"]


def test_an_effect_is_written_with_its_t_interval_or_as_an_exact_tie():
    clear, tie = findings({"A": CLEAR[:3], "B": [0, 0, 0]})
    assert clear.effect == "5.00 [4.75, 5.25] points"
    assert (tie.word, tie.effect) == ("No difference", "0 points in every seed")


def test_an_answer_starts_with_the_primary_test_and_names_each_place():
    said = answer(findings({"A": CLEAR, "B": NOISE, "C": CLEAR}, primary="B")).striptags()
    assert said == "unclear on B; probably on A and C"


@pytest.mark.parametrize(
    ("effects", "primary", "start"),
    [
        ({"A": CLEAR, "B": LOSS}, "", "it depends"),
        ({"A": CLEAR, "B": NOISE}, "", "that is not established"),
        ({"A": CLEAR, "B": NOISE}, "A", "it helps on A, by 5.000 points"),
        ({"A": CLEAR, "B": NOISE, "C": NOISE}, "A", "mostly unclear: it helps on A"),
        ({"A": LOSS}, "A", "it hurts on A, by 5.000 points"),
    ],
)
def test_whether_something_helps_starts_with_the_bottom_line(effects, primary, start):
    assert whether_it_helps(findings(effects, primary)).striptags().startswith(start)
