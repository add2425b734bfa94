"""Programs and configs that were written against a release keep working.

tests/pipeline runs its examples and commands, and checks its output paths and table columns.
"""

import importlib
import json
import pkgutil
import tarfile

import pytest
import torch

from deqlab.config.loading import load_config
from deqlab.core.moved import MOVED, REPLACED
from deqlab.core.project import DEFAULT_CONFIG
from deqlab.solvers import Anderson, Broyden, Picard, solve
from tests.support.released import STORED

# What the docs, examples, notebooks and stored files of the first release name, and then of the second.
NAMES = """
    analysis.bound_claims:guarantees analysis.intervals:Interval config.digests:digest_of config.layout config.plan
    config.loading:load_config config.resolve:resolve config.training:Training downloads:download_mnist
    models.ball:BallCell models.cell:Cell models.contractive:ContractiveCell models.dense:DenseCell
    models.equilibrium:Equilibrium models.gradient_descent:GradientDescentCell models.monotone:MonotoneCell
    models.network:Network models.storage:Blueprint models.storage:load_network models.storage:save_network
    models.transformer:TransformerCell models.unrolled:FixedDepth models.unrolled:StochasticDepth pipeline:Pipeline
    problem:Problem project:DEFAULT_CONFIG project:PRESETS reporting.captions reporting.plots
    reporting.results:Results reporting.results:select seeding:torch_stream solvers:Solver solvers.reference
    stages.preflight stages.runner:run_stage stages.train tables:from_rows tables:read_table tables:schema
    tasks.copy:SequenceCopy tasks.ellipses:Ellipses tasks.examples:Examples tasks.lodopab:Lodopab tasks.mnist:Mnist
    tasks.own_images:OwnImages tasks.rewrite:SymbolicRewrite tasks.sequences:SequenceTask tasks.task:Split
    tasks.task:Task tasks.task:build_task training.loop:fit training.objective:task_objective training.optimizer:Adam

    analysis.claims:is_share config.job:JobSettings experiments.bounds.claims:guarantees io.tables:Table
    experiments.shift.comparisons:main_comparisons experiments.shift.comparisons:mean_scores
    experiments.shift.jobs:Measure experiments.shift.readings:all_readings experiments.shift.scores:SOLVERS
    experiments.shift.scores:solvers_of experiments.shift.scores:over_seeds experiments.shift.scores:shift_scores
    models.capped:CappedContractiveCell models.capped:CappedGradientDescentCell models.capped:CappedMonotoneCell
    models.convolution1d:Convolution1dCell models.policy:DepthPolicy models.policy:Settled stages.device:run_on_device
    stages.job:Job tasks.arrays:Arrays tasks.prefix_sums:PrefixSums tasks.table:Table tasks.targets:UNSCORED
"""


def test_released_names_import():
    for name in NAMES.split():
        assert pkgutil.resolve_name(f"deqlab.{name}") is not None


def test_a_moved_module_is_the_same_module():
    for old, new in MOVED.items():
        assert importlib.import_module(old) is importlib.import_module(new)


@pytest.mark.parametrize(
    "line", (STORED.parent / "moved_names.txt").read_text().splitlines(), ids=lambda line: line.split()[0]
)
def test_each_name_of_a_module_that_is_gone_is_found_or_says_where_its_work_went(line):
    old, *names = line.split()
    importlib.import_module(old)
    for name in names:
        try:
            exec(f"from {old} import {name}", {})
        except ImportError as error:
            assert all(new in str(error) and importlib.import_module(new) for new in REPLACED[old])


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
