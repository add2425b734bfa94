"""Simulated experiments hold the error rate: few false primary claims are established, and real effects are found.

Each goes through the real intervals, judge and correction. Building its tables would take fifty times as long, so
one test shows that the tables lead to the very same rows. `pytest -s` prints the rates.
"""

from typing import NamedTuple

import numpy as np
import pytest

from deqlab.analysis.claims import Claim, Evidence
from deqlab.analysis.sampling_variance import Term, example_variances
from tests.support.judging import claim_test, results_of, rows_of, verdict_on

TRIALS = 1000


class Rates(NamedTuple):
    established: float
    decided: float
    by_seeds: float

    def __str__(self):
        return ", ".join(f"{name} {rate:.1%}" for name, rate in self._asdict().items())


def holds_five_percent(rate, trials=TRIALS):
    """A test that errs in exactly 5% of all trials exceeds that in half of all samples, but seldom by this much."""
    return rate <= 0.05 + 2 * (0.05 * 0.95 / trials) ** 0.5


def row_of(variant, baseline, above=0.0, groups=None):
    """Judge the claim that one model's mean score, from seeds × examples, exceeds another's."""
    seeds, n_examples = range(len(variant)), variant.shape[1]
    terms = [
        Term(seed, name, sign, own[seed], groups=groups)
        for name, sign, own in [("a", 1, variant), ("b", -1, baseline)]
        for seed in seeds
    ]
    effects, is_share = variant.mean(1) - baseline.mean(1), np.isin(variant[0], (0, 1)).all()
    step = 1 / n_examples if is_share and effects.any() else 0
    evidence = Evidence(effects, step=step, sampling_variances=example_variances(terms))
    return vars(*results_of([claim_test(Claim(name="", above=above), evidence, primary=True)]))


def model(rng, seeds, examples, by_seed, by_example, noise, gain=0.0):
    """Right where the gain and the random effects of the seed, the example and their interaction sum to over zero."""
    effects = by_seed * rng.standard_normal((seeds, 1)) + by_example * rng.standard_normal(examples)
    return (gain + effects + noise * rng.standard_normal((seeds, examples), np.float32) > 0).astype(float)


WORLDS = {
    # Each model is right on examples of its own, in every seed.
    "examples": lambda rng, *size: model(rng, *size, 0, 1, 0.1),
    "seeds": lambda rng, *size: model(rng, *size, 0.3, 0, 1),
    "both": lambda rng, *size: model(rng, *size, 0.15, 1, 1),
    "rare errors": lambda rng, *size: model(rng, *size, 0.05, 1, 0.3, gain=2),
    # A seed is nearly perfect or nearly always wrong.
    "outright": lambda rng, seeds, n: model(rng, seeds, n, 0, 0.5, 0.5, gain=rng.choice([-2, 2], (seeds, 1))),
    "seldom failing": lambda rng, seeds, n: model(
        rng, seeds, n, 0, 0.5, 0.5, gain=rng.choice([-2, 1], (seeds, 1), p=[0.2, 0.8])
    ),
    "squared errors": lambda rng, seeds, n: (rng.standard_normal(n) + 0.3 * rng.standard_normal((seeds, n))) ** 2,
}
QUICK = [("examples", 26, 20), ("seeds", 15, 200), ("both", 15, 200), ("rare errors", 15, 60), ("outright", 15, 60)]
QUICK += [("seldom failing", 26, 60), ("squared errors", 15, 60)]
GRID = [(world, seeds, examples) for world in WORLDS for seeds in (15, 26) for examples in (20, 200, 2000)]


def rates(draw, above=0.0, trials=TRIALS, groups=None):
    """Return the shares of trials that are established either way, that are decided, and that seeds alone decide."""
    rng = np.random.default_rng(0)
    rows = [row_of(*draw(rng), above, groups) for _ in range(trials)]
    return Rates(
        established=np.mean([row["established"] for row in rows]),
        decided=np.mean([row["verdict"] != "inconclusive" for row in rows]),
        by_seeds=np.mean([not row["seed_ci_low"] <= above <= row["seed_ci_high"] for row in rows]),
    )


def two_alike(world, seeds, examples):
    return lambda rng: [WORLDS[world](rng, seeds, examples) for _ in "ab"]


@pytest.mark.parametrize(
    ("world", "seeds", "examples", "trials"),
    [*((*case, TRIALS) for case in QUICK), *(pytest.param(*case, 4 * TRIALS, marks=pytest.mark.slow) for case in GRID)],
)
def test_without_an_effect_few_claims_are_established(world, seeds, examples, trials):
    found = rates(two_alike(world, seeds, examples), trials=trials)
    print(f"{world}, {seeds} seeds, {examples} examples: {found}")
    assert holds_five_percent(found.established, trials)
    if world == "examples":
        assert found.by_seeds > 0.3


