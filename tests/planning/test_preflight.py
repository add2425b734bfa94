"""The checks that need torch, called in this process."""

import re
import sys

import pytest
import torch
from safetensors.torch import save_file

from deqlab.config.training import Training
from deqlab.core.errors import InputError
from deqlab.core.plugins import options_of
from deqlab.core.project import DEFAULT_CONFIG, PRESETS
from deqlab.experiments.bounds.jobs import Constants
from deqlab.experiments.departures import departures
from deqlab.experiments.shift.jobs import Evaluate, Train, TrainData, stacks
from deqlab.models.dense import DenseCell
from deqlab.models.equilibrium import Equilibrium
from deqlab.models.storage import Blueprint
from deqlab.planning import preflight as resolving
from deqlab.planning.config_files import load_config
from deqlab.problem import Problem
from deqlab.solvers import Broyden
from deqlab.tasks.task import build_task
from deqlab.training.loop import fit
from deqlab.training.objective import task_objective
from tests.support.idx_files import write_idx_folder
from tests.support.preflight import run_preflight_in_process

MLP = {"class": "deqlab.models.baselines:MLP"}
PRETRAIN = {"depth": 2, "train": {"lr": 0.01, "batch_size": 8, "steps": 2}}
OWN_CODE = """
import numpy
import torch
from deqlab.models.cell import Cell
from deqlab.models.dense import DenseCell
from deqlab.models.policy import DepthPolicy
from deqlab.problem import Problem
from deqlab.tasks.examples import Examples
from deqlab.tasks.targets import UNSCORED
from deqlab.tasks.task import Task

MADE = []

class Ragged(Task):
    def problem(self):
        return Problem("classification", (2,), 2)
    def examples(self, split, level):
        return Examples(torch.ones(4, int(level)), torch.zeros(4, dtype=torch.int64))

class Double(Ragged):
    def examples(self, split, level):
        return Examples(torch.ones(4, 2, dtype=torch.float64), torch.zeros(4, dtype=torch.int64))

class Unclassifiable(Ragged):
    def classify(self, outputs, batch):
        return outputs.max(5)

class Tagging(Task):
    def problem(self):
        return Problem("tagging", (3,), 2)
    def examples(self, split, level):
        return Examples(torch.ones(4, int(level), dtype=torch.int64), torch.zeros(4, int(level), dtype=torch.int64))

class Sudoku(Task):
    padded: bool = False
    def problem(self):
        return Problem("tagging", (6,), 4)
    def examples(self, split, level):
        MADE.append((split, level))
        inputs = torch.randint(1, 6, (20, 16), generator=torch.Generator().manual_seed(len(split)))
        if self.padded:
            inputs[-1, -1] = 0
        return Examples(inputs, torch.where(inputs == 0, UNSCORED, inputs % 4))

class Mixer(Cell):
    def __init__(self, problem):
        super().__init__()
        self.tokens = torch.nn.Embedding(problem.n_tokens, 8)
        self.mix, self.head = torch.nn.Linear(16, 16), torch.nn.Linear(8, problem.n_outputs)
    def embed(self, inputs):
        return (self.tokens(inputs),)
    def forward(self, z, drive):
        return torch.tanh(self.mix(z.mT).mT + drive)
    def readout(self, z):
        return self.head(z)

class Scored(Ragged):
    scored: str = "fine"
    modelled: str = "also_fine"
    def score(self, outputs, batch):
        return super().score(outputs, batch) | {self.scored: outputs[:, 0]}
    def score_with_model(self, predict, examples):
        return {self.modelled: predict(examples.inputs)[:, 0]}

def first(outputs, batch):
    return outputs[:, 0]

def whole(outputs, batch):
    return outputs

class Misspelt(Ragged):
    def score(self, outputs, batch):
        return {"accuracy": outputs.argmax(1) == batch.labels}

class WrongJacobian(DenseCell):
    def linearize(self, z, drive):
        return lambda v: 0.5 * v, []

class Projecting(DenseCell):
    def __init__(self, problem):
        super().__init__(problem)
        self.signs = torch.randn(problem.input_shape).sign()
    def embed(self, inputs):
        return super().embed(inputs * self.signs)

class Unseeded(Ragged):
    def examples(self, split, level):
        return Examples(torch.tensor(numpy.random.default_rng().random((4, 2))).float(), torch.zeros(4).long())

class Forgetful(DepthPolicy):
    def run(self, cell, start, injected):
        return start

def matrix(network, batch, settled):
    return settled.state

def unconverged(network, batch, settled):
    return (~settled.converged).float()

def sixth(network, batch, settled):
    return network.begin(batch.inputs).settle(keep=True).iterates[5].mean()
"""


