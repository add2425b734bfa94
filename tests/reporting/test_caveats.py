"""Each caveat appears when the tables call for it, and only then."""

import pytest

from deqlab.experiments.bounds.claims import CLAIMS as BOUND_CLAIMS
from deqlab.experiments.claims import TABLES
from deqlab.experiments.shift.claims import built_in
from deqlab.experiments.shift.plan import TASKS
from deqlab.experiments.shift.report.caveats import limits, training_faults
from deqlab.reporting.results import Results
from tests.support.tables import write_tables

CLAIMS = built_in() | BOUND_CLAIMS
RUN = {"experiment": "digits", "variant": "deq", "seed": 0, "n_seeds": 3}
PAIR = {"dataset": "mnist", "architecture": "monotone", "n_samples": 10}


@pytest.fixture
def remarks(tmp_path):
    def about(claim=None, **tables):
        """Return the remarks on one claim, or the limits of the whole experiment."""
        named = {"title": "Digits", "variants": ["deq"], "labels": ["DEQ"], "level_name": "length", "domains": []}
        named |= tables.pop("experiment", {})
        tables["experiments"] = [named | {"claim_level": 6, "spurious_level": 5, "seeds": [0, 1, 2]}]
        tables.setdefault("claims", [{"claim": claim}])
        rows = {name: [TABLES[name].pick(RUN) | row for row in own] for name, own in tables.items()}
        results = write_tables(tmp_path, rows)
        if claim is None:
            return " ".join(limits(results, *results.experiments()))
        notes = CLAIMS[claim].caveats
        return " ".join(note for caveat in notes for note in caveat(results, results.table("claims", claim=claim)))

    return about


def test_empty_tables_need_none(remarks, tmp_path):
    assert remarks(claims=[{"claim": claim} for claim in CLAIMS]) == ""
    results = Results(tmp_path)
    for name, claim in CLAIMS.items():
        rows = results.table("claims", claim=name)
        assert [note for caveat in claim.caveats for note in caveat(results, rows)] == []


def test_shifted_solves_that_hit_the_cap(remarks):
    converged = {"probe": "native", "metric": "converged", "in_distribution": False}
    assert "2% of solves" in remarks(metrics=[converged | {"value": 0.02}])
    assert not remarks(metrics=[converged | {"value": 0.9}])
    budgets = [converged | {"budget": 32, "value": 0.1}, converged | {"budget": 256, "value": 0.8}]
    said = remarks(metrics=[converged | {"value": 0.02}], budgets=budgets)
    assert "2% of solves converge as trained, and 80% within 256 iterations" in said


def test_an_advantage_that_owes_nothing_to_the_shift(remarks):
    def about(accuracy):
        familiar = {"probe": "native", "metric": "accuracy", "in_distribution": True}
        return remarks(
            "deq_better_ood",
            claims=[{"claim": "deq_better_ood", "verdict": "supported", "effect": 0.04}],
            metrics=[familiar | {"value": accuracy}, familiar | {"variant": "fixed", "value": 0.9}],
        )

    assert "DEQ 3 points" in about(0.93)
    assert not about(0.9)


def test_a_baseline_that_leaves_no_room(remarks):
    shifted = {"variant": "fixed", "metric": "accuracy", "in_distribution": False}
    native = shifted | {"probe": "native"}
    assert "99.5% right" in remarks("deq_better_ood", metrics=[native | {"value": 0.995}])
    assert not remarks("deq_better_ood", metrics=[native | {"value": 0.9}])

    def at_budgets(*values):
        rows = [shifted | {"probe": "picard", "budget": 8 << i, "value": value} for i, value in enumerate(values)]
        return remarks("deq_better_at_equal_budget", budgets=rows)

    assert "With 16 plain iterations, fixed depth gets 100.0% right" in at_budgets(0.2, 1.0)
    assert not at_budgets(1.0, 0.9)


