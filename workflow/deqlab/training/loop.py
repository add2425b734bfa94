"""The training loop."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field

import torch
from tqdm import tqdm

from deqlab.config.training import Training
from deqlab.core.budget import BUDGET
from deqlab.core.seeding import seed_torch, torch_stream
from deqlab.core.updates import ON_UPDATE
from deqlab.models.network import Network
from deqlab.tasks.examples import Examples
from deqlab.training.checkpoint import Checkpoint
from deqlab.training.objective import Objective
from deqlab.training.optimizer import Adam, learning_rate
from deqlab.training.rehearsal import Rehearsal

_CURVE_POINTS = 100


@dataclass
class Progress:
    """How far training got. `curve` holds means over windows of updates."""

    step: int = 0
    curve: list[dict[str, float]] = field(default_factory=list)
    window: list[dict[str, float]] = field(default_factory=list)
    divergence: str | None = None

    def close_window(self) -> dict[str, float]:
        # Updates from before a resume may lack some of the names.
        names = dict.fromkeys(name for row in self.window for name in row)
        columns = {name: [row[name] for row in self.window if name in row] for name in names}
        means = {name: math.fsum(values) / len(values) for name, values in columns.items()}
        self.curve.append({"step": self.step, **means})
        self.window = []
        return means


def fit(
    network: Network,
    objective: Objective,
    examples: Examples,
    settings: Training,
    seed: int,
    checkpoint: Checkpoint | None = None,
    on_step: Callable[[int, int], None] | None = None,
) -> Progress:
    """Train `network` in place, and leave it in eval mode.

    Every random draw depends only on `seed` and the update's number. So all variants see the same
    batches, and a resumed run repeats an uninterrupted one bit for bit on the CPU.

    `on_step(step, total)` is called after each update, counted from 1, and before that update's checkpoint.
    Under a `Budget`, training ends after a few updates.
    """
    batch_size = min(settings.batch_size, len(examples))
    total, steps_per_epoch = count_updates(settings, len(examples))
    optimizer = Adam(network.named_parameters(), settings)
    parameters = list(optimizer.parameters.values())
    state = network.state_dict() | optimizer.state
    saved = checkpoint.restore(state) if checkpoint else None
    progress = Progress(**saved) if saved else Progress()
    if saved:
        print(f"Resuming after update {progress.step} of {total}", flush=True)

    network.train()
    order, budget, listener = None, BUDGET.get(), ON_UPDATE.get()
    rehearsal = Rehearsal(budget, settings, total, on_step) if budget else None
    bar = tqdm(total=total, initial=progress.step, unit="update", mininterval=5)
    with bar, checkpoint.listening() if checkpoint else nullcontext():
        for step in range(progress.step, total):
            epoch, position = divmod(step, steps_per_epoch)
            if order is None or position == 0:
                order = torch.randperm(len(examples), generator=torch_stream("order", seed, epoch))
            batch = _gather(examples, order[position * batch_size : (position + 1) * batch_size])
            seed_torch("update", seed, step)
            for weight in parameters:
                weight.grad = None
            loss, logged = objective(batch.to(parameters[0].device))
            if not math.isfinite(loss.item()):
                progress.divergence = f"the loss was not finite at update {step + 1}"
                break
            loss.backward()
            norm = _gradient_norm(parameters)
            if not math.isfinite(norm.item()):
                progress.divergence = f"the gradient was not finite at update {step + 1}"
                break
            if settings.clip_norm:
                torch.nn.utils.clip_grads_with_norm_(parameters, settings.clip_norm, norm)
            optimizer.step(learning_rate(settings, step, total, steps_per_epoch))
            with torch.no_grad():
                network.project()

            progress.step += 1
            progress.window.append({name: value.item() for name, value in logged.items()})
            if progress.step % math.ceil(total / _CURVE_POINTS) == 0 or progress.step == total:
                bar.set_postfix(progress.close_window(), refresh=False)
            bar.update()
            if listener:
                listener(progress.step, total, progress.curve[-1].get("loss") if progress.curve else None)
            if rehearsal and rehearsal.is_over(progress.step):
                break
            if on_step:
                on_step(progress.step, total)
                # It may have evaluated the network.
                network.train()
            if checkpoint and checkpoint.due():
                checkpoint.save(network.state_dict() | optimizer.state, asdict(progress))
    network.eval()
    return progress


def count_updates(settings: Training, n_examples: int) -> tuple[int, int]:
    """Return the number of updates in all, and in an epoch."""
    per_epoch = n_examples // min(settings.batch_size, n_examples)
    return settings.steps or (settings.epochs or 0) * per_epoch, per_epoch


def _gather(examples: Examples, rows: torch.Tensor) -> Examples:
    """Return `examples[rows]`, by whole rows, which is several times faster than indexing."""
    return Examples(*(tensor.index_select(0, rows.to(tensor.device)) for tensor in (examples.inputs, examples.targets)))


def _gradient_norm(parameters: list[torch.Tensor]) -> torch.Tensor:
    """Return what `get_total_norm` does, without its sorting by device, which shows in a small cell's step."""
    gradients = [weight.grad for weight in parameters if weight.grad is not None]
    return torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients))) if gradients else torch.zeros(())
