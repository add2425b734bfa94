"""The sentences say no more than the intervals allow."""

import pytest

from deqlab.analysis.claims import CLAIMS_TABLE, Claim, Evidence, Wording, corrected, judge
from deqlab.reporting.answers import ask
from deqlab.reporting.verdicts import ClaimSummary, Context, Finding

CLAIM = Claim("better", "", "", "", (), 0.01, above=0, percent=True)
CLEAR, MARGINAL, NOISE = [0.049, 0.05, 0.051], [0.04, 0.05, 0.06], [-0.01, 0.0, 0.04]


def said(effects, primary=(), obstacle=None, interim=()):
    """`effects` has each seed's effect, by `place` or `place/model`."""
    rows = [
        judge(
            CLAIM,
            {"experiment": name, "primary": name in primary, "interim": name in interim},
            Evidence(own, obstacle=obstacle),
            own,
        )
        for name, own in effects.items()
    ]
    findings = [
        Finding(CLAIM, row, Context(*row.experiment.partition("/")[::2], [], row.reason))
        for row in CLAIMS_TABLE.of(corrected(rows)).to_pandas().itertuples()
    ]
    question = ask("", ClaimSummary(CLAIM, "", findings, [], None), Wording("a gain", "a loss", "points"))
    return [f"{word} {where}: {numbers}" for word, _, where, numbers in question.answer]


@pytest.mark.parametrize(
    ("sign", "primary", "start"),
    [(1, "A", "Yes"), (1, "", "Probably"), (-1, "A", "No"), (-1, "", "Probably not")],
)
def test_only_a_primary_test_gets_a_plain_answer(sign, primary, start):
    noun = "gain" if sign > 0 else "loss"
    assert said({"A": [sign * effect for effect in CLEAR]}, primary) == [
        f"{start} on A: a {noun} of 5.00 points [4.75, 5.25]"
    ]


def test_a_primary_test_that_fails_the_correction_is_not_established():
    assert said({"A": MARGINAL}, primary="A")[0].startswith("Yes")
    effects = {"A": MARGINAL} | dict.fromkeys("BCDE", NOISE)
    assert [text.partition(":")[0] for text in said(effects, primary=effects)] == [
        "Unclear in 4 of 5 tests",
        "Not established on A",
    ]


def test_secondary_tests_follow_the_primary_ones_only_if_they_decide_differently():
    effects = {"A": NOISE, "B/one": CLEAR, "B/other": NOISE}
    assert said(effects, primary="A")[1:] == ["Probably on B (one): a gain of 5.00 points [4.75, 5.25]"]
    assert said({"A": CLEAR, "B": CLEAR, "C": NOISE}, primary="A") == ["Yes on A: a gain of 5.00 points [4.75, 5.25]"]


def test_an_unfinished_experiment_answers_nothing_and_comes_last():
    assert said({"A": CLEAR, "B": NOISE}, primary="AB", interim="A") == [
        "Unclear on B: a gain above 7.6 points is ruled out, as is a loss above 5.6",
        "Not finished on A: so far a gain of 5.00 points [4.75, 5.25]",
    ]


def test_an_unclear_answer_rules_out_only_what_every_interval_does():
    # The t intervals are [−5.57, 7.57] and [−7.57, 5.57] points.
    assert said({"A": NOISE, "B": [-effect for effect in NOISE]}) == [
        "Unclear on A and B: a gain above 7.6 points is ruled out, as is a loss above 7.6"
    ]


def test_too_few_seeds_or_an_obstacle_rule_nothing_out():
    assert said({"A": CLEAR[:2]}) == ["Unclear on A: a gain of 5 points, from too few seeds to judge"]
    assert said({"A": CLEAR}, obstacle="nothing was learnt") == ["Not testable on A: nothing was learnt"]


def test_models_are_named_only_where_they_disagree():
    texts = said({"A/one": CLEAR, "A/two": NOISE, "B/one": NOISE, "B/two": NOISE})
    assert [text.partition(":")[0] for text in texts] == ["Unclear on A (two) and B", "Probably on A (one)"]


def test_a_far_wider_interval_and_an_exact_tie_get_their_own_clauses():
    assert said({"A": NOISE, "B": [10 * effect for effect in NOISE], "C": [0, 0, 0]}) == [
        "Unclear on A: a gain above 7.6 points is ruled out, as is a loss above 5.6",
        "Unclear on B: a gain above 76 points is ruled out, as is a loss above 56",
        "No difference on C: exactly none in any seed",
    ]
