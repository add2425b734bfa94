"""A study of many experiments keeps its page to the primary claims, and loses no verdict by it."""

import pytest

from deqlab.experiments.shift.report import section, tables
from deqlab.reporting import comparisons
from tests.support.published import RESULTS
from tests.support.report import draw


@pytest.fixture(scope="module")
def published():
    return section(RESULTS)


@pytest.mark.parametrize("is_large", [False, True])
def test_what_moves_to_the_appendix(published, monkeypatch, is_large):
    monkeypatch.setattr(comparisons, "_MAX_EXPERIMENTS", len(RESULTS.experiments()))
    written = published if is_large else section(RESULTS)
    page, appendix = ({block.name: block for block in part} for part in (written.blocks, written.appendix))
    assert ("about-depth_ladder" in appendix, "about-depth_ladder" in page) == (is_large, not is_large)
    assert all(own.result.primary for own in page["about-blurry_mnist"].verdicts.findings) == is_large
    shown = [own for block in page.values() for own in block.verdicts.findings if own.result.primary]
    assert len(shown) == RESULTS.table("claims").primary.sum()
    every = [own for name, block in appendix.items() if name.startswith("more-") for own in block.verdicts.findings]
    assert len(every) == (RESULTS.table("claims").experiment != "bounds").sum()


def test_a_shift_that_reverses_a_primary_claim_stays_beside_it(published):
    (block,) = (own for own in published.blocks if own.name == "about-deblurring")
    verdicts = {own.result.claim: own.result.verdict for own in block.verdicts.findings}
    assert (verdicts["equilibrium_beats_wiener"], verdicts["leads_if_told_too_much"]) == ("supported", "contradicted")


def test_the_first_screen_gives_no_plain_yes_over_a_weak_baseline_or_from_one_reading(published):
    answers = {question.text: question.answer.striptags() for question in published.questions}
    further = answers["Which further claims hold?"]
    assert further.count("ridge filter") == 1
    assert "“The equilibrium beats an untuned ridge filter” holds, but probably not against Wiener filter" in further
    (gram,) = (answer for question, answer in answers.items() if "familiar" in question)
    assert gram.startswith("it depends on the reading")


def test_every_row_of_reconstructions_is_whole(tmp_path):
    assert set(RESULTS.table("ct_control_images").dataset) > set(RESULTS.table("ct_images").dataset)
    assert all(axes.images for axes in draw("reconstructions", RESULTS, tmp_path).axes)


def test_the_seeds_that_succeed_and_their_path_independence():
    (table,) = tables.extrapolation(RESULTS, RESULTS.experiment("prefix_sums"))
    found = {label: (successes, independence.partition(" ")[0]) for label, _, successes, independence in table.rows}
    assert found == {
        "DEQ": ("16 of 20 [56%, 94%]", "0.96"),
        "phantom-gradient DEQ": ("16 of 20 [56%, 94%]", "0.96"),
        "Jacobian-free DEQ": ("14 of 20 [46%, 88%]", "0.96"),
        "fixed depth": ("20 of 20 [83%, 100%]", "1.00"),
        "random depth": ("13 of 20 [41%, 85%]", "1.00"),
        "depth 1": ("12 of 20 [36%, 81%]", "0.96"),
    }