@pytest.fixture
def resolve(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    checked = run_preflight_in_process(monkeypatch)

    def resolve(name, settings, preset="smoke", **top):
        overrides = {"run": [name], "experiments": {name: settings}, **top}
        return resolving.resolve(load_config([DEFAULT_CONFIG, PRESETS / f"{preset}.yaml"], overrides))

    (tmp_path / "own.py").write_text(OWN_CODE)
    resolve.checked = checked
    yield resolve
    sys.modules.pop("own", None)


@pytest.mark.parametrize(
    ("name", "settings", "preset", "message"),
    [
        ("copy", {"cell": {"widht": 8}}, "smoke", "experiments.copy.cell.widht: unknown key"),
        ("copy", {"task": {"train_size": 10**12}}, "smoke", "experiments.copy.task.train_size: should be less"),
        ("copy", {"seeds_so_far": 2}, "smoke", "copy.seeds_so_far: is 2, but `seeds` lists only 1"),
        ("bounds", {"untrained": {"architectures": {"monotone": {"widht": 8}}}}, "study", "untrained.arch.*widht: unk"),
        ("bounds", {"untrained": {"datasets": {"mnist": {"class": "a:B"}}}}, "study", "the name of"),
        ("bounds", {"groups": {"figure_2": {"train": None}}}, "study", "groups.figure_2.*`seeds` and `train`"),
        ("bounds", {"groups": {"figure_2": {"seeds_so_far": 16}}}, "study", "groups.figure_2.*only 15"),
        ("bounds", {"groups": {"figure_2": {"backward": {"tl": 1}}}}, "study", "groups.figure_2.backward.tl"),
        ("bounds", {"untrained": {"datasets": {"ellipses_128": None}}}, "study", "data sets.*arch"),
        ("copy", {"cell": {"width": 15}}, "smoke", r"experiments.copy.cell: width \(15\) must be a multiple"),
        ("copy", {"cell": {"class": "nowhere:Cell"}}, "smoke", "cell: .*nowhere:Cell .*No module"),
        ("copy", {"cell": {"class": "pathlib:Path"}}, "smoke", "must be a subclass of deqlab.models.cell.Cell"),
        ("copy", {"test_levels": [2.5]}, "smoke", "experiments.copy.test_levels: .*whole number"),
        ("blurry_mnist", {"train_levels": [-1]}, "smoke", "train_levels: a level of blur lies between"),
        ("copy", {"test_levels": [91]}, "paper", r"level 91, a sequence of 182 tokens exceeds max_positions \(180\)"),
        ("rewrite", {"test_levels": [11]}, "paper", r"172 tokens exceeds max_positions \(160\)"),
        ("bounds", {"architectures": {"monotone": {"step": 1}}}, "smoke", "architectures.monotone: .*no contraction"),
        ("bounds", {"resources": {"memory_mb": 4000}}, "paper", "architectures.contractive: .*358,400,000 weights"),
        (
            "bounds",
            {"certificates": {"learned": {"train": {"extra_loss": "own:matrix"}}}},
            "smoke",
            "learned: its loss",
        ),
        ("bounds", {"n_samples": [201]}, "smoke", "n_samples: datasets.ellipses has only 200"),
    ],
)
def test_an_impossible_model_or_level_is_refused_up_front(resolve, name, settings, preset, message):
    with pytest.raises(InputError, match=message):
        resolve(name, settings, preset)


def test_a_data_file_is_checked_again_when_it_changes(resolve, tmp_path):
    folder = write_idx_folder(tmp_path / "digits")

    def digest():
        return TrainData.of(resolve("blurry_mnist", {}, mnist={"source": "digits"}), "blurry_mnist").data_digest

    before, labels = digest(), folder / "train-labels-idx1-ubyte"
    labels.touch()
    assert digest() == before
    labels.write_bytes(labels.read_bytes()[:-1] + b"\0")
    assert digest() != before
    labels.write_bytes(labels.read_bytes()[:-1])
    with pytest.raises(InputError, match="train-labels-idx1-ubyte is truncated"):
        digest()


def test_the_paper_preset_takes_real_steps_at_full_size(resolve, device):
    resolved = resolve("copy", {}, "paper")
    assert departures(resolved.config) == [("copy.search", "skipped", "a grid of 24 points")]
    settings = Train.of(resolved, "copy", "deq", "0").model_dump()
    task = build_task(settings["task"] | {"train_size": 1})
    network = Blueprint(task.problem(), settings["cell"], settings["policy"]).initialise(0).to(device)
    assert sum(weight.numel() for weight in network.parameters()) > 12 * 384**2
    before, training = network.cell.mlp_in.weight.clone(), Training(**settings["train"] | {"steps": 2})
    progress = fit(network, task_objective(network, task, training), task.mixture("train", [3, 4]), training, 0)
    assert (progress.step, progress.divergence) == (2, None)
    assert not torch.equal(before, network.cell.mlp_in.weight)


@pytest.mark.parametrize(("precision", "lowest"), [("tf32", 0.13), ("bfloat16", 0.97)])
def test_the_paper_preset_runs_in_a_lower_precision_once_its_tolerances_are_as_advised(resolve, precision, lowest):
    small = {"precision": precision, "variants": ["deq"], "train_levels": [2], "test_levels": [80], "gram": None}
    small |= {"pretrain": None, "solver": {"max_iter": 2}, "backward": {"max_iter": 2}}
    with pytest.raises(InputError) as refusal:
        resolve("copy", small, "paper")
    assert f"experiments.copy.solver.tol: `precision: {precision}`" in str(refusal.value)
    # The longest example has 160 tokens of width 384.
    assert f"state of 61,440 entries. Set it to at least {lowest}," in str(refusal.value)
    assert re.search(r"experiments.copy.backward.tol: .* Set it to 0 ", str(refusal.value))
    advised = small | {"solver": {"max_iter": 2, "tol": lowest}, "backward": {"max_iter": 2, "tol": 0}}
    assert Train.of(resolve("copy", advised, "paper"), "copy", "deq", "0").iteration == {"precision": precision}


def test_a_tolerance_is_refused_only_where_it_is_used(resolve):
    unrolled = {"precision": "bfloat16", "variants": ["fixed", "mlp"], "depth": 2, "probes": [], "budgets": []}
    assert Train.of(resolve("blurry_mnist", unrolled), "blurry_mnist", "mlp", "0").iteration == {
        "precision": "bfloat16"
    }
    with pytest.raises(InputError, match=r"experiments\.blurry_mnist\.solver\.tol: "):
        resolve("blurry_mnist", unrolled | {"probes": ["swapped"]})
    strict = {"strict": {"policy": "equilibrium", "solver": {"stop": "relative", "tol": 1e-3}}}
    with pytest.raises(InputError, match=r"variants\.strict\.solver\.tol: .* at least 0\.004,"):
        resolve("blurry_mnist", unrolled | {"variants": ["strict"]}, variants=strict)


def test_compile_without_a_compiler_is_refused(resolve, monkeypatch):
    monkeypatch.setenv("CXX", "absent++")
    with pytest.raises(InputError, match=r"experiments\.blurry_mnist\.compile: .* there is no absent\+\+"):
        resolve("blurry_mnist", {"compile": True, "variants": ["shallow"]})


def test_departures_from_the_paper_are_listed(resolve):
    assert departures(resolve("blurry_mnist", {"train": {"lr": 0.01, "epochs": 3}}, "paper").config) == [
        ("blurry_mnist.train.lr", "0.01", "0.001"),
        ("blurry_mnist.train.epochs", "3", "100 (our guess)"),
    ]
    assert departures(resolve("copy", {"search": {"enabled": True}}, "paper").config) == []
    smaller = {"untrained": {"datasets": {"ellipses": {"size": 64, "train_size": 5}}}}
    assert departures(
        load_config([DEFAULT_CONFIG, PRESETS / "paper.yaml"], {"run": ["bounds"], "experiments": {"bounds": smaller}})
    ) == [
        ("bounds.datasets.ellipses.size", "64", "128"),
        ("bounds.datasets.ellipses.train_size", "5", "10000 (our guess)"),
    ]


@pytest.mark.parametrize(("name", "papers"), [("blurry_mnist", "deq, fixed, stochastic"), ("rewrite", "deq, fixed")])
def test_leaving_out_one_of_the_papers_variants_is_a_departure(name, papers):
    def found(*variants):
        config = load_config([DEFAULT_CONFIG], {"experiments": {name: {"variants": list(variants)}}})
        return [row for row in departures(config) if row[0].endswith(".variants")]

    assert found(*papers.split(", "), "shallow") == []
    assert found("deq", "shallow") == [(f"{name}.variants", "deq, shallow", papers)]


def own_task(name, train_levels=(2,), options=(), **more):
    return {"task": {"class": f"own:{name}", **dict(options)}, "train_levels": train_levels, "test_levels": [2], **more}


def hypothesis(**settings):
    return {"hypotheses": {"mine": {"variant": "deq", "baseline": "fixed", "above": 0, **settings}}}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (own_task("Ragged", [2, 3]), r"mine.task: .*inputs.*\(3,\)"),
        (own_task("Double"), "^experiments.mine.task: .*float64"),
        (own_task("Unclassifiable") | {"gram": {}}, "mine.gram: set it to null"),
        (own_task("Ragged", ["oslo"]), "mine.train_levels: .*numbers"),
        (own_task("Scored", options={"scored": "loss"}), r"mine.task: .*score\(\).*`loss`"),
        (own_task("Scored", options={"scored": "alignment"}), "mine.task: .*`alignment`"),
        (own_task("Scored", options={"modelled": "iterations"}), r"mine.task: .*score_with_model\(\).*`iterations`"),
        (own_task("Scored", metrics={"loss": "own:first"}), "mine.metrics: .*`loss`"),
        (own_task("Scored", metrics={"also_fine": "own:first"}), "mine.metrics: .*`also_fine`"),
        (own_task("Scored", metrics={"wide": "own:whole"}), "mine.metrics: .*`wide`.*one value per example"),
        (own_task("Scored", metrics={"gone": "own:absent"}), "mine.metrics: .*own:absent"),
        (own_task("Scored", metrics={"file": "metrics.py"}), "mine.metrics.file: .*module:name"),
        (own_task("Ragged", train={"epochs": 3, "batch_size": 2, "warmup_steps": 6}), "mine.train: .*only 6 updates"),
        (own_task("Ragged", **hypothesis(minus={"variant": "deq", "baseline": "fixed"})), "always be zero"),
        (own_task("Ragged", **hypothesis(minus={"variant": "deq", "baseline": "fixed", "probe": "native"})), "be zero"),
        (own_task("Ragged", **hypothesis(minus={"variant": "deq", "baseline": "fixed", "probe": "x"})), "minus.probe"),
        (own_task("Ragged", **hypothesis(minus={"variant": "deq", "baseline": "deq"})), "minus.*must differ"),
        (own_task("Ragged", **hypothesis(minus={"variant": "deq", "baseline": "shallow"})), "minus.baseline"),
        (
            {"like": "blurry_mnist", "train_levels": [2, 4, 5, 6]},
            r"(?s)claim_level: 6 is a training.*spurious_level: 5 is",
        ),
        ({"like": "blurry_mnist", "cell": {"class": "own:WrongJacobian"}}, "mine.cell: .*linearize"),
        (
            {"like": "blurry_mnist", "train": {"extra_loss": "own:matrix"}},
            "mine.train.extra_loss: .*must return a scalar",
        ),
        (
            {"like": "blurry_mnist", "shifts": {"a": {"task": {"shift": "contrast"}, "levels": [2]}}},
            "shifts.a.levels: a level of",
        ),
        (
            {"like": "blurry_mnist", "shifts": {"a": {"task": {"class": "own:Ragged"}, "levels": [2]}}},
            "shifts.a.task: the models are",
        ),
        ({"like": "blurry_mnist", **hypothesis(metric="acuracy")}, "hypotheses.mine.metric: there is no 'acuracy'"),
        ({"like": "blurry_mnist", **hypothesis(metric="converged")}, "fixed is no DEQ"),
        (
            {"like": "blurry_mnist", **hypothesis(levels=[7])},
            "hypotheses.mine.levels: .* 7",
        ),
        ({"like": "blurry_mnist", **hypothesis(budget=4)}, "hypotheses.mine.budget: .* 4"),
        (
            {"like": "blurry_mnist", **hypothesis(baseline="untied")},
            "hypotheses.mine.baseline: the experiment does not",
        ),
        ({"like": "blurry_mnist", **hypothesis(above=None)}, "bound.*fail"),
        ({"like": "blurry_mnist", "primary": ["deq_beter_ood"]}, "mine.primary: there is no claim"),
    ],
)
def test_what_would_fail_late_or_mislead_is_refused_up_front(resolve, settings, message):
    with pytest.raises(InputError, match=message):
        resolve("mine", settings)


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        ({"policy": "own:Forgetful"}, "variants.mine.policy: "),
        ({"policy": "own:Ragged"}, "variants.mine.policy: .*must be a subclass"),
        ({"policy": "fixed", "cell": {"widht": 3}}, "variants.mine.cell.widht: unknown key"),
        ({"policy": "fixed", "train": {"lr": 0}}, "variants.mine.train.lr: should be greater"),
        ({"policy": "fixed", "gradient": {"method": "phantom"}}, "`gradient.method` can be truncated"),
        ({"policy": "fixed", "damping": 0}, "variants.mine.damping: should be greater"),
        ({"policy": "tests.support.cells:Remembering", "damping": 0.5}, "variants.mine: `damping` would have no"),
        ({"policy": "fixed", "train": {"extra_loss": "own:unconverged"}}, "^variants.mine.train.extra_loss: "),
        ({"policy": "fixed", "train": {"optimizer": "torch.optim:SparseAdam"}}, "^variants.mine.train: "),
        ({"policy": "fixed", "train": {"patience": 9}}, "^variants.mine.train: `patience: 9` .* fewer than 11"),
        (
            {"policy": "fixed", "train": {"recipe": ["a:B", "c"]}},
            "^variants.mine.train.recipe.1: needs a `class`[^\n]*$",
        ),
        ({"policy": "fixed", "model": MLP}, "variants.mine: .*either a `policy` or a `model`"),
        ({"model": MLP, "depth": 3}, "variants.mine: `depth` has no meaning"),
        ({"model": MLP, "train": {"penalty": 1}}, "variants.mine: `train.penalty` has no meaning"),
        ({"model": MLP | {"widht": 3}}, "variants.mine.model.widht: unknown key"),
        ({"model": MLP | {"width": 20_000}}, "variants.mine.model: .*limit"),
        ({"model": MLP | {"batch_norm": True}, "train": {"batch_size": 1}}, "variants.mine.train: .*more than 1"),
        ({"model": {"class": "own:WrongJacobian"}}, "variants.mine.model: .*is a cell"),
        ({"model": MLP, "pretrain": PRETRAIN}, "variants.mine: `pretrain` has no meaning"),
        (
            {"policy": "fixed", "weights": "a{seed}.safetensors", "pretrain": PRETRAIN},
            "`pretrain` would have no effect",
        ),
        ({"policy": "fixed", "weights": "small0.safetensors"}, "one file.* 2 seeds"),
        (
            {"policy": "fixed", "weights": "small{seed}.safetensors"},
            r"(?s)small0.safetensors does not fit.*small1.safetensors does not exist",
        ),
    ],
)
def test_a_variant_is_tried_up_front(resolve, variant, message):
    save_file({"head.weight": torch.ones(1)}, "small0.safetensors")
    with pytest.raises(InputError, match=message):
        resolve("blurry_mnist", {"variants": ["mine"]}, variants={"mine": variant})


