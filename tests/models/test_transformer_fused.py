"""The fused CPU block, against the cell's torch operations in float64."""

import copy
import os
import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.autograd import forward_ad, grad
from torch.nn.utils import parametrizations
from torch.utils.checkpoint import checkpoint

from deqlab.models.network import Network
from deqlab.models.transformer import TransformerCell
from deqlab.models.transformer.fused import fused_block
from deqlab.models.unrolled import FixedDepth
from deqlab.planning.code import code_of
from deqlab.problem import PADDING, Problem
from tests.support.problems import equilibrium


def random_cell(width=32, heads=2, **options):
    cell = TransformerCell(Problem("sequence", (), 12), width=width, heads=heads, **options).eval()
    for weight in cell.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    return cell


def random_tokens(batch, length):
    """Rows of every length from 0, with padding also inside them, as greedy decoding can leave it."""
    tokens = torch.randint(12, (batch, length))
    return tokens.masked_fill(torch.arange(length) >= torch.randint(length + 1, (batch, 1)), PADDING)


def assert_near(actual, expected, tolerance=2e-5):
    for value, exact in zip(actual, expected, strict=True):
        assert (value - exact).norm() <= tolerance * exact.norm() + 1e-6


def assert_as_in_float64(cell, use, tolerance=2e-5):
    assert_near(use(cell), use(copy.deepcopy(cell).double()), tolerance)


@given(
    seed=st.integers(0, 1000),
    batch=st.integers(1, 40),
    length=st.integers(1, 96),
    shape=st.sampled_from([(32, 1), (32, 8), (48, 4), (64, 4)]),
    expansion=st.integers(1, 3),
    positions=st.sampled_from(["distance", "learned"]),
    windows=st.sampled_from([None, [1], [3]]),
    sharpness=st.sampled_from([1, 4]),
)
def test_outputs_and_gradients_are_torchs(seed, batch, length, shape, expansion, positions, windows, sharpness):
    torch.manual_seed(seed)
    cell = random_cell(*shape, expansion=expansion, positions=positions, windows=windows)
    tokens = random_tokens(batch, length)
    z, v = torch.randn(2, batch, length, shape[0])
    for layer in (cell.attention_in, cell.mlp_in):
        layer.weight.data *= sharpness
    assert fused_block(cell, cell.heads, cell._reach(), z, cell.embed(tokens)[1])

    def use(cell):
        state, injected = z.to(cell.head.weight).requires_grad_(), cell.embed(tokens)
        output = cell(state, *injected)
        with torch.no_grad():
            unrecorded = cell(state, *injected)
        return output, unrecorded, *grad(output, [state, *cell.parameters()], v.to(output), materialize_grads=True)

    assert_as_in_float64(cell, use)


def test_the_jacobian_product_is_autograds_for_any_of_the_samples_in_any_order():
    cell, (z, v) = random_cell(), torch.randn(2, 40, 9, 32)
    embedding, real = cell.embed(random_tokens(40, 9))
    exact = z.double().requires_grad_()
    (expected,) = grad(copy.deepcopy(cell).double()(exact, embedding.double(), real.double()), exact, v.double())
    with torch.no_grad():
        product, saved = cell.linearize(z, embedding, real)
        longest = real.sum((1, 2)).argsort()[18:]
        for rows in (torch.arange(40), longest, torch.randperm(40)[:30], [3, 7], [7], [0, 39], torch.arange(40)):
            assert_near([product(v[rows], *(part[rows] for part in saved))], [expected[rows]])


@pytest.mark.parametrize("poison", [torch.nan, torch.inf])
def test_a_non_finite_sample_shows_and_harms_no_other(poison):
    cell, z = random_cell(), torch.randn(5, 6, 32)
    injected = cell.embed(torch.randint(1, 12, (5, 6)))
    clean = cell(z, *injected)
    z[2, 3, 0] = poison
    dirty = cell(z, *injected)
    assert dirty[2, 3:].isnan().all()
    assert torch.equal(dirty[[0, 1, 3, 4]], clean[[0, 1, 3, 4]])