PAIRED = {"variants": ["deq", "fixed"], "labels": ["DEQ", "fixed depth"]}


def test_shared_pretraining(remarks):
    shared, own = {"variant": None, "phase": "pretrain", "step": 2000}, {"phase": "train", "step": 300}
    assert "2,000 of 2,300" in remarks(experiment=PAIRED, curves=[shared, own])
    assert "pretraining" not in remarks(experiment=PAIRED, curves=[own])


def test_baselines_that_no_search_tuned(remarks):
    assert "tuned the baselines" in remarks(experiment=PAIRED)
    assert "tuned fixed depth" in remarks(experiment=PAIRED, search=[{}])
    assert not remarks(experiment=PAIRED, search=[{}, {"variant": "fixed"}])


def faults(folder, *variants):
    return [affected for affected in training_faults(Results(folder), "digits").values() if affected & set(variants)]


@pytest.mark.parametrize(("share", "is_said", "is_beside_the_verdict"), [(0.36, 1, 1), (0.68, 1, 0), (0.95, 0, 0)])
def test_backward_solves_that_miss_their_tolerance(remarks, tmp_path, share, is_said, is_beside_the_verdict):
    curves = [{"phase": "train", "backward_converged": share + change} for change in (-0.04, 0.04)]
    assert (f"{share:.0%} of the backward solves of DEQ" in remarks(curves=curves)) == is_said
    assert len(faults(tmp_path, "deq", "fixed")) == is_beside_the_verdict
    assert not faults(tmp_path, "fixed")


@pytest.mark.parametrize(
    ("backward", "said"),
    [(0.77, "29% of the forward and 77% of the backward solves"), (1, "29% of the forward solves")],
)
def test_forward_solves_that_miss_their_tolerance_in_training(remarks, backward, said):
    assert said in remarks(curves=[{"phase": "train", "converged": 0.29, "backward_converged": backward}])


@pytest.mark.parametrize(
    ("key", "grid", "chosen", "edge"),
    [
        ("lr", [0.1, 0.2, 0.3], 0.3, "largest learning rate for DEQ"),
        ("lr", [0.1, 0.2, 0.3], 0.1, "smallest learning rate for DEQ"),
        ("weight_decay", [0, 0.1], 0.1, "largest weight decay for DEQ"),
        ("lr", [0.1, 0.2, 0.3], 0.2, None),
        ("lr", [0.1], 0.1, None),
        ("weight_decay", [0, 0.1], 0, None),
    ],
)
def test_a_search_that_chooses_its_grids_edge(remarks, tmp_path, key, grid, chosen, edge):
    trials = [{"lr": 1, "penalty": 0.2, key: value, "chosen": value == chosen} for value in grid]
    said = remarks(experiment=PAIRED, search=trials)
    assert edge in said if edge else "grid" not in said
    assert len(faults(tmp_path, "fixed", "deq")) == bool(edge)
    assert not faults(tmp_path, "fixed")


@pytest.mark.parametrize(("verdict", "is_said"), [("supported", True), ("inconclusive", False)])
def test_gram_verdicts_that_depend_on_the_reading(remarks, verdict, is_said):
    claims = [
        {"claim": "gram_contrast_per_step", "verdict": "contradicted"},
        {"claim": "gram_contrast_unequal_triangle", "verdict": verdict, "effect": 2, "ci_low": 1.5, "ci_high": 2.5},
    ]
    said = remarks("gram_contrast_per_step", claims=claims)
    assert ("pooled in the DEQ only, from every product" in said, "2.00 [1.50, 2.50]" in said) == (is_said, is_said)


def test_capped_solves_and_the_relative_slope(remarks):
    def metrics(last):
        shares = [
            {"probe": "native", "metric": "converged", "level": level, "value": value}
            for level, value in ((1, 0.9), (3, last))
        ]
        return shares + [
            {"probe": "relative_stop", "metric": "iterations", "seed": seed, "level": level, "value": 2 * level + seed}
            for seed in (0, 1)
            for level in (1, 3)
        ]

    assert not remarks("iterations_grow", metrics=metrics(0.1))
    assert "2 in every seed" in remarks("iterations_grow", metrics=metrics(0.8))


