"""A study of many experiments keeps its page to the primary claims, and loses no verdict by it."""

import pytest

from deqlab.experiments.shift.report import section, tables
from tests.support.published import RESULTS
from tests.support.report import draw


@pytest.fixture(scope="module")
def published():
    return section(RESULTS)


def test_what_is_folded_and_what_the_appendix_keeps(published):
    blocks = [block for block in published.blocks if block.experiment]
    folded = {block.experiment for block in blocks if block.is_folded and not block.repeats_a_paper}
    assert folded == {"depth_ladder", "short_mnist"}
    repeats = [RESULTS.experiment(block.experiment).repeats for block in blocks if block.repeats_a_paper]
    assert set(repeats) == {"blurry_mnist", "copy", "rewrite"}
    assert all(block.title.endswith("?") for block in blocks if not block.repeats_a_paper)
    judged = (block.verdicts for block in published.blocks if block.verdicts)
    shown = [each for verdicts in judged for each in verdicts.findings if each.result.primary]
    assert len(shown) == len(RESULTS.table("claims", primary=True))
    listed = (block for block in published.appendix if block.experiment)
    every = [each for block in listed for each in block.verdicts.findings]
    assert len(every) == (RESULTS.table("claims").experiment != "bounds").sum()


def test_a_baseline_or_shift_that_reverses_a_primary_claim_stays_beside_it(published):
    findings = [each for block in published.blocks if block.verdicts for each in block.verdicts.findings]
    (primary,) = (each for each in findings if each.result.experiment == "deblurring")
    assert primary.rival.startswith("but probably not against Wiener filter")
    later = [each.result for each in findings if each.result.experiment == "deblurring_again"]
    assert [(result.primary, result.verdict) for result in later] == [(True, "supported"), (False, "contradicted")]


def test_a_contrast_is_not_named_for_models_that_it_leaves_out(published):
    (gains,) = (block for block in published.blocks if block.name == "gains")
    _, equilibrium = (question.answer.striptags() for question in gains.answers)
    assert "not established on Blurry MNIST (DEQ with our solver, 28 seeds)" in equilibrium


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
