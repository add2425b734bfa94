"""The numbers in each section of the published study's paper, held to its tables."""

import math

from deqlab.analysis.intervals import Interval
from deqlab.reporting.captions import number, span
from tests.support.published import (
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


def missing(*phrases):
    return [phrase for phrase in phrases if phrase not in prose(PAPER)]


def backward_converged(experiment, variant):
    return f"{RESULTS.table('curves', experiment=experiment, variant=variant).backward_converged.mean():.0%}"


def outliers(experiment, table, **equal):
    return RESULTS.table(table, experiment=experiment, metric="outlier_share", level=5, **equal).value.mean()


def test_the_known_blur():
    assert cells(PAPER, "told the right σ") == accuracies("deblurring_again")
    for label, shift in (("told 10% less", "told_too_little"), ("told 10% more", "told_too_much")):
        assert cells(PAPER, label) == accuracies("deblurring_again", table="shifts", shift=shift)
    assert mean("deblurring_again", "deq_mmse", "converged") == 1
    flops = RESULTS.table("costs", experiment="deblurring_again").groupby("variant").test_flops.mean()
    assert not missing(
        f"takes {flops.deq_mmse / flops.mmse:.0f} times the Wiener filter's FLOPs",
        f"it trails that filter by {effect('deblurring/equilibrium_beats_mmse/deq', -1)}",
    )


def test_the_unknown_blur():
    variants = ["shallow", "fixed", "deq_scaled", "shallow_mixed", "fixed_mixed"]
    for label, familiar in (("familiar blur", True), ("stronger blur", False)):
        assert cells(PAPER, label) == accuracies("mixup", variants, in_distribution=familiar)
    commonest = RESULTS.table("commonest", experiment="mixup", level=5.5)
    assert len(commonest) == len(RESULTS.table("runs", experiment="mixup"))
    share = commonest.groupby("variant").share.mean()
    deq, ten_layers = accuracies("depth_ladder", ["deq_scaled", "depth10"])
    assert not missing(
        f"only {mean('blurry_mnist', 'deq', 'converged'):.0%} of the shifted solves converge",
        f"in training {backward_converged('blurry_mnist', 'deq')} of the *backward* solves",
        f"{mean('mixup', 'deq_scaled', 'converged'):.0%} and {backward_converged('mixup', 'deq_scaled')} do.",
        f"{mean('short_mnist', 'deq', 'converged'):.1%} of its solves converge",
        f"its lead is {effect('short_mnist/deq_better_ood/deq')}",
        f"on other seeds it scores {deq}%, and depth 10 {ten_layers}%",
        f"{share.fixed:.0%} of the digits at depth 30, {share.shallow:.0%} at depth 1, and {share.fixed_mixed:.0%} at",
        f"depth 30 leads depth 1 by {effect('mixup/depth_helps_with_mixup/fixed_mixed')}",
        f"depth 3 already costs {effect('depth_ladder/three_layers_help/depth3', -1)}",
        f"perceptron beats the DEQ by {effect('short_mnist/deq_beats_mlp/deq', -1)}",
        f"network trails it by {effect('short_mnist/deq_beats_cnn/deq')}",
        f"the DEQ beats one layer by {effect('depth_ladder/depth_helps_noisy/deq_scaled')}",
    )


def test_when_depth_starts_to_hurt():
    rows = RESULTS.table("snapshots", experiment="short_mnist", metric="accuracy", in_distribution=False)
    means = rows.pivot_table("value", ["update", "seed"], "variant")
    hurts = [Interval.of(own.fixed - own.shallow).high < 0 for _, own in means.groupby("update")]
    assert len(hurts) == 12  # one snapshot an epoch
    assert not missing(f"first shows it after {hurts.index(True) + 1} epochs")


def test_copies_with_shared_positions():
    deq, fixed = accuracies("paper_copy_shared", ["deq", "fixed"])
    assert mean("paper_copy_shared", "deq", "converged") == 1
    assert not missing(
        f"the DEQ gets {deq}% at 50 to 80 letters, and its baseline {fixed}%",
        f"in about {mean('paper_copy_shared', 'deq', 'iterations'):.0f} iterations",
    )


def test_long_copies():
    variants = ["deq", "fixed", "deq_paper", "depth4", "shallow"]
    for label, probe in (("run as trained", "native"), ("run 4 times as long", "long")):
        assert cells(PAPER, label) == accuracies("long_copy", variants, probe=probe)
    assert mean("long_copy", "deq", "converged") == 0
    where = {"experiment": "long_copy", "metric": "accuracy", "probe": "native", "in_distribution": False}
    seeds = RESULTS.table("metrics", variant="deq_paper", **where).groupby("seed").value.mean()
    assert not missing(
        f"A DEQ leads its baseline by {effect('long_copy/deq_beats_twin/deq')}",
        f"as trained it beats the DEQ by {effect('long_copy/deq_beats_depth_4/deq', -1)}",
        f"gets {mean('long_copy', 'deq_paper', 'converged'):.0%} to converge",
        f"trails the baseline by {effect('long_copy/papers_deq_beats_twin/deq_paper', -1)}",
        f"fails wholly in {(seeds < 0.01).sum()} of {len(seeds)} seeds",
        f"letters written, gets {mean('long_copy', 'deq', 'lookup_accuracy'):.1%}",
    )


def test_the_first_parts_strings():
    assert all(mean(task, "deq", "converged") > 0.9 for task in ("copy", "rewrite"))
    assert max(map(float, accuracies("copy", level=10))) < 3
    assert set(RESULTS.table("claims", claim="iterations_grow", interim=False).verdict) == {"supported"}
    limit = max(claim("deq_better_ood", "deq", task).ci_high for task in ("copy", "rewrite"))
    (repeated,) = accuracies("prefix_sums", ["fixed"], table="budgets", probe="picard", budget=512)
    assert not missing(
        f"mean gain above {100 * limit:.1f} is ruled out",
        f"own number, the DEQ leads by {effect('prefix_sums/deq_better_ood/deq')}",
        f"repeated 512 times, gets {repeated}% right",
    )


def test_mazes():
    labels = {
        "fixed": "full gradient",
        "progressive": "progressive loss",
        "supervised": "deep supervision",
        "truncated": "gradient of the last 6 steps",
        "deq": "DEQ with that gradient",
        "truncated_settling": "settling, fixed count",
        "deq_settling": "settling DEQ ",
        "implicit": "settling DEQ, implicit gradient",
        "one_step": "gradient of the last step",
    }
    for variant, label in labels.items():
        solved = [accuracies("mazes", [variant], table="budgets", budget=256, level=size) for size in (10, 15, 20)]
        assert [[cell] for cell in cells(PAPER, label)] == solved
    assert all(
        keyed(f"mazes/{key}").effect < 0 for key in ("progressive_helps/progressive", "supervision_helps/supervised")
    )
    same_weights = "mazes/stopping_is_harmless_with_the_same_weights/deq_settling"
    assert keyed(same_weights).ci_low > -0.05
    settling, plain = (mean("mazes", name, "converged", "budgets", budget=256) for name in ("deq_settling", "deq"))
    assert not missing(
        f"{settling:.0%} of the DEQ's shifted solves converge, against {plain:.0%} without",
        f"Settling costs {effect('mazes/settling_helps/truncated_settling', -1)}",
        f"the same weights gain {effect(same_weights)}",
        f"none solves more than {max(accuracies('mazes', table='shifts', shift='cycles'), key=float)}%",
    )


def test_what_the_short_gradient_costs():
    def loss(budget):
        full, short = (mean("mazes", name, table="budgets", budget=budget, level=20) for name in ("fixed", "truncated"))
        return number(100 * (full - short), 2)

    def seconds(variant):
        return sum(
            job["seconds"] for name, job in PROVENANCE["jobs"].items() if name.startswith(f"train/mazes/{variant}/")
        )

    assert not missing(
        f"costs {effect('mazes/truncated_beats_full/truncated', -1)}, at 20 cells and 256 iterations",
        f"it is {loss(32)}, {loss(64)} and {loss(128)} within 32, 64 and 128 iterations",
        f"trained {seconds('fixed') / seconds('truncated'):.1f} times as long",
        f"{backward_converged('mazes', 'implicit')} of its backward solves converged",
    )


def test_the_gram_explanation():
    assert claim("deq_deviation_falls", "deq").verdict == "untestable"
    assert not missing(
        f"their AUROC is {auroc('detection', 'deq')}",
        f"the state's norm {auroc('detection_readings', 'deq', 'norm_auroc')}",
        f"they change by {effect('short_mnist/deq_deviation_falls_per_step/deq')}",
        f"end {effect('short_mnist/gram_contrast_per_step/deq', -1)} above the baseline's",
        f"the DEQ ends {effect('depth_ladder/gram_contrast_unequal_triangle/deq_scaled')} below its baseline",
        f"after shorter training, it is {effect('short_mnist/gram_contrast_unequal/deq')}",
        f"gives {outliers('blurry_mnist', 'detection_readings'):.0%} at their size",
        f"and {outliers('short_mnist', 'detection_readings'):.1%} after shorter training",
        f"it gives {outliers('blurry_mnist', 'detection'):.0%} and {outliers('short_mnist', 'detection'):.1%}",
        f"{outliers('depth_ladder', 'detection_readings', reading='pooled'):.0%} with every product",
    )


def test_the_bound():
    risks = RESULTS.table("risks", n_samples=3_000_000)
    control = RESULTS.table("ct_controls", dataset="ellipses_streamed").set_index("method").loss
    assert (risks.held_out_loss < risks.certified_risk).all()
    theirs = RESULTS.table("bounds", constants="estimated", form="published", actual_params=True, n_samples=3000)
    theirs = theirs[theirs.dataset.isin(["mnist", "ellipses"])]
    assert not missing(
        f"their bound is {span(theirs.bound / theirs.c_loss, '{:.0f}'.format)} times the largest loss seen",
        f"at their normalisation, ours is {vacuity(59_990, 'mnist_paper')} times the largest possible loss",
        f"ours is {vacuity(10_000, 'ellipses_128')} times the largest loss",
        f"ours is {risks.bound.max():.3f} of the largest loss,** and holds in all {len(risks)} seeds",
        f"a CT loss of {risks.certified_risk.max():.3f}",
        f"filtered back-projection has {control['filtered back-projection']:.3f}",
        f"a hold-out set certifies {risks.hold_out_bound.max():.3f}",
        f"reaches {control['constrained least squares']:.3f} against the network's {risks.held_out_loss.max():.3f}",
    )


def test_the_certificates():
    for row in RESULTS.table("certificates").itertuples():
        limits = [row.certificate, row.depth_one_certificate, row.tuned_depth_one_certificate, row.hold_out_bound]
        own, *controls = (math.ceil(10_000 * limit) / 10_000 for limit in limits if not math.isnan(limit))
        expected = [f"{row.empirical_error:.4f}", f"{row.test_error:.3f}", f"**{own:.4f}**"]
        assert cells("docs/reference/bounds.md", f"`{row.name}` ", 4) == expected + [
            f"{limit:.4f}" for limit in controls
        ]
        assert row.converged == 1
        if row.name == "data_free_conv":
            assert not missing(
                f"to {own:.2%}, with {1 - row.delta:.1%} confidence", f"one layer to {min(controls):.2%}"
            )


def test_the_limits():
    planned, missed = precisions()
    chosen = RESULTS.table("search", chosen=True)
    assert set(chosen[chosen.experiment == "long_copy"].lr) == {0.005}
    assert (chosen[chosen.experiment == "mazes"].lr == 0.03).sum() == 3
    assert not missing(
        f"missed {len(missed)} of their {len(planned)} planned precisions",
        f"{half_width(keyed('long_copy/deq_beats_twin/deq'))} against ±3",
        f"{half_width(keyed('mazes/truncated_beats_full/truncated'))} against ±8",
        f"{half_width(keyed('mazes/stopping_is_harmless/deq_settling'))} against ±5",
    )
