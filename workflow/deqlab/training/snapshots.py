"""Snapshots: a network's weights at evenly spaced updates, for evaluation along training."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from deqlab.core.errors import DamagedFile
from deqlab.io.tensors import read_tensors, write_tensors
from deqlab.models.network import Network


class Snapshots:
    """Keeps up to `count` in `folder`, where a resumed job finds the earlier ones. The last is the trained model."""

    def __init__(self, network: Network, count: int, folder: Path) -> None:
        self.network, self.count, self.folder = network, count, folder

    def is_due(self, step: int, total: int) -> bool:
        return step * self.count // total > (step - 1) * self.count // total

    def __call__(self, step: int, total: int) -> None:
        if self.is_due(step, total):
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
