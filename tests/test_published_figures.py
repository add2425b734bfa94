"""The numbers that the docs quote of the published study, held to its tables."""

import math

from tests.support.published import (
    BOUNDS,
    CONDUCT,
    PAPER,
    PROVENANCE,
    RESULTS,
    accuracies,
    auroc,
    cells,
    effect,
    half_width,
    keyed,
    mean,
    precisions,
    prose,
    table_rows,
    vacuity,
)

AT_EQUAL_COMPUTE = ["equal_compute", "equal_compute_kruskal"]


def missing(*phrases, page=PAPER):
    return [phrase for phrase in phrases if phrase not in prose(page)]


def in_training(experiment, variant, share):
    return RESULTS.table("curves", experiment=experiment, variant=variant, phase="train")[share].mean()


def replication(item):
    (row,) = RESULTS.table("replication", item=item).itertuples()
    return row.we_find


def test_the_blurred_digits():
    assert not missing(
        f"The DEQ leads by {effect('paper_mnist/deq_better_ood/deq')}",
        f"{in_training('paper_mnist', 'deq', 'converged'):.1%} of its forward solves converge",
        f"and {in_training('paper_mnist', 'deq', 'backward_converged'):.0%} of the *backward* solves",
        f"our solver it leads by {effect('mixup/deq_beats_depth_30/deq_scaled')}",
        f"{mean('short_mnist', 'deq', 'converged'):.1%} of its solves converge",
        f"its lead is {effect('short_mnist/deq_better_ood/deq')}",
        f"differs by {replication('Section 4').partition(': ')[2]}",
    )


def test_the_copies():
    deq, fixed, stochastic = accuracies("paper_copy")
    shared = accuracies("paper_copy_shared")
    assert keyed("paper_copy/equal_in_distribution/deq").ci_high < 0
    assert not missing(
        f"the DEQ gets {deq}% of the strings right, its baseline {fixed}%, a random depth {stochastic}%",
        f"without weights {mean('paper_copy', 'deq', 'lookup_accuracy'):.1%}",
        f"only {in_training('paper_copy', 'deq', 'backward_converged'):.0%} of its backward solves",
        f"the DEQ gets {shared[0]}% and its baseline {shared[1]}%",
    )


def test_the_rewriting():
    deq, fixed, stochastic, pretrained = accuracies("paper_rewrite")
    assert keyed("paper_rewrite/equal_in_distribution/deq").ci_high < keyed("paper_rewrite/deq_better_ood/deq").ci_low
    assert not missing(
        f"The DEQ gets {deq}% right, its baseline {fixed}%, a random depth {stochastic}%",
        f"started from {pretrained}%",
        f"{mean('paper_rewrite', 'deq', 'converged'):.0%} of its solves converge",
        f"only {mean('paper_rewrite', 'fixed', level=4):.1%} at four rules",
    )


def test_the_gram_explanation():
    assert keyed("paper_mnist/mean_ends_lower/deq").verdict == "inconclusive"
    assert not missing(
        f"the difference is {effect('paper_mnist/mean_ends_lower_by_layer/deq')} of the sum",
        f"that is already {replication('Figure 3b, end').split()[-1]}",
        f"an AUROC of {auroc('detection', 'deq')}",
        f"state's norm has {auroc('detection_readings', 'deq', 'norm_auroc')}",
        f"as it iterates, by {effect('paper_mnist/deq_mean_falls/deq')}",
        f"changes by {effect('short_mnist/deq_deviation_falls_per_step/deq')}",
        f"outliers:** {keyed('paper_mnist/few_outliers/deq').effect:.2%}",
    )


def test_the_bound():
    assert not missing(
        f"MNIST ours is {vacuity(59_990, 'mnist_paper')} times the largest possible loss",
        f"at their CT geometry {vacuity(10_000, 'ellipses_paper')} times",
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

    def solved(variant):
        return [accuracies(name, [variant], table="budgets", budget=512)[0] for name in AT_EQUAL_COMPUTE]

    assert not missing(
        "last 12 steps solves {} and {}%".format(*solved("last_12")),
        "the full gradient {} and {}%".format(*solved("all_steps")),
        "the last 6 steps {} and {}%".format(*solved("last_6")),
        "the last step {} and {}%".format(*solved("last_1")),
        f"solves {solved('at_fixed_point')[1]}% of the second kind",
        f"where {in_training('equal_compute_kruskal', 'at_fixed_point', 'converged'):.0%} of its training solves",
        f"trained {seconds('fixed') / seconds('truncated'):.1f} times as long",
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


def test_the_missed_precisions():
    planned, missed = precisions()
    assert not missing(f"missed {len(missed)} of its {len(planned)} planned precisions", page=CONDUCT)
    listed = [(row[1].strip("`"), *row[2:]) for row in table_rows(CONDUCT) if row[-1].startswith("±")]
    assert sorted(listed) == sorted((row.experiment, f"±{100 * target:g}", half_width(row)) for row, target in missed)


def test_what_the_third_parts_models_had_to_learn():
    def familiar(variant, **where):
        return 100 * mean("paper_copy", variant, in_distribution=True, **where)

    for table in ("metrics", "shifts"):
        rows = RESULTS.table(table, metric="accuracy").query("level <= 40")
        worst = rows.groupby(["experiment", "variant", "level"]).value.mean().groupby(["experiment", "variant"]).min()
        assert min(worst["paper_copy", "fixed"], *worst["paper_copy_shared"]) > 0.95
    levelling = RESULTS.table("claims").query("experiment in @AT_EQUAL_COMPUTE and claim.str.endswith('levels_off')")
    unsupported = levelling[levelling.verdict != "supported"]
    assert unsupported[["experiment", "variant"]].values.tolist() == [["equal_compute", "at_fixed_point"]]
    between = RESULTS.table("shifts", experiment="paper_copy", variant="deq", metric="accuracy").value.mean()
    assert not missing(
        f"averages {familiar('deq'):.1f} and {between:.1%}, but has {familiar('deq', level=40):.1f}% at length 40",
        f"random depth averages {familiar('stochastic'):.1f}%",
        "The DEQ has {}% and the fixed depth {}%".format(*accuracies("paper_rewrite", level=1)),
        "with four rules, at {} and {}%".format(*accuracies("paper_rewrite", level=4)),
        page=CONDUCT,
    )


def test_the_tuning():
    chosen = RESULTS.table("search", chosen=True)
    assert set(chosen[chosen.experiment == "long_copy"].lr) == {0.005}
    assert (chosen[chosen.experiment == "mazes"].lr == 0.03).sum() == 3
    assert chosen.query("experiment == 'equal_compute' and lr == 0.1").variant.tolist() == ["at_fixed_point"]
    assert max(map(float, accuracies("copy", level=10))) < 3
    assert not missing(f"solve only {mean('equal_compute', 'at_fixed_point', level=5):.1%} of the mazes", page=CONDUCT)