def test_one_model_saved_for_two_seeds_is_refused(resolve):
    models = [DenseCell(Problem("classification", (2,), 2), width=4).state_dict() for _ in range(3)]
    for seed, weights in enumerate(models):
        save_file(weights, f"{seed}.safetensors")
    settings = own_task("Ragged", cell={"class": "deqlab.models.dense:DenseCell", "width": 4}, variants=["deq"])
    variants = {"deq": {"weights": "{seed}.safetensors"}}
    assert len(resolve("mine", settings, variants=variants).weights) == 3
    save_file(models[0], "2.safetensors", metadata={"seed": "2"})
    with pytest.raises(InputError, match=r"variants\.deq\.weights: 2\.safetensors.*0\.safetensors"):
        resolve("mine", settings, variants=variants)


def test_a_loss_is_tried_with_the_policy_that_it_will_meet(resolve):
    variants = {
        "solved": {"policy": "equilibrium", "train": {"extra_loss": "own:unconverged"}},
        "deep": {"policy": "fixed", "depth": 6, "train": {"extra_loss": "own:sixth"}},
    }
    resolved = resolve("blurry_mnist", {"variants": list(variants)}, variants=variants)
    assert Train.of(resolved, "blurry_mnist", "deep", "0").train.extra_loss == "own:sixth"
    with pytest.raises(InputError, match=r"blurry_mnist.train.extra_loss: with the variant fixed"):
        resolve("blurry_mnist", {"variants": ["deq", "fixed"], "train": {"extra_loss": "own:unconverged"}})


