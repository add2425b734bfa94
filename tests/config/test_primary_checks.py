"""What start-up says of the primary claims."""

import pytest

from deqlab.core.errors import InputError
from deqlab.core.project import DEFAULT_CONFIG, PRESETS, ROOT
from deqlab.experiments.shift.plan import plan
from deqlab.experiments.shift.primary_checks import check_primary_claims, primary_variants
from deqlab.planning.config_files import load_config
from deqlab.planning.preflight import resolve

MINE = {"mine": {"variant": "deq", "baseline": "fixed", "above": 0}}
DIGITS = {"task": {"max_train": 200, "max_test": 50}, "variants": ["deq", "fixed"], "hypotheses": MINE}


@pytest.fixture(scope="module")
def resolved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("primary")
    settings = {"results_dir": str(folder), "run": ["blurry_mnist"], "experiments": {"blurry_mnist": DIGITS}}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return resolve(load_config([DEFAULT_CONFIG], settings))


@pytest.fixture
def run_with(resolved):
    """Lay settings that the preflight does not read over the experiment's."""

    def run_with(**settings):
        config = resolved.config.model_dump()
        config["experiments"]["blurry_mnist"] |= settings
        return resolved.model_copy(update={"config": type(resolved.config)(**config)})

    return run_with


@pytest.mark.parametrize(
    ("claim", "settings"),
    [
        ("deq_better_ood", {"paper_claims": False}),
        ("deq_better_ood", {"variants": ["deq"], "hypotheses": {}}),
        ("deq_better_ood", {"test_levels": [2], "hypotheses": {}}),
        ("deq_better_ood/fixed", {}),
        ("mine/fixed", {}),
        ("stochastic_worse", {}),
        ("beats_depth_one", {}),
        ("deq_better_at_equal_budget", {}),
        ("gram_contrast", {"gram": None}),
    ],
)
def test_a_primary_claim_that_would_never_be_judged_is_refused(run_with, claim, settings):
    with pytest.raises(InputError, match=rf"experiments\.blurry_mnist\.primary: .* never judge '{claim}'"):
        check_primary_claims(run_with(primary=[claim], **settings))


def test_too_few_seeds_are_named_before_any_is_trained(run_with):
    primary = ["mine", "deq_better_ood/deq", "gram_contrast_per_step", "iterations_grow", "iterations_extend"]
    assert check_primary_claims(run_with(primary=primary, seeds=list(range(15)))) == []
    (line,) = check_primary_claims(run_with(primary=primary, seeds=list(range(14))))
    assert all(part in line for part in ("mine", "gram_contrast_per_step", "15 seeds", "has 14"))


@pytest.mark.parametrize(
    ("primary", "variants"), [([], []), (["mine"], ["deq", "fixed"]), (["iterations_grow"], ["deq"])]
)
def test_the_variants_that_run_first_are_those_of_the_primary_claims(run_with, primary, variants):
    run = run_with(primary=primary, variants=["deq", "fixed", "stochastic", "shallow"])
    assert primary_variants(run) == {("blurry_mnist", variant) for variant in variants}


def test_overlap_is_named_only_at_the_levels_that_a_claim_rests_on(run_with):
    run = run_with(primary=["mine", "equal_in_distribution"], seeds=list(range(15)))
    run.tasks = {"blurry_mnist": run.tasks["blurry_mnist"].model_copy(update={"overlap": {"2.0": 3, "2.5": 4}})}
    (line,) = check_primary_claims(run)
    assert "blurry_mnist: equal_in_distribution will not be established, as training has seen 7" in line


def test_models_are_known_by_what_makes_them_and_not_by_what_watches_them(run_with):
    def models(**settings):
        return plan(run_with(**settings))[0].models

    assert models(title="Pilot", seeds=[7], snapshots=2, validations=3, test_levels=[2, 4], gram=None) == models()
    assert models(depth=4)["deq"] == models()["deq"]
    assert models(depth=4)["fixed"] != models()["fixed"]
    assert not set(models(train={"lr": 0.5}).values()) & set(models().values())
    assert not set(models(train_levels=[2]).values()) & set(models().values())


@pytest.mark.parametrize(
    "overlay", [PRESETS / "study.yaml", *sorted(ROOT.glob("examples/*.yaml"))], ids=lambda path: path.stem
)
def test_the_study_and_the_examples_have_enough_seeds_for_their_primary_claims(overlay):
    experiments = load_config([DEFAULT_CONFIG, overlay]).shift_experiments.values()
    assert all(len(experiment.seeds) >= 15 for experiment in experiments if experiment.has_primary_claims())