@pytest.mark.parametrize(
    ("world", "seeds", "examples"),
    [("examples", 3, 60), ("seeds", 3, 2000), ("both", 5, 200), ("outright", 8, 60), ("squared errors", 4, 60)],
)
def test_a_few_seeds_establish_nothing_and_their_interval_still_covers(world, seeds, examples):
    found = rates(two_alike(world, seeds, examples))
    print(f"{world}, {seeds} seeds, {examples} examples: {found}")
    assert found.established == 0
    assert holds_five_percent(found.decided)


QUICK_GROUPS = [("examples", "12 of 50"), ("squared errors", "unequal")]
SIZES = {"12 of 50": [50] * 12, "60 of 10": [10] * 60, "unequal": [200, 100, 50, 50, *[10] * 20], "3 of 200": [200] * 3}


@pytest.mark.parametrize(
    ("world", "sizes"),
    [
        pytest.param(world, sizes, marks=() if (world, sizes) in QUICK_GROUPS else pytest.mark.slow)
        for world in ("examples", "both", "squared errors")
        for sizes in SIZES
    ],
)
def test_the_rate_holds_where_a_patients_rows_move_together(world, sizes):
    groups = np.repeat(np.arange(len(SIZES[sizes])), SIZES[sizes])

    def draw(rng):
        return [WORLDS[world](rng, 15, len(SIZES[sizes]))[:, groups] for _ in "ab"]

    found, ungrouped = rates(draw, groups=groups), rates(draw, trials=100)
    print(f"{world}, patients: {sizes}: {found}, and {ungrouped.established:.0%} if rows were taken as independent")
    assert holds_five_percent(found.established)
    assert ungrouped.established > 0.1


@pytest.mark.parametrize("examples", [60, 500])
def test_a_margin_is_not_established_by_a_test_set_too_small_to_show_the_loss(examples):
    """One model loses exactly the one point that the claim says it does not."""

    def draw(rng):
        return np.tile(rng.random(examples) > 0.01, (15, 1)).astype(float), np.ones((15, examples))

    found = rates(draw, above=-0.01)
    print(f"a margin, {examples} examples: {found}")
    assert holds_five_percent(found.established)


def one_can_fail(seeds, chance):
    """One model scores 90% unless it fails outright. The other is steady, at the same mean."""

    def draw(rng):
        shares = rng.choice([0.9, 0.0], (seeds, 1), p=[1 - chance, chance])
        return [(rng.random((seeds, 500)) < share).astype(float) for share in (shares, 0.9 * (1 - chance))]

    return draw


@pytest.mark.parametrize(
    ("seeds", "chance"),
    [
        *[(3, 0.2), (15, 0.2)],
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [(10, 0.2), (20, 0.2), (26, 0.2), (15, 0.3), (15, 0.5)]
        ),
    ],
)
def test_the_rate_holds_where_only_one_model_can_fail_outright(seeds, chance):
    found = rates(one_can_fail(seeds, chance))
    print(f"one model fails in {chance:.0%} of {seeds} seeds: {found}")
    assert holds_five_percent(found.established)
    # Trials in which no seed fails look just like a real effect.
    assert found.decided >= (1 - chance) ** seeds - 0.03


@pytest.mark.parametrize(("seeds", "examples", "gain"), [(15, 200, 0.8), (15, 2000, 0.3), (26, 2000, 0.22)])
def test_real_effects_are_found(seeds, examples, gain):
    def draw(rng):
        return [model(rng, seeds, examples, 0.15, 1, 1, gain=own) for own in (gain, 0)]

    found = rates(draw, trials=200)
    print(f"{seeds} seeds, {examples} examples, a gain of {gain}: {found}")
    assert found.established >= 0.9


@pytest.mark.parametrize("world", WORLDS)
def test_the_tables_lead_to_the_same_rows(world):
    rng = np.random.default_rng(1)
    variant, baseline = (WORLDS[world](rng, 15, 60) for _ in "ab")
    metric = "squared_error" if world == "squared errors" else "accuracy"
    through_tables, direct = (
        verdict_on(rows_of({"a": [variant], "b": [baseline]}, metric), 15, metric=metric),
        row_of(variant, baseline),
    )
    for column in ("effect", "ci_low", "ci_high", "seed_ci_low", "p_value", "p_adjusted", "verdict", "established"):
        assert through_tables[column] == pytest.approx(direct[column])