def test_plain_models_need_no_cell_and_get_nothing_that_belongs_to_one(resolve):
    settings = {
        "cell": {"class": "nowhere:Cell"},
        "variants": ["linear", "cnn"],
        "damping": 0.5,
        "pretrain": {"depth": 2, "train": {"steps": 1}},
        "train": {"penalty": 1},
    }
    resolved = resolve("blurry_mnist", settings)
    train, evaluate = (job.of(resolved, "blurry_mnist", variant="cnn", seed="0") for job in (Train, Evaluate))
    assert (train.cell["width"], train.iteration, train.train.penalty) == (16, {}, 0)
    assert (evaluate.probes, evaluate.gram, list(stacks(resolved, own=False))) == ([], None, [])
    asked = {"hypotheses": {"mine": {"variant": "cnn", "baseline": "linear", "metric": "iterations", "above": 0}}}
    with pytest.raises(InputError, match="cnn is a plain model"):
        resolve("blurry_mnist", settings | asked)


def test_all_mistakes_are_listed_at_once(resolve):
    experiments = {
        "a": own_task("Double"),
        "b": own_task("Ragged", [2, 3]),
        "c": {"like": "blurry_mnist", "train_levels": [5]},
    }
    with pytest.raises(InputError, match=r"(?s)^3 mistakes:\n- experiments.a.*\n- experiments.b.*\n- experiments.c"):
        resolve("a", {}, run=["a", "b", "c"], experiments=experiments)
    with pytest.raises(InputError, match=r"(?s)^2 mistakes:.*copy.seeds.*copy.train.lr"):
        resolve("copy", {"seeds": [], "train": {"lr": -1}})


