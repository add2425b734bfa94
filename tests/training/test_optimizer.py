"""Each optimiser and schedule against its use in plain torch."""

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy

from deqlab.config.training import Training
from deqlab.core.errors import InputError
from deqlab.models.network import Network
from deqlab.models.plain import Plain, PlainCell
from deqlab.models.transformer import TransformerCell
from deqlab.models.unrolled import FixedDepth
from deqlab.problem import Problem
from deqlab.training.checkpoint import Checkpoint
from deqlab.training.loop import fit
from deqlab.training.objective import task_objective
from deqlab.training.optimizer import learning_rate, outer_weights
from deqlab.training.trial import try_training
from tests.support.small_training import (
    DATA,
    LR,
    SEED,
    STEPS,
    TASK,
    Small,
    assert_same,
    batches,
    descend,
    start,
    train,
    unroll,
)


@pytest.mark.parametrize(
    ("name", "peer", "options"),
    [
        ("adam", torch.optim.Adam, {"betas": [0.8, 0.95], "eps": 1e-3}),
        ("adamw", torch.optim.AdamW, {"betas": [0.5, 0.9]}),
        ("torch.optim:SGD", torch.optim.SGD, {"momentum": 0.9, "nesterov": True}),
        ("torch.optim:AdamW", torch.optim.AdamW, {"amsgrad": True}),
    ],
)
def test_any_optimizer_with_its_options_and_a_schedule(name, peer, options, device):
    optimizer = peer((cell := start()).parameters(), lr=LR, weight_decay=0.1, **options)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    for x, y in batches():
        descend(optimizer, cross_entropy(cell.head(unroll(cell, x)), y))
        schedule.step()
    keys = {"optimizer_options": options, "weight_decay": 0.1, "schedule": "cosine"}
    assert_same(train(optimizer=name, device=device, **keys)[0], cell)


def test_an_optimizer_that_needs_a_closure():
    optimizer = torch.optim.LBFGS((cell := start()).parameters(), lr=LR, max_iter=2)
    for x, y in batches(3):

        def closure(x=x, y=y):
            optimizer.zero_grad()
            (loss := cross_entropy(cell.head(unroll(cell, x)), y)).backward()
            return loss

        optimizer.step(closure)
    assert_same(train(optimizer="torch.optim:LBFGS", optimizer_options={"max_iter": 2}, steps=3)[0], cell)


def loss_of(cell, x, y):
    return cross_entropy(cell.head(unroll(cell, x)), y)


OF_TORCH = [name for name, kind in vars(torch.optim).items() if isinstance(kind, type) and name != "Optimizer"]


@pytest.mark.parametrize("name", sorted(set(OF_TORCH) - {"LBFGS", "Muon", "SparseAdam"}))
def test_every_other_optimizer_of_torch(name):
    kind = getattr(torch.optim, name)
    optimizer = kind((cell := start()).parameters(), lr=LR, **({} if name == "Rprop" else {"weight_decay": 0}))
    for x, y in batches(4):
        descend(optimizer, loss_of(cell, x, y))
    assert_same(train(optimizer=f"torch.optim:{name}", steps=4)[0], cell)


def test_averaged_sgd_is_tested_with_its_average():
    optimizer = torch.optim.ASGD((cell := start()).parameters(), lr=LR, t0=0)
    for x, y in batches():
        descend(optimizer, loss_of(cell, x, y))
    actual = train(optimizer="torch.optim:ASGD", optimizer_options={"t0": 0})[0]
    torch.testing.assert_close(list(actual.parameters()), [optimizer.state[each]["ax"] for each in cell.parameters()])
    assert not torch.allclose(actual.head.bias, cell.head.bias)


class Convolutional(Small):
    def __init__(self):
        super().__init__()
        self.layer = nn.Conv2d(5, 5, 3, padding=1).to(memory_format=torch.channels_last)

    def forward(self, z, u):
        return torch.tanh(self.layer(z[..., None, None].expand(-1, -1, 2, 2)).mean((2, 3)) + u)


@pytest.mark.parametrize("kind", [Small, Convolutional])
def test_muon_trains_the_hidden_matrix_or_kernel_and_adamw_the_input_layer_the_head_and_the_biases(kind):
    hidden = (cell := start(kind)).layer.weight
    matrix = hidden.detach().reshape(5, -1).clone()
    muon = torch.optim.Muon([matrix], lr=LR, weight_decay=0)
    adamw = torch.optim.AdamW([each for each in cell.parameters() if each is not hidden], lr=LR, weight_decay=0)
    for x, y in batches(3):
        hidden.grad = None
        descend(adamw, loss_of(cell, x, y))
        matrix.grad = hidden.grad.reshape(5, -1)
        muon.step()
        hidden.data.copy_(matrix.view(hidden.shape))
    # Muon computes in bfloat16, which magnifies the rounding of the gradient.
    actual = train(kind, optimizer="torch.optim:Muon", steps=3)[0]
    torch.testing.assert_close(actual.state_dict(), cell.state_dict(), atol=2e-3, rtol=0)