@pytest.mark.parametrize("policy", [FixedDepth(3), equilibrium(1e-5, 100, stop="relative")])
def test_a_networks_first_and_second_derivatives(policy):
    cell, tokens = (
        TransformerCell(Problem("sequence", (), 12), width=32, heads=2),
        torch.tensor([[1, 2, 3, 4], [5, 6, PADDING, PADDING]]),
    )

    def use(cell):
        weights = list(cell.parameters())
        first = grad(Network(cell, policy)(tokens).square().sum(), weights)
        (slope,) = grad(Network(cell, policy)(tokens).square().sum(), cell.mlp_in.weight, create_graph=True)
        return *first, *grad(slope.square().sum(), weights)

    assert_as_in_float64(cell, use, tolerance=1e-3)


def forward_mode(f, z):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(f(forward_ad.make_dual(z, z.detach().cos()))).tangent


@pytest.mark.parametrize(
    "feature",
    [
        forward_mode,
        lambda f, z: torch.func.grad(lambda z: f(z).sin().sum())(z),
        lambda f, z: grad(f(z), z, torch.stack([z.cos(), z.sin()]), is_grads_batched=True)[0],
        lambda f, z: grad(checkpoint(f, z, use_reentrant=False), z, z.cos())[0],
        lambda f, z: grad(f(z).mul_(2), z, z.cos())[0],
        lambda f, z: torch.inference_mode()(f)(z),
        lambda f, z: f(z.mT.contiguous().mT),
    ],
)
def test_torchs_features(feature):
    z, tokens = torch.randn(3, 5, 32), torch.randint(12, (3, 5))

    def use(cell):
        injected = cell.embed(tokens)
        return [feature(lambda z: cell(z, *injected), z.to(cell.head.weight).requires_grad_())]

    assert_as_in_float64(random_cell(), use)


@pytest.mark.parametrize(
    "change",
    [
        lambda cell: cell.mlp_in.weight.data.mul_(2),
        lambda cell: setattr(cell.mlp_in.weight, "data", 2 * cell.mlp_in.weight.data),
        lambda cell: setattr(cell.attention_out.weight, "data", cell.attention_out.weight.data.T),
        lambda cell: setattr(cell.mlp_in, "bias", None),
        lambda cell: setattr(cell.mlp_norm, "eps", 0.5),
        lambda cell: setattr(cell, "slopes", [0.0, 3.0]),
        lambda cell: setattr(cell, "windows", [2]),
        lambda cell: setattr(cell, "output_norm", nn.RMSNorm(32, eps=1e-5)),
        lambda cell: cell.load_state_dict(random_cell().state_dict(), assign=True),
        lambda cell: cell.share_memory().mlp_in.weight.data.mul_(2),
        lambda cell: cell.mlp_out.register_forward_hook(lambda _, __, output: 2 * output),
        lambda cell: parametrizations.orthogonal(cell.attention_out),
    ],
)
def test_a_change_to_the_cell_after_its_first_call_is_seen(change):
    cell, tokens = random_cell(), torch.randint(1, 12, (3, 5))
    before = Network(cell, FixedDepth(2))(tokens)
    change(cell)
    assert not torch.allclose(Network(cell, FixedDepth(2))(tokens), before, atol=1e-3)
    assert_as_in_float64(cell, lambda cell: [Network(cell, FixedDepth(2))(tokens)])


def test_a_change_to_the_solvers_does_not_retrain_an_unrolled_transformer():
    modules = code_of(("deqlab.models.transformer:TransformerCell", "deqlab.models.unrolled:FixedDepth")).digests
    assert "deqlab.models.transformer.kernels" in modules
    assert not [module for module in modules if module.startswith("deqlab.solvers")]


@pytest.mark.slow
def test_freshly_compiled_and_cached_kernels_agree_bit_for_bit(tmp_path):
    script = (
        "from tests.models.test_transformer_fused import *; torch.set_num_threads(1); torch.manual_seed(0);"
        "cell = random_cell(48, 4); Network(cell, FixedDepth(4))(random_tokens(37, 19)).square().sum().backward();"
        "print([weight.grad.tolist() for weight in cell.parameters()])"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    fresh, cached = (subprocess.check_output([sys.executable, "-c", script], env=environment) for _ in range(2))
    assert list(tmp_path.rglob("kernels.*.nbc"))
    assert fresh == cached
