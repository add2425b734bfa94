"""A part that was frozen by `requires_grad_(False).eval()` stays in eval mode, which torch's `train()` would undo."""

from collections.abc import Iterator
from typing import Self

from torch import nn


class KeepsFrozenParts(nn.Module):
    """A module whose `train()` passes by the parts that are in eval mode and have no weight to train."""

    # The names of the parts that were last seen to be frozen, and of those that have frozen weights but change mode.
    _frozen: frozenset[str] = frozenset()
    _changing_mode: frozenset[str] = frozenset()

    def train(self, mode: bool = True) -> Self:
        untrained = dict(_untrained_parts(self))
        if self.training:
            # In eval mode, a part's own mode no longer shows what the user chose.
            self._changing_mode = frozenset(name for name, part in untrained.items() if part.training)
        self._frozen = frozenset(
            name
            for name, part in untrained.items()
            if not part.training and name not in self._changing_mode and self._was_chosen(name, part)
        )
        super().train(mode)
        for name in self._frozen:
            untrained[name].eval()
        return self

    def _was_chosen(self, name: str, part: nn.Module) -> bool:
        """A part without weights, such as a dropout, may be in eval mode only because the module around it is."""
        has_weights = next(part.parameters(), None) is not None
        return has_weights or name in self._frozen or self.get_submodule(name.rpartition(".")[0]).training


def _untrained_parts(parent: nn.Module, prefix: str = "") -> Iterator[tuple[str, nn.Module]]:
    for name, part in parent.named_children():
        # Such a part looks after its own.
        if not isinstance(part, KeepsFrozenParts):
            if not any(weight.requires_grad for weight in part.parameters()):
                yield prefix + name, part
            yield from _untrained_parts(part, f"{prefix}{name}.")