def test_rare_deviations_at_the_claims_level(remarks):
    def gram(share):
        return [{"level": 6, "share_deviating": share}, {"level": 2, "share_deviating": 0.5}]

    assert "0.02%" in remarks("deq_deviation_falls", gram=gram(0.0002))
    assert not remarks("deq_deviation_falls", gram=gram(0.2))


def test_a_contradicted_curve_that_falls_from_a_peak(remarks):
    def about(*curve):
        claim = "deviation_falls_in_distribution"
        gram = [
            {"in_distribution": True, "share_deviating": 0.5, "step": step, "log_deviation": value}
            for step, value in enumerate(curve, 1)
        ]
        return remarks(claim, gram=gram, claims=[{"claim": claim, "verdict": "contradicted"}])

    assert "DEQ by 25% after step 2" in about(1, 4, 3)
    assert not about(1, 3, 4)


def test_a_vacuous_bound(remarks):
    def bounds(bound):
        return [
            PAIR | {"constants": "certified", "form": "corrected", "actual_params": True, "bound": bound, "c_loss": 2}
        ]

    assert "at least 50 times" in remarks("bound_holds", gaps=[PAIR], bounds=bounds(100))
    assert not remarks("bound_holds", gaps=[PAIR], bounds=bounds(1))


def test_a_gap_that_falls_faster(remarks):
    def claims(*slopes):
        return [{"claim": "gap_decays_as_root_n", "verdict": "contradicted", "effect": slope} for slope in slopes]

    assert "In 1 of the 2 contradicted" in remarks("gap_decays_as_root_n", claims=claims(-1, -0.1))
    assert not remarks("gap_decays_as_root_n", claims=claims(-0.1))


def test_a_mean_over_levels_hides_its_best_level_and_one_at_the_floor(remarks):
    def about(last):
        shifted = {"probe": "native", "metric": "accuracy", "in_distribution": False}
        scores = {
            ("deq", 9): [0.32, 0.34, 0.36],
            ("fixed", 9): [0.3] * 3,
            ("deq", 10): [last] * 3,
            ("fixed", 10): [last] * 3,
        }
        rows = [
            shifted | {"variant": variant, "level": level, "seed": seed, "value": value}
            for (variant, level), values in scores.items()
            for seed, value in enumerate(values)
        ]
        claims = [{"claim": "deq_better_ood", "verdict": "inconclusive", "ci_high": 0.045}]
        return remarks("deq_better_ood", metrics=rows, claims=claims) + remarks(metrics=rows)

    assert all(part in about(0.02) for part in ("length 9", "4.0 [−1.0, 9.0]", "length 10"))
    assert "length 10" not in about(0.2)


@pytest.mark.parametrize(
    ("digits", "verdict", "level_name", "is_said"),
    [
        (3600, "inconclusive", "blur σ", True),
        (3600, "contradicted", "blur σ", False),
        (54_001, "inconclusive", "blur σ", False),
        (3600, "inconclusive", "noise σ", False),
    ],
)
def test_a_small_run_says_that_it_lacks_the_studys_largest_effect(remarks, digits, verdict, level_name, is_said):
    mnist = {"experiment": "blurry_mnist"}
    experiment = mnist | {"about": TASKS["deqlab.tasks.mnist:Mnist"], "level_name": level_name}
    claims = [mnist | {"claim": "beats_depth_one", "verdict": verdict}]
    said = remarks("beats_depth_one", experiment=experiment, claims=claims, runs=[mnist | {"n_train": digits}])
    assert ("3,600 training digits" in said, "12.9" in said) == (is_said, is_said)