@pytest.mark.parametrize("name", ["adam", "adamw"])
def test_adam_resumes_exactly_on_a_kernel_with_its_channels_last(name, tmp_path):
    checkpoint = {"checkpoint": Checkpoint(tmp_path / "state", 0)}
    train(Convolutional, optimizer=name, steps=2, fitting=checkpoint)
    resumed = train(Convolutional, optimizer=name, steps=4, fitting=checkpoint)[0]
    assert_same(resumed, train(Convolutional, optimizer=name, steps=4)[0], exactly=True)


def test_a_checkpoint_of_format_1_keeps_adams_moments(tmp_path):
    checkpoint = Checkpoint(tmp_path / "state", 0)
    optimizer = torch.optim.Adam((cell := start(Convolutional)).parameters(), LR, fused=True)
    for x, y in batches(2):
        descend(optimizer, loss_of(cell, x, y))
    tensors = cell.state_dict(prefix="cell.")
    for name, weight in cell.named_parameters("cell"):
        for prefix, key in (("mean", "exp_avg"), ("square", "exp_avg_sq"), ("step", "step")):
            tensors[f"{prefix}/{name}"] = optimizer.state[weight][key]
    checkpoint.save(tensors, {"step": 2}, recipes=[], optimizer=None)
    for x, y in batches(4)[2:]:
        descend(optimizer, loss_of(cell, x, y))
    assert_same(train(Convolutional, steps=4, fitting={"checkpoint": checkpoint})[0], cell)


def test_muon_leaves_learned_positions_to_adamw_like_any_embedding():
    cell = TransformerCell(Problem("sequence", (), 5), width=8, heads=2, positions="learned")
    outer = set(map(id, outer_weights(Network(cell, FixedDepth(2)), torch.tensor([[2, 1, 2]]))))
    names = {name for name, weight in cell.named_parameters() if id(weight) in outer}
    assert names == {"tokens.weight", "position_table", "head.weight"}


def test_muon_refuses_a_model_without_a_hidden_matrix():
    network = Network(PlainCell(nn.Sequential(nn.Linear(2, 4), nn.ReLU(), nn.Linear(4, 3))), Plain())
    with pytest.raises(InputError, match="Muon trains hidden layers"):
        try_training(network, TASK, Training(optimizer="torch.optim:Muon"), DATA[:2])


class TwoModes(torch.optim.Optimizer):
    """SGD whose eval() swaps in the mean of its iterates. As schedule-free ones do, it steps only after train()."""

    def __init__(self, weights, lr):
        super().__init__(weights, {"lr": lr, "training": False, "count": 0})

    @torch.no_grad()
    def step(self, closure=None):
        (group,) = self.param_groups
        assert group["training"]
        group["count"] += 1
        for weight in group["params"]:
            weight.sub_(group["lr"] * weight.grad)
            self.state[weight].setdefault("other", weight.clone()).lerp_(weight, 1 / group["count"])

    def train(self):
        self._enter(training=True)

    def eval(self):
        self._enter(training=False)

    @torch.no_grad()
    def _enter(self, training):
        if self.param_groups[0]["training"] != training:
            self.param_groups[0]["training"] = training
            for weight, state in self.state.items():
                state["other"], _ = weight.clone(), weight.copy_(state["other"])


TWO_MODES = f"{__name__}:TwoModes"


def test_an_optimizer_with_two_modes_is_validated_and_left_in_eval_mode():
    optimizer, history = torch.optim.SGD((cell := start()).parameters(), LR), []
    for x, y in batches():
        descend(optimizer, loss_of(cell, x, y))
        history.append(cell.head.bias.detach().clone())
    means = torch.stack(history).cumsum(0) / torch.arange(1, STEPS + 1)[:, None]
    network, shown = Network(start(), FixedDepth(3)), []
    settings = Training(optimizer=TWO_MODES, lr=LR, steps=STEPS, batch_size=8)

    def on_step(*_):
        shown.append(network.cell.head.bias.detach().clone())

    fit(network, task_objective(network, TASK), DATA, settings, SEED, on_step=on_step)
    torch.testing.assert_close(torch.stack(shown), means)
    torch.testing.assert_close(network.cell.head.bias, means[-1])
    try_training(Network(start(), FixedDepth(2)), TASK, settings, DATA[:2])


class WithStatistics(Small):
    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm1d(5)

    def embed(self, inputs):
        return self.norm(self.first(inputs))