def test_a_per_position_task_of_several_lengths_gets_a_cell_and_gram_statistics(resolve):
    resolved = resolve("mine", own_task("Tagging", [2, 5]))
    assert resolved.config.experiment("mine").cell["class"].endswith(":Convolution1dCell")
    assert resolved.tasks["mine"].gram_obstacle is None


def test_the_mlp_gets_as_many_positions_as_the_longest_example_has(resolve):
    resolved = resolve("mine", own_task("Sudoku", variants=["mlp"]))
    assert resolved.cell("mine", resolved.config.variants["mlp"].model)["cell"]["positions"] == 16


def test_bounds_has_no_validation_data_to_stop_early_on(resolve):
    with pytest.raises(InputError, match=r"bounds\.train: `keep` needs validation data"):
        resolve("bounds", {"train": {"keep": "best"}})


def test_a_cell_for_one_length_is_put_to_the_padding_check_only_if_an_example_is_padded(resolve):
    sudoku = own_task("Sudoku", cell={"class": "own:Mixer"}, start="random")
    assert resolve("mine", sudoku).tasks["mine"].kind == "tagging"
    # The padded example is not among those that the cell is tried on.
    with pytest.raises(InputError, match=r"mine\.cell: .*mat1 and mat2.*padding"):
        resolve("mine", sudoku | {"task": {"class": "own:Sudoku", "padded": True}})


