"""Programs and configs that were written against a release keep working.

tests/pipeline runs its examples and commands, and checks its output paths and table columns.
"""

import json
import tarfile

import pytest
import torch

from deqlab.core.project import DEFAULT_CONFIG
from deqlab.planning.config_files import load_config
from deqlab.solvers import Anderson, Broyden, Picard, solve
from tests.support.released import STORED


def as_far_as(released, ours):
    """Leave out the keys that were added since."""
    if not isinstance(released, dict):
        return ours
    return {key: as_far_as(value, ours[key]) for key, value in released.items()}


@pytest.fixture
def configs(tmp_path):
    """The first release's presets and examples as YAML, and beside each all its settings as JSON."""
    with tarfile.open(STORED / "configs.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "configs"


@pytest.mark.parametrize("name", ["config", "smoke", "workstation", "paper", "conv_cell", "own_images", "rings"])
def test_a_config_that_the_first_release_saved_means_what_it_meant(configs, name):
    ours = load_config([DEFAULT_CONFIG, configs / f"{name}.json"])
    released = json.loads((configs / f"{name}.json").read_text())
    assert as_far_as(released, ours.model_dump(mode="json")) == released
    assert not ours.experiments.bounds.ct_controls
    assert all(experiment.paper_claims for experiment in ours.shift_experiments.values())
    warmed_up = ours.experiments.bounds.reconstruction.train
    assert (warmed_up.warmup_steps > 0, warmed_up.decay_after_warmup) == (True, False)


@pytest.mark.parametrize("name", ["config", "workstation", "paper", "conv_cell", "own_images", "rings"])
def test_an_overlay_of_the_first_release_differs_only_in_the_defaults_that_changed(configs, name):
    config = load_config([DEFAULT_CONFIG, configs / "config.yaml", configs / f"{name}.yaml"])
    ours, released = config.model_dump(mode="json"), json.loads((configs / f"{name}.json").read_text())
    for key in released["experiments"]:
        experiment = config.experiment(key)
        ours["experiments"][key]["backward"] = experiment.solver.backward(experiment.backward).model_dump()
    if name in ("own_images", "rings"):
        released["experiments"][config.run[0]] |= {"gram": None, "probes": []}
    assert as_far_as(released, ours) == released


def test_a_saved_experiment_with_the_name_of_a_later_built_in_one_inherits_nothing_from_it(configs):
    released = json.loads((configs / "rings.json").read_text())
    released["experiments"]["prefix_sums"] = released["experiments"]["rings"]
    (configs / "namesake.json").write_text(json.dumps(released))
    config = load_config([DEFAULT_CONFIG, configs / "namesake.json"])
    assert config.experiment("prefix_sums") == config.experiment("rings")


@pytest.mark.parametrize("method", [Anderson, Broyden, Picard])
def test_the_released_call_of_the_solver(method):
    u = torch.randn(3, 4, requires_grad=True)
    solvers = {"solver": method(tol=1e-3, max_iter=30), "backward": method(tol=1e-6, max_iter=30)}
    solution = solve(lambda z, u: z / 2 + u, torch.zeros(3, 4), inputs=(u,), **solvers)
    solution.z.sum().backward()
    torch.testing.assert_close(u.grad, torch.full((3, 4), 2.0))
    assert solution.converged.all()
    assert not solution.diverged.any()
    assert solution.iterations.shape == solution.residual.shape == (3,)