def test_batch_norm_gets_the_statistics_of_the_weights_that_are_tested():
    cell = train(WithStatistics, optimizer=TWO_MODES, lr=1, batch_size=48, steps=3)[0]
    features = cell.first(DATA.inputs).detach()
    torch.testing.assert_close(cell.norm.running_var, features.var(0), atol=0.01, rtol=0)


class LooksAhead(torch.optim.SGD):
    """Needs the closure that it declares as optional, and calls it at other weights."""

    @torch.no_grad()
    def step(self, closure=None):
        weights = self.param_groups[0]["params"]
        offsets = [0.1 * weight.grad for weight in weights]
        torch._foreach_add_(weights, offsets)
        with torch.enable_grad():
            closure()
        torch._foreach_sub_(weights, offsets)
        super().step()


def test_a_closure_that_is_declared_as_optional():
    optimizer = LooksAhead((cell := start()).parameters(), LR)
    for x, y in batches(3):

        def closure(x=x, y=y):
            optimizer.zero_grad()
            loss_of(cell, x, y).backward()

        closure()
        optimizer.step(closure)
    assert_same(train(optimizer=f"{__name__}:LooksAhead", steps=3)[0], cell)


class LookedUp(Small):
    def __init__(self, sparse=True):
        super().__init__()
        self.table = nn.Embedding(2, 5, sparse=sparse)

    def embed(self, inputs):
        return self.first(inputs) + self.table((inputs[:, 0] > 0).long())


def test_a_sparse_gradient_trains_as_a_dense_one():
    assert_same(train(LookedUp, clip_norm=1)[0], train(lambda: LookedUp(sparse=False), clip_norm=1)[0])


class SecondOrder(torch.optim.SGD):
    def step(self):
        weights = self.param_groups[0]["params"]
        torch.autograd.grad([weight.grad.sum() for weight in weights], weights)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"optimizer": "torch.optim:LBFGS", "clip_norm": 1}, "LBFGS .* set `clip_norm` to null"),
        ({"optimizer": "torch.optim:SparseAdam"}, "SparseAdam .* set `optimizer` to adam"),
        ({"optimizer": "torch.optim:Rprop", "schedule": "cosine"}, "Rprop .* set `schedule` to constant"),
        ({"optimizer": "torch.optim:Rprop", "warmup_steps": 9}, "Rprop .* `warmup_steps` to 0"),
        ({"optimizer": TWO_MODES, "ema": 0.9}, "TwoModes .* set `ema` to null"),
        ({"optimizer": f"{__name__}:SecondOrder"}, "SecondOrder cannot make a step"),
    ],
)
def test_what_an_optimizer_cannot_do_is_refused_by_its_name(keys, message):
    with pytest.raises(InputError, match=message):
        try_training(Network(start(), FixedDepth(2)), TASK, Training(**keys), DATA[:2])


@pytest.mark.parametrize("schedule", ["constant", "cosine", "step"])
def test_the_decay_starts_from_the_full_rate_after_the_warm_up(schedule):
    optimizer, schedulers = torch.optim.SGD([torch.zeros(1)], lr=1), torch.optim.lr_scheduler
    decays = {
        "constant": lambda: schedulers.ConstantLR(optimizer, factor=1),
        "cosine": lambda: schedulers.CosineAnnealingLR(optimizer, 50),
        "step": lambda: schedulers.StepLR(optimizer, 20, 0.1),
    }
    phases = [schedulers.LinearLR(optimizer, 1 / 51, total_iters=50), decays[schedule]()]
    peer, expected = schedulers.SequentialLR(optimizer, phases, [50]), []
    for _ in range(100):
        expected += peer.get_last_lr()
        optimizer.step(), peer.step()
    settings = Training(lr=1, steps=100, warmup_steps=50, schedule=schedule, decay_every_epochs=2)
    rates = [learning_rate(settings, step, 100, steps_per_epoch=10) for step in range(100)]
    assert rates == pytest.approx(expected) and max(rates) == 1


def test_a_warm_up_that_outlasts_the_training_is_refused_before_the_first_update():
    with pytest.raises(ValueError, match="`warmup_steps` is 1,000, but training has only 100 updates"):
        Training(steps=100, warmup_steps=1000)
    with pytest.raises(InputError, match="has only 12 updates"):
        train(steps=None, epochs=2, warmup_steps=12)
    assert train(steps=None, epochs=2, warmup_steps=11)[1].step == 12


def test_a_schedule_can_run_beneath_its_warm_up():
    settings = Training(lr=1, steps=100, warmup_steps=999, schedule="cosine", decay_after_warmup=False)
    assert learning_rate(Training(**settings.model_dump()), 50, 100, 10) == pytest.approx(0.051 / 2)


def test_the_default_length_written_out_changes_nothing():
    assert Training() == Training(steps=600) == Training(**Training().model_dump())
    assert Training(epochs=2).steps is None
