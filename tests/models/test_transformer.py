import pytest
import torch
from torch import nn

from deqlab.models.network import Network
from deqlab.models.transformer import TransformerCell
from deqlab.models.unrolled import FixedDepth
from deqlab.problem import PADDING, SEPARATOR, Problem
from tests.support.problems import PeakMemory, equilibrium

PROBLEM = Problem("sequence", (), 12)
POSITIONS = ["learned", "sinusoidal", "distance"]


def small_cell(positions="distance", **options):
    return TransformerCell(PROBLEM, width=16, heads=2, positions=positions, **options).double().eval()


@pytest.mark.parametrize(("slopes", "windows"), [([0, 0], []), ([2, 0.5], []), ([0, 0], [2]), ([2, 0.5], [3, 1])])
@pytest.mark.parametrize("length", [5, 20])
def test_is_torchs_pre_norm_block_with_a_closing_norm(slopes, windows, length):
    cell = small_cell(slopes=slopes, windows=windows)
    block = nn.TransformerEncoderLayer(16, 2, 64, 0, "gelu", batch_first=True, norm_first=True).double()
    block.self_attn.in_proj_weight, block.self_attn.in_proj_bias = cell.attention_in.weight, cell.attention_in.bias
    block.self_attn.out_proj, block.linear1, block.linear2 = cell.attention_out, cell.mlp_in, cell.mlp_out
    tokens = range(length)
    mask = [
        [[-slope * (i - j) if i - window < j <= i else -torch.inf for j in tokens] for i in tokens]
        for slope, window in zip(slopes, [*windows, length, length], strict=False)
    ]
    z, (embedding, real) = torch.randn(1, length, 16).double(), cell.embed(torch.randint(1, 12, (1, length)))
    expected = cell.output_norm(block(z + embedding, torch.tensor(mask, dtype=torch.float64)))
    torch.testing.assert_close(cell(z, embedding, real), expected)


@pytest.mark.parametrize("positions", POSITIONS)
@pytest.mark.parametrize("stop", ["residual", "step", "relative"])
def test_padding_and_batch_mates_change_no_logits_or_iteration_count(positions, stop, device):
    network = Network(small_cell(positions), equilibrium(1e-5, 60, stop=stop)).to(device)
    lengths, tokens = [3, 17, 6], torch.randint(1, 12, (3, 19)).to(device)
    for row, length in enumerate(lengths):
        tokens[row, length:] = PADDING
    together, logits = network.settle(tokens), network(tokens)
    assert together.converged.all()
    for row, length in enumerate(lengths):
        alone = tokens[row : row + 1, :length]
        assert network.settle(alone).iterations.item() == together.iterations[row]
        torch.testing.assert_close(network(alone)[0], logits[row, :length], atol=1e-9, rtol=0)


@pytest.mark.parametrize("positions", POSITIONS)
def test_a_position_sees_no_later_token(positions):
    network, tokens = Network(small_cell(positions), FixedDepth(3)), torch.tensor([[1, 2, 3, 4], [1, 2, 3, 5]])
    first, second = network(tokens)
    torch.testing.assert_close(first[:3], second[:3])
    assert not torch.allclose(first[3], second[3])


@pytest.mark.parametrize("positions", POSITIONS)
def test_the_jacobian_product_is_autograds_also_for_some_of_the_samples(positions, device):
    cell, tokens = (
        small_cell(positions).to(device),
        torch.tensor([[1, 2, 3, 4], [5, 6, PADDING, PADDING], [7, 8, 9, 1]]),
    )
    for weight in cell.parameters():
        nn.init.normal_(weight, std=0.5)
    injected = cell.embed(tokens.to(device))
    z, v = (torch.randn_like(injected[0]) for _ in range(2))
    (expected,) = torch.autograd.grad(cell(z.requires_grad_(), *injected), z, v)
    with torch.no_grad():
        product, saved = cell.linearize(z, *injected)
        for rows in ([0, 1, 2], [1], [0, 2]):
            torch.testing.assert_close(product(v[rows], *(part[rows] for part in saved)), expected[rows])


def test_a_subclass_that_may_swap_a_layer_falls_back_on_autograd():
    class Swapped(TransformerCell):
        def __init__(self):
            super().__init__(PROBLEM, width=16)
            self.output_norm = nn.RMSNorm(16)

    assert Swapped().linearize is None


def test_training_draws_every_offset_that_fits_and_evaluation_none():
    cell, tokens = small_cell("learned", max_positions=6), torch.tensor([[1, 1, 1, PADDING]] * 200)

    def offsets():
        first = cell.embed(tokens)[0][:, 0] - cell.tokens.weight[1]
        return set(torch.cdist(first, cell.position_table).argmin(1).tolist())

    assert offsets() == {0}
    cell.train()
    assert offsets() == {0, 1, 2, 3}


def places_in_the_table(cell, tokens):
    """Return the row of the position table that was added to each token."""
    added = cell.embed(tokens)[0] - cell.tokens(tokens)
    return torch.cdist(added, cell.position_table[None]).argmin(-1)


@pytest.mark.parametrize("positions", ["learned", "sinusoidal"])
@pytest.mark.parametrize(
    ("target_positions", "tested", "starts"),
    [
        ("following", [0, 1, 2, 3, 4], {(source, source + 2) for source in range(3)}),
        ("independent", [0, 1, 2, 3, 4], {(source, target) for source in range(6) for target in range(5)}),
        ("shared", [0, 1, 0, 1, 2], {(source, source) for source in range(5)}),
    ],
)
def test_where_the_source_and_the_target_start(positions, target_positions, tested, starts):
    torch.manual_seed(0)
    cell = small_cell(positions, max_positions=7, target_positions=target_positions)
    # A second separator belongs to the target, and a longer batch mate must not matter.
    tokens = torch.tensor([[2, 3, SEPARATOR, 2, SEPARATOR, PADDING]] * 500 + [[2, 3, 4, SEPARATOR, 2, 3]])
    assert places_in_the_table(cell, tokens)[0, :5].tolist() == tested
    drawn = places_in_the_table(cell.train(), tokens)[:-1]
    assert {(row[0], row[2]) for row in drawn.tolist()} == starts
    assert (drawn[:, [1, 3, 4]] == drawn[:, [0, 2, 3]] + 1).all()


@pytest.mark.parametrize("target_positions", ["following", "independent", "shared"])
def test_in_testing_a_prefix_has_the_positions_of_the_whole_as_decoding_needs(target_positions):
    cell, tokens = small_cell("learned", target_positions=target_positions), torch.tensor([[2, 3, 4, SEPARATOR, 2, 3]])
    for length in range(1, 6):
        torch.testing.assert_close(cell.embed(tokens[:, :length])[0], cell.embed(tokens)[0][:, :length])


def test_target_positions_are_refused_without_a_table():
    with pytest.raises(ValueError, match="target_positions is shared, which needs `positions` to be learned"):
        small_cell("distance", target_positions="shared")


def test_memory_of_a_training_step_does_not_grow_with_the_iteration_cap():
    cell, tokens = small_cell().train(), torch.randint(1, 12, (8, 20))

    def peak(cap):
        network = Network(cell, equilibrium(tol=0, max_iter=cap, ridge_mode="absolute"))
        network.zero_grad()
        with PeakMemory() as memory:
            settled = network.settle(tokens)
            cell.readout(settled.state).square().sum().backward()
        assert settled.iterations.tolist() == [cap] * 8
        return memory.peak

    assert peak(100) < 1.1 * peak(10)