def test_an_exception_in_a_users_code_names_the_check_its_input_and_the_line(resolve):
    line = next(number for number, text in enumerate(OWN_CODE.split("\n"), 1) if "batch.labels" in text)
    with pytest.raises(
        InputError, match=rf"mine\.task: .*score\(\).*\(2, 2\).*AttributeError.*line {line} of .*own\.py"
    ):
        resolve("mine", own_task("Misspelt"))


def test_start_up_makes_the_training_and_test_sets_of_a_users_task_once(resolve):
    train = {"epochs": 2, "batch_size": 4, "warmup_steps": 9}
    resolved = resolve("mine", own_task("Sudoku", train=train, shifts={"more": {"levels": [3]}}))
    assert [made for made in sys.modules["own"].MADE if made[0] != "validation"] == [
        ("train", 2),
        ("test", 2),
        ("test", 3),
    ]
    assert len(TrainData.of(resolved, "mine").examples) == 6


def test_the_checks_run_again_only_if_a_setting_that_they_read_changes(resolve):
    resolve("copy", {})
    resolved = resolve("copy", {"seeds": [4, 5], "budgets": [3], "primary": ["mine"], **hypothesis()})
    assert (resolve.checked, resolved.config.experiment("copy").seeds) == (["copy"], [4, 5])
    with pytest.raises(InputError, match="acuracy"):
        resolve("copy", hypothesis(metric="acuracy"))
    resolve("copy", {}, variants={"fixed": {"depth": 3}})
    assert resolve.checked == ["copy", "copy"]


