"""What training saves on its way: checkpoints to resume from, and snapshots of the weights to evaluate."""

import signal
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

from torch import Tensor

from deqlab.core.errors import DamagedFile, Interrupted
from deqlab.core.signals import EARLY_WARNING, stop_signals
from deqlab.io.tensors import read_tensors, write_tensors
from deqlab.models.network import Network

# The work between two checkpoints lasts at least this many times as long as writing one.
_WORK_PER_WRITE = 20


class Checkpoint:
    """One training run's state in one file. The caller's `path` must identify the run.

    With `every_seconds` at 0, every update is saved, whatever that costs.
    """

    def __init__(self, path: Path, every_seconds: float) -> None:
        self.path, self.every_seconds = path, every_seconds
        self._due_at = time.monotonic() + every_seconds
        self._warned = self._stopping = False

    def read(self) -> tuple[dict[str, Tensor], dict[str, Any]] | None:
        """Return the saved tensors and header, or None if nothing is saved."""
        if not self.path.exists():
            return None
        try:
            return read_tensors(self.path)
        except DamagedFile as error:
            print(f"{error}, so training starts over.", flush=True)
            return None

    def due(self) -> bool:
        return self._warned or self._stopping or time.monotonic() >= self._due_at

    def save(self, tensors: Mapping[str, Tensor], progress: Mapping[str, Any], **header: Any) -> None:
        """Write the state, and raise `Interrupted` if a signal asked the job to stop."""
        self._warned, started = False, time.monotonic()
        write_tensors(self.path, tensors, {"progress": progress, **header}, checked=True)
        now = time.monotonic()
        self._due_at = now + (self.every_seconds and max(self.every_seconds, _WORK_PER_WRITE * (now - started)))
        if self._stopping:
            raise Interrupted(f"stopped by a signal after update {progress['step']}; the next attempt resumes there")

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Defer signals to the end of the current update. Slurm may send the same one twice."""

        def note(number: int, _: FrameType | None) -> None:
            self._warned = True
            self._stopping |= number != EARLY_WARNING

        previous = {number: signal.signal(number, note) for number in (*stop_signals(), EARLY_WARNING)}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)


class Snapshots:
    """Keeps up to `count` in `folder`, where a resumed job finds the earlier ones. The last is the trained model."""

    def __init__(self, network: Network, count: int, folder: Path) -> None:
        self.network, self.count, self.folder = network, count, folder

    def is_due(self, before: int, spent: int, limit: int) -> bool:
        return spent * self.count // limit > before * self.count // limit

    def __call__(self, step: int, total: int) -> None:
        write_tensors(self.folder / f"snapshot{step}.safetensors", self.network.state_dict(), {}, checked=True)

    def are_whole(self) -> bool:
        try:
            self._kept()
        except DamagedFile as error:
            print(f"{error}, so training starts over.", flush=True)
            return False
        return True

    def write(self, path: Path, provenance: Mapping[str, Any]) -> None:
        kept = self._kept()
        tensors = {f"{step}/{name}": tensor for step, weights in kept.items() for name, tensor in weights.items()}
        write_tensors(path, tensors, {"updates": sorted(kept), **provenance})

    def _kept(self) -> dict[int, dict[str, Tensor]]:
        paths = self.folder.glob("snapshot*.safetensors")
        return {int(path.stem.removeprefix("snapshot")): read_tensors(path)[0] for path in paths}


def read_snapshots(path: Path) -> Iterator[tuple[int, dict[str, Tensor]]]:
    """Yield each snapshot's update and state dict."""
    tensors, header = read_tensors(path)
    for step in header["updates"]:
        yield step, {name.partition("/")[2]: tensor for name, tensor in tensors.items() if name.startswith(f"{step}/")}
