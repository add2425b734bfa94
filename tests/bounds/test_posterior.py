"""A certificate for a user's cell."""

import pytest
import torch
from torch import nn
from torch.distributions import Normal, kl_divergence

from deqlab.bounds.certificate import certify
from deqlab.bounds.posterior import RandomisedCell, check_randomised
from deqlab.config.certificate import Certificate
from deqlab.models.cell import Cell
from deqlab.models.network import Network
from deqlab.models.unrolled import FixedDepth
from deqlab.problem import Problem
from deqlab.tasks.examples import Examples

PROBLEM = Problem("classification", (3,), 2)


class TiedWeights(Cell):
    """Has a tuple state, a tied weight and a frozen one."""

    def __init__(self, problem, width: int = 4):
        super().__init__()
        self.input, self.head = nn.Linear(3, width), nn.Linear(width, 2)
        self.first, self.second = nn.Linear(width, width), nn.Linear(width, width)
        self.second.weight = self.first.weight
        self.second.bias.requires_grad_(False)

    def embed(self, inputs):
        return self.input(inputs)

    def initial_state(self, u):
        return torch.zeros_like(u), torch.zeros_like(u)

    def forward(self, z, u):
        return torch.tanh(self.first(z[1]) + u), torch.tanh(self.second(z[0]))

    def readout(self, z):
        return self.head(z[0])


class Memoriser(TiedWeights):
    """Keeps what it learns outside its parameters, where KL does not pay for it."""

    def __init__(self, problem):
        super().__init__(problem)
        self.register_buffer("has_trained", torch.tensor(False))

    def readout(self, z):
        self.has_trained |= self.training
        assert self.training or not self.has_trained, "the certified predictor remembers its training"
        return super().readout(z)


def signs(count, seed, informative=True):
    stream = torch.Generator().manual_seed(seed)
    inputs = torch.randn(count, 3, generator=stream)
    return Examples(inputs, ((inputs[:, 0] if informative else torch.randn(count, generator=stream)) > 0).long())


def certificate_of(name, informative=True):
    cell, train = {"class": f"{__name__}:{name}"}, {"steps": 150, "lr": 0.03}
    settings = Certificate(prior="data_free", cell=cell, prior_scale=0.3, draws=400, train=train)
    pool, test = signs(2000, 0, informative), signs(2000, 1, informative)
    return certify(settings, pool, test, 2, FixedDepth(3), torch.device("cpu")).result


def test_a_draw_is_the_cell_with_other_weights_and_kl_counts_a_tied_weight_once():
    torch.manual_seed(0)
    cell, copy, inputs = TiedWeights(PROBLEM), TiedWeights(PROBLEM), torch.randn(5, 3)
    copy.load_state_dict(cell.state_dict())
    start = torch.cat([weight.detach().flatten() for weight in cell.parameters() if weight.requires_grad])
    random = RandomisedCell(cell, 0.2)
    for weight in random.registered.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    random.draw()
    for name, drawn in random.drawn.items():
        copy.get_parameter(name.replace("-", ".")).data.view(1, -1).copy_(drawn.detach())
    torch.testing.assert_close(Network(random, FixedDepth(3))(inputs), Network(copy, FixedDepth(3))(inputs))

    means = torch.cat([block.mean[0] for block in random.blocks.values()])
    scales = 0.2 * torch.cat([block.log_ratio[0] for block in random.blocks.values()]).exp()
    torch.testing.assert_close(random.kl(), kl_divergence(Normal(means, scales), Normal(start, 0.2)).sum())


def test_a_users_cell_is_certified_only_where_there_is_something_to_learn():
    learnable = certificate_of("TiedWeights")
    assert learnable["test_error"] < learnable["certificate"] < 0.3
    assert certificate_of("TiedWeights", informative=False)["certificate"] > 0.5


def test_the_certified_predictor_keeps_nothing_of_training_but_its_weights():
    assert certificate_of("Memoriser")["certificate"] < 0.3


def test_a_cell_that_reads_files_is_refused(tmp_path):
    cell = TiedWeights(PROBLEM)
    cell.files = lambda: [tmp_path]
    with pytest.raises(ValueError, match="reads files"):
        check_randomised(cell, torch.randn(2, 3))
