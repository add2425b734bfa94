"""The numbers that the docs quote of the published study, held to its tables."""

import math

from deqlab.reporting.captions import estimate
from deqlab.reporting.comparisons import EQUILIBRIUM
from tests.support.published import (
    BOUNDS,
    CONDUCT,
    PAPER,
    PROVENANCE,
    RESULTS,
    accuracies,
    auroc,
    cells,
    claim,
    effect,
    half_width,
    keyed,
    mean,
    precisions,
    prose,
    vacuity,
)


def missing(*phrases, page=PAPER):
    return [phrase for phrase in phrases if phrase not in prose(page)]


def backward_converged(experiment, variant):
    return f"{RESULTS.table('curves', experiment=experiment, variant=variant).backward_converged.mean():.0%}"


def replication(item):
    (row,) = RESULTS.table("replication", item=item).itertuples()
    return row.we_find


def test_the_blurred_digits():
    assert not missing(
        f"only {mean('blurry_mnist', 'deq', 'converged'):.0%} of the shifted solves converge",
        f"and {backward_converged('blurry_mnist', 'deq')} of the *backward* solves",
        f"our solver the DEQ leads by {effect('mixup/deq_beats_depth_30/deq_scaled')}",
        f"{mean('short_mnist', 'deq', 'converged'):.1%} of its solves converge",
        f"its lead is {effect('short_mnist/deq_better_ood/deq')}",
        f"differs by {replication('Section 4').partition(': ')[2]}",
    )


def test_the_strings():
    deq, fixed = accuracies("paper_copy_shared", ["deq", "fixed"])
    assert mean("paper_copy_shared", "deq", "converged") == 1
    assert mean("rewrite", "deq", "converged") > 0.9
    assert not missing(
        f"the DEQ gets {deq}% of the strings right and its baseline {fixed}%",
        f"gains at most {100 * keyed('rewrite/deq_better_ood/deq').ci_high:.2f}",
    )


def test_the_gram_explanation():
    assert claim("deq_deviation_falls", "deq").verdict == "untestable"
    assert not missing(
        f"their AUROC is {auroc('detection', 'deq')}",
        f"the state's norm {auroc('detection_readings', 'deq', 'norm_auroc')}",
        f"they change by {effect('short_mnist/deq_deviation_falls_per_step/deq')}",
        f"DEQ ends {effect('depth_ladder/gram_contrast_unequal_triangle/deq_scaled')} lower",
    )


def test_the_bound():
    assert not missing(
        f"MNIST ours is {vacuity(59_990, 'mnist_paper')} times the largest possible loss",
        f"at their CT geometry {vacuity(10_000, 'ellipses_128')} times",
    )


def test_what_depth_does_under_shift():
    assert not missing(
        f"One layer beats the DEQ by {effect('mixup/deq_beats_depth_one/deq_scaled', -1)}",
        f"under noise it trails by {effect('depth_ladder/depth_helps_noisy/deq_scaled')}",
        f"depth 30 then leads depth 1 by {effect('mixup/depth_helps_with_mixup/fixed_mixed')}",
        f"perceptron beats the DEQ by {effect('short_mnist/deq_beats_mlp/deq', -1)}",
    )


def test_the_known_blur():
    variants = ["deq_mmse", "mmse"]
    deq, wiener = accuracies("deblurring_again", variants)
    misled = accuracies("deblurring_again", variants, table="shifts", shift="told_too_much")
    flops = RESULTS.table("costs", experiment="deblurring_again").groupby("variant").test_flops.mean()
    assert not missing(
        f"an equilibrium scores {deq}%",
        f"the best linear estimate, {wiener}%",
        f"takes {flops.deq_mmse / flops.mmse:.0f} times the FLOPs",
        f"it scores {misled[0]}% against {misled[1]}%",
    )


def test_prefix_sums():
    (repeated,) = accuracies("prefix_sums", ["fixed"], table="budgets", probe="picard", budget=512)
    assert not missing(
        f"bit strings, the DEQ leads by {effect('prefix_sums/deq_better_ood/deq')}",
        f"repeated 512 times, gets {repeated}% right",
    )


def test_mazes():
    def seconds(variant):
        return sum(
            job["seconds"] for name, job in PROVENANCE["jobs"].items() if name.startswith(f"train/mazes/{variant}/")
        )

    (row,) = RESULTS.table("contrasts", experiment="mazes", contrast=EQUILIBRIUM, budget=256).itertuples()
    assert row.baseline == "truncated"
    assert not missing(
        f"trained {seconds('fixed') / seconds('truncated'):.1f} times as long",
        f"an equilibrium adds {estimate(100 * row.effect, 100 * row.ci_low, 100 * row.ci_high)}",
        f"none solves more than {max(accuracies('mazes', table='shifts', shift='cycles'), key=float)}%",
    )


def test_the_bound_that_says_something():
    risks = RESULTS.table("risks", n_samples=3_000_000)
    control = RESULTS.table("ct_controls", dataset="ellipses_streamed").set_index("method").loss
    assert (risks.held_out_loss < risks.certified_risk).all()
    assert not missing(f"is {risks.bound.max():.3f} of the largest loss")
    assert not missing(
        f"is {risks.bound.max():.3f} of the largest loss, and holds in all {len(risks)} seeds",
        f"a CT loss of {risks.certified_risk.max():.3f}",
        f"filtered back-projection has {control['filtered back-projection']:.3f}",
        f"a hold-out set certifies {risks.hold_out_bound.max():.3f}",
        f"reaches {control['constrained least squares']:.3f} against the network's {risks.held_out_loss.max():.3f}",
        page=BOUNDS,
    )


def test_the_certificates():
    for row in RESULTS.table("certificates").itertuples():
        limits = [row.certificate, row.depth_one_certificate, row.tuned_depth_one_certificate, row.hold_out_bound]
        own, *controls = (math.ceil(10_000 * limit) / 10_000 for limit in limits if not math.isnan(limit))
        expected = [f"{row.empirical_error:.4f}", f"{row.test_error:.3f}", f"**{own:.4f}**"]
        assert cells(BOUNDS, f"`{row.name}` ", 4) == expected + [f"{limit:.4f}" for limit in controls]
        assert row.converged == 1
        if row.name == "data_free_conv":
            assert not missing(f"error to {own:.2%}, but one layer's to {min(controls):.2%}")


def test_the_precision_and_the_tuning():
    planned, missed = precisions()
    chosen = RESULTS.table("search", chosen=True)
    assert set(chosen[chosen.experiment == "long_copy"].lr) == {0.005}
    assert (chosen[chosen.experiment == "mazes"].lr == 0.03).sum() == 3
    assert max(map(float, accuracies("copy", level=10))) < 3
    assert not missing(
        f"missed {len(missed)} of their {len(planned)} planned precisions",
        f"{half_width(keyed('long_copy/deq_beats_twin/deq'))} against ±3",
        f"{half_width(keyed('mazes/truncated_beats_full/truncated'))} against ±8",
        f"{half_width(keyed('mazes/stopping_is_harmless/deq_settling'))} against ±5",
        page=CONDUCT,
    )
