"""Each recipe against a few lines of plain torch that do the same."""

import copy
from itertools import pairwise

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy

from deqlab.config.training import Training
from deqlab.core.errors import InputError
from deqlab.models.network import Network
from deqlab.models.transformer import TransformerCell
from deqlab.models.unrolled import FixedDepth, StochasticDepth
from deqlab.seeding import numpy_stream, seed_globals
from deqlab.tasks.copy import SequenceCopy
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import counted_mixture, seeded_mixture
from deqlab.training.batches import rows_of_levels
from deqlab.training.checkpoint import Checkpoint
from deqlab.training.loop import fit
from deqlab.training.measuring import Validation
from deqlab.training.objective import task_objective
from deqlab.training.recipe import Recipe
from deqlab.training.trial import try_training
from examples.rings import Rings
from tests.support.problems import equilibrium
from tests.support.small_training import (
    COUNTS,
    DATA,
    LR,
    ROWS,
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

PROGRESSIVE = {"method": "progressive", "weight": 0.3}


class Hinged(Rings):
    def loss(self, outputs, targets):
        return nn.functional.multi_margin_loss(outputs, targets, reduction="none")


@pytest.mark.parametrize("task", [TASK, Hinged()])
def test_mixup(task, device):
    optimizer = torch.optim.Adam((cell := start()).parameters(), LR)
    for number, (x, y) in enumerate(batches()):
        stream = numpy_stream("mixup", SEED, number)
        share, other = torch.tensor(stream.beta(0.4, 0.4, 8)).float(), stream.permutation(8)
        outputs = cell.head(unroll(cell, share[:, None] * x + (1 - share[:, None]) * x[other]))
        descend(optimizer, (share * task.loss(outputs, y) + (1 - share) * task.loss(outputs, y[other])).mean())
    assert_same(train(task=task, mixup=0.4, device=device)[0], cell)


class Normalised(Small):
    """Has running statistics, a constant that is not finite, and a constraint that an average does not meet."""

    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm1d(2)
        self.register_buffer("mask", torch.tensor([0, -torch.inf]))

    def embed(self, inputs):
        return self.first(self.norm(inputs))

    def project(self):
        self.head.weight.div_(self.head.weight.norm())


def test_ema_is_what_is_left_and_what_each_step_is_shown(device):
    optimizer, history = torch.optim.Adam((cell := start(Normalised)).parameters(), LR), []
    for x, y in batches():
        z, u = torch.zeros(8, 5), cell.embed(x)
        descend(optimizer, cross_entropy(cell.head(cell(cell(cell(z, u), u), u)), y))
        with torch.no_grad():
            cell.project()
        history.append(copy.deepcopy(cell.state_dict()))

    def average(count):
        shares, actual = 0.8 ** torch.arange(count).flip(0), dict(history[count - 1])
        for name in actual.keys() - {"norm.num_batches_tracked"}:
            actual[name] = sum(share * past[name] for share, past in zip(shares, history, strict=False)) / shares.sum()
        return actual | {"head.weight": actual["head.weight"] / actual["head.weight"].norm()}

    network, shown = Network(start(Normalised), FixedDepth(3)).to(device), []
    settings = Training(lr=LR, steps=STEPS, batch_size=8, ema=0.8)

    def on_step(*_):
        shown.append(copy.deepcopy(network.cell.state_dict()))

    fit(network, task_objective(network, TASK), DATA, settings, SEED, on_step=on_step)
    expected = [average(count) for count in (*range(1, STEPS + 1), STEPS)]
    torch.testing.assert_close([*shown, network.cell.state_dict()], expected, atol=2e-5, rtol=0, check_device=False)


def test_deep_supervision_counts_each_segment_as_an_update(device):
    optimizer = torch.optim.Adam((cell := start()).parameters(), LR)
    for x, y in batches(6):
        z = None
        for _ in range(3):
            z = unroll(cell, x, 2, z)
            descend(optimizer, cross_entropy(cell.head(z), y))
            z = z.detach()
    for length in ({"steps": 18}, {"steps": None, "epochs": 1}):
        actual, progress = train(policy=FixedDepth(2), segments=3, device=device, **length)
        assert progress.step == 18
        assert_same(actual, cell)


@pytest.mark.parametrize("damping", [1.0, 0.7])
def test_the_progressive_loss(damping):
    optimizer = torch.optim.Adam((cell := start()).parameters(), LR)
    for number, (x, y) in enumerate(batches()):
        seed_globals("update", SEED, number)
        n = int(torch.randint(5, ()))
        k = int(torch.randint(1, 5 - n + 1, ()))
        with torch.no_grad():
            interim = unroll(cell, x, n, None, damping)
        full, partial = (
            cross_entropy(cell.head(unroll(cell, x, *how, damping)), y) for how in ((5, None), (k, interim))
        )
        descend(optimizer, 0.7 * full + 0.3 * partial)
    assert_same(train(policy=FixedDepth(5, PROGRESSIVE), damping=damping)[0], cell)


def seen_rows(examples=DATA, rows=ROWS, **keys):
    network, seen = Network(start(), FixedDepth(1)), []

    def objective(batch):
        seen.append(torch.cdist(batch.inputs, examples.inputs).argmin(1))
        return network(batch.inputs).sum(), {}

    fit(network, objective, examples, Training(batch_size=8, **keys), SEED, level_rows=rows)
    return torch.stack(seen)


def test_a_curriculum_adds_levels_evenly_and_ends_with_the_usual_batches():
    seen = seen_rows(steps=48, curriculum=0.5)
    assert [len(part.unique()) for part in (seen[:12], seen[12:24], seen[24:])] == [16, 32, 48]
    assert (seen[:12].max(), seen[:24].max()) == (15, 31)
    assert torch.equal(seen[24:], seen_rows(steps=48)[24:])
    assert seen_rows(rows=rows_of_levels(COUNTS, [0.2, 0.0, 0.1]), steps=48, curriculum=0.5)[:12].min() == 32


def test_batches_by_level_hold_one_level_and_each_example_once_an_epoch():
    seen = seen_rows(epochs=2, batch_by_level=True)
    levels = seen // 16
    assert (levels == levels[:, :1]).all()
    assert len(seen[:6].unique()) == len(seen[6:].unique()) == 48
    assert not torch.equal(levels[:6], levels[6:])
    assert seen_rows(steps=12, batch_by_level=True, curriculum=1)[:6].max() == 15


def test_a_mixture_is_counted_level_by_level():
    task = SequenceCopy(train_size=5)
    mixed, counts = counted_mixture(task, "train", [2, 4])
    assert torch.equal(mixed.inputs, seeded_mixture(task, "train", [2, 4]).inputs)
    rows = rows_of_levels(counts)
    assert torch.equal(mixed[list(rows[2])].trimmed().inputs, task.examples("train", 2).trimmed().inputs)
    assert rows[4] == range(5, 10)


class Own(Recipe):
    """Supervises every iterate through a head of its own, with a weight that depends on the losses so far."""

    uses_iterates = True

    def __init__(self, weight: float = 1.0):
        self.weight, self.losses = weight, []

    def begin(self, network, task):
        self.network, self.head = network, nn.Linear(5, 3)
        nn.init.constant_(self.head.weight, 0.1), nn.init.zeros_(self.head.bias)

    def loss(self, update, loss):
        early = torch.stack([update.task_loss(self.head(z)) for z in update.iterates]).mean(0)
        update.log("early", early)
        return loss + self.weight / (1 + sum(self.losses)) * early

    def after_update(self, update):
        self.losses.append(update.task_loss(update.outputs).mean())
        update.log("number", update.number)


OWN = {"class": f"{__name__}:Own", "weight": 2}


def test_a_recipe_of_ones_own(device):
    cell, head, total = start(), nn.Linear(5, 3), 0
    nn.init.constant_(head.weight, 0.1), nn.init.zeros_(head.bias)
    optimizer = torch.optim.Adam([*cell.parameters(), *head.parameters()], LR)
    for x, y in batches():
        loss = cross_entropy(cell.head(unroll(cell, x)), y)
        early = sum(cross_entropy(head(unroll(cell, x, depth)), y) for depth in (1, 2, 3)) / 3
        descend(optimizer, loss + 2 / (1 + total) * early)
        total += loss.item()
    actual, progress = train(recipe=OWN, device=device)
    assert_same(actual, cell)
    expected = {"step": STEPS, "loss": loss.item(), "iterations": 3, "early": early.item(), "number": STEPS - 1}
    assert progress.curve[-1] == pytest.approx(expected, abs=1e-4)


class Jittered(Rings):
    def collate(self, batch):
        return Examples(batch.inputs + 0.1 * torch.randn_like(batch.inputs), batch.targets)


def test_the_segments_of_a_batch_share_its_augmentation_and_its_blend():
    seen = []

    class Watching(Small):
        def embed(self, inputs):
            seen.append(inputs)
            return super().embed(inputs)

    train(Watching, task=Jittered(), segments=2, mixup=1, steps=4)
    assert [torch.equal(*pair) for pair in pairwise(seen)] == [True, False, True]


class TwoParts(Normalised):
    def initial_state(self, u):
        return torch.zeros_like(u), torch.ones_like(u)

    def forward(self, z, u):
        return super().forward(z[0] + z[1], u), z[0] / 2

    def readout(self, z):
        return self.head(z[0])


class Drifting(Recipe):
    """Adds noise that grows with each call, so only a result that is held can be the same in all segments."""

    def __init__(self, scale: float = 0.1):
        self.scale, self.calls = scale, 0

    def transform_batch(self, update):
        self.calls += 1
        inputs = update.batch.inputs
        return Examples(inputs + self.scale * self.calls * torch.randn(inputs.shape), update.batch.targets)

    def tested_weights(self, weights):
        return weights | {"cell.head.bias": weights["cell.head.bias"] + 1}


class Fresh(Recipe):
    def transform_batch(self, update):
        return Examples(torch.randn(5, 2), torch.randint(3, (5,)))

    def tested_weights(self, weights):
        return weights | {"cell.head.bias": weights["cell.head.bias"] * 2}


LISTED = [f"{__name__}:Fresh", {"class": f"{__name__}:Drifting", "scale": 0.2}]


def test_listed_recipes_act_in_order_and_a_transformed_batch_holds_for_its_segments():
    cell = start()
    optimizer = torch.optim.Adam(cell.parameters(), LR)
    for batch in range(STEPS // 3):
        seed_globals("transform", SEED, batch)
        x, y, z = torch.randn(5, 2), torch.randint(3, (5,)), None
        x = x + 0.2 * (batch + 1) * torch.randn(5, 2)
        for _ in range(3):
            z = unroll(cell, x, z=None if z is None else z.detach())
            descend(optimizer, cross_entropy(cell.readout(z), y))
    cell.head.bias.data = cell.head.bias.data * 2 + 1
    assert_same(train(recipe=LISTED, segments=3)[0], cell)


ALL = {"mixup": 1, "segments": 3, "curriculum": 0.7, "ema": 0.7, "batch_by_level": True}


@pytest.mark.parametrize(
    "keys",
    [
        *({key: value} for key, value in ALL.items()),
        *({"optimizer": f"torch.optim:{name}"} for name in ("NAdam", "Rprop", "Muon", "Adafactor")),
        {"optimizer": "torch.optim:LBFGS", "optimizer_options": {"max_iter": 2}},
        {"policy": StochasticDepth(4, PROGRESSIVE), "recipe": OWN, "task": Jittered(), "kind": Normalised, **ALL},
        {"recipe": [*LISTED, OWN], **ALL},
        {"policy": equilibrium(1e-3, 6), "kind": TwoParts, "penalty": 0.1, **ALL},
    ],
    ids=lambda keys: "-".join(keys),
)
def test_resuming_after_any_update_is_exact(keys, tmp_path):
    def stop_one_update_on(step, _):
        if step > stop_after:
            raise KeyboardInterrupt

    keys, checkpoint = {"steps": 7, **keys}, Checkpoint(tmp_path / "state", 0)
    for stop_after in range(1, 7):  # noqa: B007
        with pytest.raises(KeyboardInterrupt):
            train(fitting={"checkpoint": checkpoint, "on_step": stop_one_update_on}, **keys)
    unbroken, progress = train(**keys)
    # The second time, nothing is left but to put the tested weights in place.
    for _ in range(2):
        resumed, its_progress = train(fitting={"checkpoint": checkpoint}, **keys)
        assert_same(resumed, unbroken, exactly=True)
        assert its_progress.curve == progress.curve


class Counting(Normalised):
    """Even evaluating it changes a buffer and draws a number."""

    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))

    def embed(self, inputs):
        return super().embed(inputs) + self.calls.add_(0.01).clone() + 0.01 * torch.randn(())


