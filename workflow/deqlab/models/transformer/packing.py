"""Leaving a batch's padding out of the layers that treat each token by itself, which are nearly all of a wide block."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

# In a narrower cell, or with less padding, moving the tokens costs more than it saves.
_MIN_WIDTH, _MIN_PADDING = 128, 0.1
# By the mask. A solver passes the same one until it drops samples, and finding the places waits for the device.
_KNOWN = WeakIdKeyDictionary()


@dataclass(frozen=True)
class Packing:
    """The `places` of the tokens to keep, in a flattened batch of `shape`. Without any, the batch stays as it is."""

    places: Tensor | None = None
    shape: tuple[int, ...] = ()

    def pack(self, padded: Tensor) -> Tensor:
        """Turn (batch, positions, channels) into (tokens, channels)."""
        return padded if self.places is None else padded.flatten(0, 1).index_select(0, self.places)

    def unpack(self, packed: Tensor) -> Tensor:
        """Undo `pack`, with zeros as padding."""
        if self.places is None:
            return packed
        padded = packed.new_zeros(self.shape[0] * self.shape[1], packed.shape[1])
        return padded.index_copy_(0, self.places, packed).unflatten(0, self.shape)


def packing_of(real: Tensor, width: int) -> Packing:
    """Return the packing that drops what follows each sample's last token in the mask `real`, if that pays."""
    # These need shapes that do not depend on the data.
    is_traced = torch.compiler.is_compiling() or torch._C._is_tracing() or torch._C._are_functorch_transforms_active()
    if width < _MIN_WIDTH or is_traced or real.is_meta or real.is_inference() or torch.is_inference_mode_enabled():
        return Packing()
    version, packing = _KNOWN.get(real, (None, Packing()))
    if version != real._version:
        # Later tokens attend to padding in the middle of a sample, so that stays.
        places = (real[..., 0] != 0).flip(1).cumsum(1).flip(1).flatten().nonzero()[:, 0]
        pays = len(places) <= (1 - _MIN_PADDING) * real.numel()
        packing = Packing(places, tuple(real.shape[:2])) if pays else Packing()
        _KNOWN[real] = real._version, packing
    return packing
