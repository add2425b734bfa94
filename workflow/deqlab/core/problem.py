"""All that a cell knows about a task. Model files store it, so they load without the data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

PADDING = 0


@dataclass(frozen=True)
class Problem:
    """The shape of one input and of one output.

    - `classification`: a float tensor of `input_shape` becomes `n_outputs` logits.
    - `sequence`: integer tokens, padded on the right with `PADDING`, become `n_outputs` logits
      at each position. `input_shape` is empty.
    - `tomography`: a sinogram of `input_shape` (angles, beams) becomes `n_outputs` pixels.
    """

    kind: Literal["classification", "sequence", "tomography"]
    input_shape: tuple[int, ...]
    n_outputs: int

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> "Problem":
        return Problem(stored["kind"], tuple(stored["input_shape"]), stored["n_outputs"])