def test_a_variant_may_change_the_solvers_method_on_the_workstation_preset(resolve):
    variants = {"broyden": {"policy": "equilibrium", "solver": {"method": "broyden"}}}
    resolved = resolve("blurry_mnist", {"variants": ["broyden"]}, "workstation", variants=variants)
    solver = Equilibrium(**options_of(Train.of(resolved, "blurry_mnist", "broyden", "0").policy)).solver
    assert solver == Broyden(tol=1e-3, max_iter=30, stop="step")


def test_a_users_experiment_that_shares_a_later_built_in_name_inherits_nothing(resolve):
    experiment = resolve("prefix_sums", {"like": "blurry_mnist"}).config.experiment("prefix_sums")
    assert (experiment.budgets, experiment.pretrain) == ([], None)


def own_bounds(task, cell="deqlab.models.contractive:ContractiveCell", **more):
    datasets = {"ellipses": None, "mnist": None, "mine": {"class": f"tests.support.unlike_ours:{task}"}}
    architectures = dict.fromkeys(["contractive", "monotone", "gradient_descent"]) | {
        "own": {"class": cell, "width": 4}
    }
    unused = {"reconstruction": None, "certificates": dict.fromkeys(["data_free", "learned", "convolutional"])}
    return {"datasets": datasets, "architectures": architectures, **unused, **more}


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        (own_bounds("Bytes"), "loss_constants"),
        (own_bounds("Signs", "tests.support.unlike_ours:Squashed"), "forward"),
        (own_bounds("StatedBytes", "tests.support.unlike_ours:StatedSquashed"), None),
    ],
)
def test_start_up_says_why_a_pair_gets_no_certified_bound(resolve, settings, reason):
    resolved = resolve("bounds", settings)
    summary = resolved.tasks["bounds/mine"].summary
    assert reason in summary if reason else summary is None
    assert Constants.of(resolved, "mine", "own").certified == (reason is None)


SOFT = {"data_free": {"dataset": "mine"}, "learned": None, "convolutional": None}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (own_bounds("Outlier"), r"on datasets.mine, Outlier.input_bound"),
        (own_bounds("Signs", "tests.support.unlike_ours:Steep"), r"architectures.own: .*contraction"),
        (own_bounds("SoftLabels", certificates=SOFT), r"datasets.mine: a certificate needs one class"),
    ],
)
def test_a_false_assumption_of_a_bound_is_refused_up_front(resolve, settings, message):
    with pytest.raises(InputError, match=message):
        resolve("bounds", settings)


def test_start_up_reports_test_examples_that_are_trained_on(resolve):
    assert "4 of 4 at level 2" in resolve("mine", own_task("Ragged")).tasks["mine"].summary


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"like": "blurry_mnist", "cell": {"class": "own:Projecting"}}, r"mine.cell: .*loses cell\.signs"),
        (own_task("Unseeded"), "mine.task: .*torch_stream"),
    ],
)
def test_what_no_seed_would_repeat_is_refused_up_front(resolve, settings, message):
    with pytest.raises(InputError, match=message):
        resolve("mine", settings)