@pytest.mark.parametrize("ema", [None, 0.7])
def test_validating_scores_the_tested_weights_and_changes_no_result(ema):
    network, settings = Network(start(Counting), FixedDepth(3)), Training(lr=LR, steps=STEPS, batch_size=8, ema=ema)

    def score(examples):
        assert len(examples) == 20 and not network.training
        network(examples.inputs)
        return {"loss": network.cell.head.bias.sum().item()}

    validation = Validation(network, score, DATA, count=3, size=20)
    curve = fit(network, task_objective(network, TASK), DATA, settings, SEED, validation=validation).curve
    assert_same(network.cell, train(Counting, ema=ema)[0], exactly=True)
    assert [point["step"] for point in curve if "validation_loss" in point] == [4, 8, 12]
    assert curve[-1]["validation_loss"] == network.cell.head.bias.sum().item()


class Unsavable(Recipe):
    def __init__(self):
        self.stream = torch.Generator()


class Forgetful(Recipe):
    count = 0

    def loss(self, update, loss):
        Forgetful.count += 1
        return loss + Forgetful.count * update.outputs.square().mean()


class Mistaken(Recipe):
    def __init__(self, how: str):
        self.how = how

    def choose_levels(self, levels, done):
        return [] if self.how == "levels" else levels

    def transform_batch(self, update):
        return update.batch.inputs if self.how == "batch" else update.batch

    def loss(self, update, loss):
        update.log("loss" if self.how == "name" else "fine", 1)
        return update.iterates if self.how == "iterates" else None


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"optimizer": "sgd"}, "such as torch.optim:SGD"),
        ({"optimizer": "torch.nn:Linear"}, "must be a subclass"),
        ({"optimizer_options": {"momentum": 0.9}}, "momentum: unknown key"),
        ({"optimizer": "torch.optim:SGD", "optimizer_options": {"betas": [0, 0]}}, "refuses its `optimizer_options`"),
        ({"optimizer": "torch.optim:Rprop", "weight_decay": 0.1}, "has no weight decay"),
        ({"segments": 5}, "at least as many `steps`"),
        ({"recipe": OWN | {"wieght": 1}}, "recipe.wieght: unknown key"),
        ({"recipe": f"{__name__}:Unsavable"}, "Unsavable.stream is a Generator"),
        ({"recipe": f"{__name__}:Forgetful"}, "a resumed run would differ"),
        *(
            ({"recipe": {"class": f"{__name__}:Mistaken", "how": how}}, message)
            for how, message in [
                ("levels", "one or more of the training levels"),
                ("batch", r"Mistaken.transform_batch\(\) .* Examples\(inputs, targets\), not Tensor"),
                ("name", "cannot log 'loss'"),
                ("iterates", "uses_iterates"),
                ("nothing", "must return a scalar"),
            ]
        ),
    ],
)
def test_a_trial_names_the_mistake(keys, message):
    with pytest.raises(ValueError, match=message):
        try_training(Network(start(), FixedDepth(2)), TASK, Training(steps=4, **keys), DATA[:2])


def test_what_cannot_work_with_a_task_is_refused():
    class Shuffled(Rings):
        def mixture(self, split, levels):
            return super().mixture(split, levels[::-1])

    network, copying = Network(start(), FixedDepth(2)), SequenceCopy()
    try_training(network, TASK, Training(steps=9, recipe=OWN, optimizer="torch.optim:SGD", **ALL), DATA[:2])
    with pytest.raises(InputError, match="override mixture_parts"):
        try_training(network, Shuffled(), Training(steps=4, curriculum=1), DATA[:2])
    with pytest.raises(InputError, match="at least two `train_levels`"):
        try_training(network, TASK, Training(steps=4, curriculum=1), DATA[:2], [0.1])
    with pytest.raises(InputError, match="`mixup` needs the objective"):
        seen_rows(steps=1, mixup=1)
    network = Network(TransformerCell(copying.problem(), width=8, heads=2), FixedDepth(1))
    with pytest.raises(InputError, match="tokens"):
        try_training(network, copying, Training(steps=4, mixup=1), copying.probe_batch(3))
