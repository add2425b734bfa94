"""States that are not contiguous, above all channels last."""

import pytest
import torch
from torch import nn
from torch.autograd import forward_ad, grad

from deqlab.solvers import Anderson, Dropout, Implicit, Phantom, Picard, solve
from tests.support.problems import unrolled

TIGHT = Picard(tol=1e-11, max_iter=200)


def problem(rank=2, channels=3):
    """A convolution with channels last, and inputs whose samples stop at different times."""
    kind, layout = {2: (nn.Conv2d, torch.channels_last), 3: (nn.Conv3d, torch.channels_last_3d)}[rank]
    u = torch.randn(5, channels, *(4, 2, 3)[:rank]).double() * torch.logspace(-8, 0, 5).view(-1, 1, *[1] * rank)
    convolution = kind(channels, channels, 3, padding=1, bias=False).double()

    def f(z, u):
        return (convolution(z).tanh() / 2 + u).contiguous(memory_format=layout)

    return f, convolution.weight, u.contiguous(memory_format=layout), layout


@pytest.mark.parametrize(("rank", "channels"), [(2, 3), (2, 1), (3, 3)])
@pytest.mark.parametrize("start", [torch.preserve_format, torch.contiguous_format])
@pytest.mark.parametrize("options", [{}, {"backward": Anderson(tol=1e-11)}, {"gradient": Phantom(40, 1.0)}])
def test_f_gets_its_own_layout_back_and_the_caller_a_contiguous_state(rank, channels, start, options):
    f, weight, u, layout = problem(rank, channels)
    z0, kept = torch.zeros_like(u, memory_format=start), []

    def watched(z, u):
        kept.append(z.is_contiguous(memory_format=layout) and u.is_contiguous(memory_format=layout))
        return f(z, u)

    solution, expected = solve(watched, z0, (u,), TIGHT, **options), unrolled(f, z0, (u,))
    assert all(kept[1:]) and solution.z.is_contiguous() and len(solution.iterations.unique()) > 2
    torch.testing.assert_close(solution.z, expected)
    torch.testing.assert_close(*(grad(z.square().sum(), weight) for z in (solution.z, expected)))


@pytest.mark.parametrize("gradient", [Implicit(), Phantom()])
def test_an_f_that_needs_a_contiguous_state_gets_one_and_keeps_its_mask(gradient):
    f, weight, u, _ = problem()
    dropout, results = Dropout(0.5), []
    for flatten in (torch.Tensor.view, torch.Tensor.reshape):
        torch.manual_seed(0)

        def flattening(z, u, flatten=flatten):
            dropped = dropout(u)
            return f(flatten(z, len(z), -1).reshape(z.shape), dropped)

        z = solve(flattening, torch.zeros_like(u), (u,), TIGHT, gradient=gradient).z
        results.append((z, grad(z.sum(), weight)))
    torch.testing.assert_close(*results)


def test_a_supplied_product_may_take_any_view():
    u = problem()[2].requires_grad_()

    def linearize(z, u):
        z.view(-1)
        return lambda v: v.view(-1).view(v.shape).contiguous(memory_format=torch.channels_last) / 2, []

    z = solve(lambda z, u: z / 2 + u, torch.zeros_like(u), (u,), TIGHT, linearize=linearize).z
    torch.testing.assert_close(grad(z, u, u.detach())[0], 2 * u)


def test_a_tangent_passes_through_channels_last():
    f, _, u, _ = problem()
    with forward_ad.dual_level():
        dual, z0 = forward_ad.make_dual(u, torch.randn_like(u)), torch.zeros_like(u)
        states = solve(f, z0, (dual,), TIGHT).z, unrolled(f, z0, (dual,))
        torch.testing.assert_close(*(forward_ad.unpack_dual(z).tangent for z in states))


@pytest.mark.parametrize("max_iter", [1, 200])
def test_no_memory_is_shared_with_f_or_the_start(max_iter):
    u, buffer, seen = torch.randn(3, 4).double(), torch.empty(3, 4).double(), []

    def f(z, u):
        seen.append((z, z.clone()))
        return torch.add(u, z, alpha=0.5, out=buffer[: len(z)])

    z0 = torch.zeros(1, 1).double().expand(3, 4)
    with torch.no_grad():
        z = solve(f, z0, (u,), Picard(tol=1e-11, max_iter=max_iter)).z
    buffer.zero_()
    torch.testing.assert_close(z, u if max_iter == 1 else 2 * u)
    z.add_(1)
    assert not z0.any() and all(torch.equal(*pair) for pair in seen)
