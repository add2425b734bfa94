"""The training loop."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, replace

from tqdm import tqdm

from deqlab.config.training import Training
from deqlab.core.updates import ON_UPDATE
from deqlab.models.network import Network
from deqlab.tasks.examples import Examples
from deqlab.training.batches import LevelRows, count_updates
from deqlab.training.board import CurveListener
from deqlab.training.checkpoint import Checkpoint
from deqlab.training.measuring import Validation
from deqlab.training.objective import Objective
from deqlab.training.trainer import Diverged, Trainer

__all__ = ["Progress", "count_updates", "fit"]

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
    *,
    level_rows: LevelRows | None = None,
    validation: Validation | None = None,
    on_curve: CurveListener | None = None,
    on_step_is_due: Callable[[int, int], bool] = lambda step, total: True,
) -> Progress:
    """Train `network` in place, and leave it in eval mode, with the weights and the segments that are to be tested.

    Every random draw depends only on `seed` and the update's number. So all variants see the same
    batches, and a resumed run repeats an uninterrupted one bit for bit on the CPU.

    `on_step(step, total)` is called after each update, counted from 1, and before that update's checkpoint.
    It too finds the weights that would be tested, and `on_step_is_due` can spare the cost of making them.
    """
    network.iteration = replace(network.iteration, segments=settings.segments_in_testing())
    trainer = Trainer(network, objective, examples, settings, seed, level_rows)
    state, total = trainer.state, trainer.total
    saved = state.restore(checkpoint) if checkpoint else None
    progress = Progress(**saved) if saved else Progress()
    if saved:
        print(f"Resuming after update {progress.step} of {total}", flush=True)

    if on_curve:
        on_curve(progress.curve)

    network.train()
    listener = ON_UPDATE.get()
    bar = tqdm(total=total, initial=progress.step, unit="update", mininterval=5)
    with bar, checkpoint.listening() if checkpoint else nullcontext():
        while progress.step < total:
            try:
                progress.window.append(trainer.update(progress.step))
            except Diverged as divergence:
                progress.divergence = str(divergence)
                break
            progress.step += 1
            if progress.step % math.ceil(total / _CURVE_POINTS) == 0 or progress.step == total:
                previous = int(progress.curve[-1]["step"]) if progress.curve else 0
                bar.set_postfix(progress.close_window(), refresh=False)
                if validation and validation.is_due(previous, progress.step, total):
                    with state.as_tested():
                        progress.curve[-1] |= validation()
                if on_curve:
                    on_curve(progress.curve)
            bar.update()
            if listener:
                listener(progress.step, total, progress.curve[-1].get("loss") if progress.curve else None)
            if on_step and on_step_is_due(progress.step, total):
                with state.as_tested() if state.tests_other_weights else nullcontext():
                    on_step(progress.step, total)
                # It may have evaluated the network.
                network.train()
            if checkpoint and checkpoint.due():
                state.save(checkpoint, asdict(progress))
    state.load_tested_weights()
    network.eval()
    return progress
