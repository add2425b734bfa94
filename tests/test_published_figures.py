"""The numbers in each section of the published study's paper, held to its tables."""

import math
from operator import lt

from deqlab.reporting.captions import listing
from tests.support.published import (
    PAPER,
    RESULTS,
    accuracies,
    at_256_bits,
    auroc,
    cells,
    claim,
    half_width,
    mean,
    paired_gain,
    prose,
    vacuity,
)


def missing(*phrases):
    return [phrase for phrase in phrases if phrase not in prose(PAPER)]


def test_blurry_mnist():
    for label, familiar in (("training levels", True), ("shifted levels", False)):
        assert cells(PAPER, label) == accuracies("blurry_mnist", in_distribution=familiar)
    assert not missing(
        f"wider than planned**: {half_width(claim('deq_better_ood', 'deq'))} points",
        f"only {mean('blurry_mnist', 'deq', 'converged'):.0%} of the DEQ's solves converge",
        f"{mean('blurry_mnist', 'deq', 'converged', probe='long'):.0%} do, and the gain is "
        + paired_gain("blurry_mnist", "deq", "fixed", "long"),
        listing(paired_gain("blurry_mnist", "deq", "fixed", level=level) for level in (4, 4.5, 5, 5.5)),
        f"the DEQ's cell leads by {paired_gain('blurry_mnist', 'deq', 'fixed', 'swapped')}",
    )


def test_the_depth_ladder():
    ladder, deq = "depth_ladder", "deq_scaled"
    for label, familiar in (("familiar blur", True), ("stronger blur", False)):
        assert cells(PAPER, label) == accuracies(ladder, in_distribution=familiar)
    shifts = {"norm restored": "restored", "noise": "noisy", "rotation": "turned", "fading": "faded"}
    for label, shift in shifts.items():
        assert cells(PAPER, label) == accuracies(ladder, table="shifts", shift=shift)
    assert all(map(lt, *(map(float, cells(PAPER, label)) for label in ("norm restored", "stronger blur"))))
    rungs = [mean(ladder, variant) for variant in ("shallow", "depth3", "depth10", "fixed")]
    assert rungs == sorted(rungs, reverse=True)
    along = RESULTS.table("snapshots", metric="accuracy", in_distribution=False).pivot_table(
        "value", "update", "variant"
    )
    triangle = {"experiment": ladder, "definition": "triangle"}
    pooled, per_step = (auroc("detection_readings", deq, reading=own, **triangle) for own in ("pooled", "per_step"))
    assert not missing(
        f"best mean at all {(along.idxmax(axis=1) == 'shallow').sum()} snapshots",
        f"(p = {claim('deq_better_ood', deq, ladder).p_value:.3f})",
        f"Only {mean(ladder, deq, 'converged'):.0%} of its shifted solves converge",
        f"against depth 3 its gain is {paired_gain(ladder, deq, 'depth3')}",
        f"AUROC is {pooled} pooled and {per_step} per step",
    )


def test_copy_and_rewrite():
    for task, labels in (
        ("copy", ("lengths 3 to 8", "lengths 9 and 10")),
        ("rewrite", ("1 and 2 rules", "3 and 4 rules")),
    ):
        for label, familiar in zip(labels, (True, False), strict=True):
            assert cells(PAPER, label) == accuracies(task, in_distribution=familiar)
    widths = [half_width(claim("deq_better_ood", "deq", task)) for task in ("copy", "rewrite")]
    converged = [f"{mean(task, 'deq', 'converged'):.1%}" for task in ("copy", "rewrite")]
    assert not missing(
        f"The intervals are {' and '.join(widths)} points",
        f"{' and '.join(converged)} of shifted solves converge",
        f"more than {max(accuracies('copy', level=10), key=float)}% right at length 10",
        f"There the gain is {paired_gain('copy', 'deq', 'fixed', level=9)}",
    )


def test_prefix_sums():
    for variant in RESULTS.experiment("prefix_sums").variants:
        assert cells(PAPER, f"`{variant}`") == at_256_bits(variant)
    for budget in set(RESULTS.table("budgets").budget):
        deq, fixed = (
            mean("prefix_sums", own, table="budgets", probe="picard", budget=budget) for own in ("deq", "fixed")
        )
        assert deq <= fixed
    longest = RESULTS.table("budgets", variant="stochastic", metric="accuracy", probe="picard", budget=512, level=256)
    budgets = [f"{mean('prefix_sums', own, 'iterations', level=256):.0f}" for own in ("deq", "fixed")]
    assert not missing(f"misses 90% in {(longest.value < 0.9).sum()} seeds", f"own budgets, {' and '.join(budgets)},")


def test_the_gram_detectors():
    for label, table, metric in (
        ("Gram, pooled", "detection", "gram_auroc"),
        ("Gram, per step", "detection_readings", "gram_auroc"),
        ("the state's norm", "detection_readings", "norm_auroc"),
        ("top softmax", "detection", "softmax_auroc"),
    ):
        assert cells(PAPER, label) == [auroc(table, variant, metric) for variant in ("deq", "fixed")]


def test_the_spurious_equilibria():
    row = claim("few_spurious_equilibria_per_step", "deq")
    mean, low, high = (f"{100 * value:.1f}" for value in (row.effect, row.ci_low, row.ci_high))
    assert not missing(f"{mean}% [{low}, {high}]", f"in the {row.n_seeds} seeds")
    where = {"experiment": "blurry_mnist", "variant": "deq", "metric": "outlier_share", "level": 5}
    pooled, per_step = (RESULTS.table(name, **where).value.mean() for name in ("detection", "detection_readings"))
    assert not missing(f"{pooled:.0%} here when pooled, and {per_step:.0%} per step")


def test_the_quoted_bounds_and_certificates():
    assert f"it is {vacuity(10_000, 'ellipses_128')} times that loss" in prose(PAPER)
    for row in RESULTS.table("certificates").itertuples():
        limits = [row.certificate, row.depth_one_certificate, row.tuned_depth_one_certificate, row.hold_out_bound]
        own, *controls = (math.ceil(10_000 * limit) / 10_000 for limit in limits if not math.isnan(limit))
        expected = [f"{row.empirical_error:.4f}", f"{row.test_error:.3f}", f"**{own:.4f}**"]
        assert cells("docs/reference/bounds.md", f"`{row.name}` ", 4) == expected + [
            f"{limit:.4f}" for limit in controls
        ]
        assert row.converged == 1
        if row.name == "data_free_conv":
            assert all(f"at most {limit:.2%}" in prose(PAPER) for limit in (own, min(controls)))


def test_the_ct_networks_whose_gaps_are_measured_beat_the_mean_image_by_3_db():
    psnr = (
        RESULTS.table("gaps", dataset="ellipses", weights="trained").groupby(["architecture", "n_samples"]).psnr.mean()
    )
    assert psnr.min() > RESULTS.table("reconstructions", method="mean image").psnr.max() + 3
    assert f"reach {psnr.min():.0f} to {psnr.max():.0f} dB" in prose(PAPER)
