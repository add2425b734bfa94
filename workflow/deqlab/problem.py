"""The shapes of a task's inputs and outputs. Model files store them, and so load without the data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

# The token that fills a short sequence.
PADDING = 0
# The token between a sequence's source and its target.
SEPARATOR = 1

Kind = Literal["classification", "regression", "sequence", "tagging", "segmentation", "tomography"]


@dataclass(frozen=True)
class Problem:
    """The shape of one input and of one output.

    - `classification`: a float tensor of `input_shape` becomes `n_outputs` logits.
    - `regression`: a float tensor of `input_shape` becomes `n_outputs` numbers.
    - `sequence`: integer tokens, padded on the right with `PADDING`, become `n_outputs` logits
      at each position. `input_shape` is empty. Each position predicts the next, and must not see it.
    - `tagging`: such tokens become `n_outputs` logits at each position, and every position may see
      all others. `input_shape` is (tokens,): how many different ones there are, `PADDING` included.
    - `segmentation`: a float tensor of `input_shape` (channels, *positions) becomes (*positions, `n_outputs`) logits.
      The positions have one axis or more: an image's are (height, width).
    - `tomography`: a sinogram of `input_shape` (angles, beams) becomes `n_outputs` pixels.

    Attributes:
        kind: One of the kinds above.
        input_shape: The shape of one input, without the batch axis.
        n_outputs: The number of classes, numbers or pixels in one output, or at one position.
    """

    kind: Kind
    input_shape: tuple[int, ...]
    n_outputs: int

    @property
    def per_position(self) -> bool:
        """Say whether inputs are tokens of any length, with an output at each position."""
        return self.kind in ("sequence", "tagging")

    @property
    def n_tokens(self) -> int:
        """Return how many different tokens a per-position problem has, `PADDING` included."""
        if self.kind == "sequence":
            return self.n_outputs
        if len(self.input_shape) != 1:
            raise ValueError(f"the input_shape of a tagging problem is (number of tokens,), not {self.input_shape}")
        return self.input_shape[0]

    def output_shape(self, inputs: Sequence[int]) -> tuple[int, ...]:
        """Return the shape of a model's outputs, for a batch of inputs of this shape."""
        if self.kind == "segmentation":
            return inputs[0], *inputs[2:], self.n_outputs
        return *(inputs if self.per_position else inputs[:1]), self.n_outputs

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> "Problem":
        return Problem(stored["kind"], tuple(stored["input_shape"]), stored["n_outputs"])
