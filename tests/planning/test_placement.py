"""Which experiments use a GPU, and which could not."""

import re
import sys

import pytest
import torch

from deqlab.bridge import placement
from deqlab.core.errors import InputError
from deqlab.core.project import DEFAULT_CONFIG, PRESETS
from deqlab.experiments import device_trial
from deqlab.planning import preflight
from deqlab.planning.config_files import load_config
from deqlab.problem import Problem
from tests.support.cells import Tanh
from tests.support.preflight import run_preflight_in_process

OWN_CODE = """
import torch
from deqlab.models.contractive import ContractiveCell
from deqlab.models.dense import DenseCell
from deqlab.models.transformer import TransformerCell
from deqlab.problem import Problem
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task

class Points(Task):
    def problem(self):
        return Problem("classification", (3,), 2)
    def examples(self, split, level):
        inputs = torch.randn(8, 3, generator=torch.Generator().manual_seed(len(split)))
        return Examples(inputs, (inputs[:, 0] > 0).long())

class Weighted(Points):
    def loss(self, outputs, targets):
        return torch.nn.functional.cross_entropy(outputs, targets, torch.tensor([1.0, 2.0]), reduction="none")

class Right(DenseCell):
    def forward(self, z, drive):
        return super().forward(z @ torch.eye(z.shape[1], device=z.device), drive)

class BareEye(DenseCell):
    def forward(self, z, drive):
        return super().forward(z @ torch.eye(z.shape[1]), drive)

class BareFeatures(DenseCell):
    def features(self, z):
        return super().features(z * torch.ones(z.shape[1]))

class BareBall(ContractiveCell):
    def project(self):
        super().project()
        next(self.parameters()).data.mul_(torch.ones(1))

class Transformer(TransformerCell):
    pass

def bare_penalty(network, batch, settled):
    return (settled.state - torch.zeros(len(batch), 1)).square().mean()
"""
POINTS = {"like": "blurry_mnist", "variants": ["deq"], "solver": {"max_iter": 3}, "task": {"class": "mine:Points"}}


@pytest.fixture
def resolve(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    run_preflight_in_process(monkeypatch)
    (tmp_path / "mine.py").write_text(OWN_CODE)

    def resolve(**experiments):
        overrides = {"run": list(experiments), "experiments": experiments}
        return preflight.resolve(load_config([DEFAULT_CONFIG, PRESETS / "smoke.yaml"], overrides))

    yield resolve
    sys.modules.pop("mine", None)


@pytest.mark.parametrize(
    ("settings", "culprit"),
    [
        ({"cell": {"class": "mine:BareEye", "width": 4}}, "forward"),
        ({"cell": {"class": "mine:BareFeatures", "width": 4}}, "features"),
        ({"task": {"class": "mine:Weighted"}}, "loss"),
        ({"train": {"extra_loss": "mine:bare_penalty"}}, "bare_penalty"),
    ],
)
def test_code_that_leaves_a_tensor_on_the_cpu_is_refused_only_where_it_gets_a_gpu(resolve, settings, culprit):
    run = resolve(points=POINTS | settings)
    with pytest.raises(
        InputError, match=rf"variants\.deq: .* on the CPU\. Correct {culprit}\(\) at line \d+ of .*mine"
    ):
        placement.refuse_gpu_mistakes(run, ["points"])
    run.too_small_for_gpus = ["points"]
    placement.refuse_gpu_mistakes(run, ["points"])


def test_a_cell_for_the_bound_is_tried_too(resolve):
    cells = {"contractive": {"class": "mine:BareBall", "width": 4}, "monotone": None, "gradient_descent": None}
    certificates = dict.fromkeys(["data_free", "learned", "convolutional"])
    run = resolve(bounds={"architectures": cells, "datasets": {"mnist": None}, "certificates": certificates})
    assert "Correct project() at line" in run.gpu_mistakes["bounds"]


def test_right_code_is_tried_to_the_end(resolve, monkeypatch):
    errors = []
    monkeypatch.setattr(device_trial, "root_cause", errors.append)
    transformer = {"variants": ["deq"], "cell": {"class": "mine:Transformer", "width": 8, "heads": 2}}
    run = resolve(
        points=POINTS | {"cell": {"class": "mine:Right", "width": 4}, "train": {"ema": 0.9, "mixup": 0.2}},
        copy=transformer,
    )
    assert (run.gpu_mistakes, errors) == ({}, [])


def test_a_local_gpu_gets_only_what_it_would_finish_before_all_the_cores(resolve):
    def dense(width, **more):
        return POINTS | {"cell": {"width": width}, "train": {"batch_size": 1000}, "variants": ["shallow"], **more}

    pinned = {"forced": dense(8, resources={"gpus": True}), "kept": dense(500, resources={"gpus": False})}
    run = resolve(small=dense(8), large=dense(500), **pinned)
    assert run.call_flops["large"] == [2 * 1000 * 500 * 500]
    assert placement.too_small_for_gpus(run, cores=32, gpus=1) == ["small", "large"]
    assert placement.too_small_for_gpus(run, cores=32, gpus=4) == ["small"]
    run.too_small_for_gpus = placement.too_small_for_gpus(run, cores=8, gpus=1)
    assert [run.compute_for({"experiment": name}).gpus for name in run.config.run] == [False, True, True, False]
    on_gpu, small, kept = placement.what_runs_where(run, run.config.run, gpus=1)
    assert re.fullmatch("on the GPU.*: large, forced", on_gpu)
    assert re.match("on the CPU.*: small ", small)
    assert re.fullmatch("on the CPU.*: kept", kept)


def test_the_size_of_a_cell_includes_its_attention():
    class Attending(Tanh):
        def forward(self, z, embedding):
            tokens = (z + embedding)[:, None, :, None].expand(-1, 1, -1, 2).contiguous()
            return torch.nn.functional.scaled_dot_product_attention(tokens, tokens, tokens)[:, 0, :, 0]

    cell = Attending(Problem("classification", (3,), 2), width=5)
    # Two products, each over 5 × 5 pairs of tokens with 2 channels.
    assert device_trial.call_flops(cell, torch.zeros(4, 3)) == 2 * (2 * 5 * 5 * 2)
