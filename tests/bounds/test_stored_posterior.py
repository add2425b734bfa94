"""What a certificate assumes of its data, and checking it again from its file."""

import json

import pytest
import torch

from deqlab.bounds.certificate import certify, certify_with_controls
from deqlab.bounds.stored import recheck, write_posteriors
from deqlab.config.certificate import Certificate
from deqlab.core.errors import InputError
from deqlab.io.tensors import read_tensors, write_tensors
from deqlab.models.policy import build_policy
from deqlab.tasks.examples import Examples
from tests.support.unlike_ours import Signs

CPU, TASK = torch.device("cpu"), Signs(count=1000)
POOL, TEST = (TASK.collate(TASK.examples(split, 0)) for split in ("train", "test"))
SOLVER = {"method": "anderson", "tol": 1e-2, "max_iter": 30}
POLICY = {"class": "deqlab.models.equilibrium:Equilibrium", "solver": SOLVER, "backward": SOLVER}
SHARED = {"width": 4, "draws": 60, "examples_per_draw": 16, "train": {"steps": 30, "lr": 0.02}, "prior_scale": 0.1}
RECIPES = {
    "dense": Certificate(prior="data_free", tuned_depth_one={"width": 2}, **SHARED),
    "learned": Certificate(prior="learned", prior_train={"steps": 30, "lr": 0.05}, **SHARED),
    "convolutional": Certificate(prior="data_free", architecture="convolutional", **SHARED),
}


def stored(path, name):
    def through_json(_, compute):
        return json.loads(json.dumps(compute()))

    parts = {}
    result = certify_with_controls(
        RECIPES[name], POOL, TEST, 2, build_policy(POLICY), CPU, remembered=through_json, keep=parts.__setitem__
    )
    write_posteriors(path, parts, POOL, 2, POLICY, {})
    return result


@pytest.mark.parametrize("name", RECIPES)
def test_the_file_gives_the_certificate_and_its_controls_again(tmp_path, name):
    path = tmp_path / "posterior.safetensors"
    result = stored(path, name)
    found = recheck(path, TASK)
    assert found.pop("stored_certificate") == result["certificate"]
    assert found.items() <= result.items()
    for control in [part for part in ("depth_one", "tuned_depth_one") if f"{part}_certificate" in result]:
        assert recheck(path, TASK, control)["certificate"] == result[f"{control}_certificate"]
    fresh = recheck(path, TASK, seed=1)
    assert fresh["empirical_error"] != result["empirical_error"]
    assert fresh["empirical_error"] < result["empirical_error_upper"]

    # The formula of the manual, from the file alone.
    tensors = {key: value.double() for key, value in read_tensors(path)[0].items()}
    scale, kl = 1 if name == "convolutional" else 0.1, 0
    for block in (key.removesuffix(".mean") for key in tensors if key.startswith("equilibrium/") and ".mean" in key):
        prior = torch.distributions.Normal(tensors[f"{block}.prior_mean"], scale)
        posterior = torch.distributions.Normal(tensors[f"{block}.mean"], scale * tensors[f"{block}.log_ratio"].exp())
        kl += torch.distributions.kl_divergence(posterior, prior).sum().item()
    assert kl == pytest.approx(result["kl"])


def test_other_data_or_a_prior_that_was_moved_is_refused(tmp_path):
    path = tmp_path / "posterior.safetensors"
    stored(path, "dense")
    with pytest.raises(InputError, match=r"other data \(1,000 .* 999\)"):
        recheck(path, Signs(count=999))
    with pytest.raises(InputError, match=r"no posterior 'depth_two'.*depth_one"):
        recheck(path, TASK, "depth_two")
    tensors, header = read_tensors(path)
    write_tensors(path, tensors | {"equilibrium/U.prior_mean": tensors["equilibrium/U.mean"]}, header, checked=True)
    with pytest.raises(InputError, match="prior of U"):
        recheck(path, TASK)


def test_copies_of_an_image_certify_nothing_about_coin_flips():
    def coin_flips(count):
        return Examples(torch.randn(count, 1, 8, 8), torch.randint(2, (count,)))

    pool, test = Examples.concatenate([coin_flips(30)] * 100), coin_flips(500)
    recipe = RECIPES["dense"].model_copy(update={"width": 16, "draws": 300})
    result = certify(recipe, pool, test, 2, build_policy(POLICY), CPU).result
    assert (result["n_samples"], result["n_copies"]) == (30, 2970)
    assert result["certificate"] > 0.99
    with pytest.raises(InputError, match=r"distinct.*prior.*not 0"):
        certify(RECIPES["learned"], pool, test, 2, build_policy(POLICY), CPU)


def test_a_few_copies_cost_their_share():
    pool = Examples.concatenate([POOL, POOL[:10]])
    result = certify(RECIPES["learned"], pool, TEST, 2, build_policy(POLICY), CPU).result
    assert result["n_samples"] + result["n_copies"] == 505
    assert 0 < result["n_copies"] <= 10
    assert result["n_copies"] / 505 < result["hold_out_bound"] < result["certificate"] < 0.7


@pytest.mark.parametrize("targets", [POOL.targets[:, None], POOL.targets.float(), POOL.targets + 1])
def test_targets_that_are_not_classes_are_refused(targets):
    with pytest.raises(InputError, match="one class from 0 to 1"):
        certify(RECIPES["dense"], Examples(POOL.inputs, targets), TEST, 2, build_policy(POLICY), CPU)
