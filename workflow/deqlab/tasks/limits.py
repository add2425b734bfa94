"""Upper limits on the tasks' sizes, so that a slip of the finger is refused before it fills the memory."""

from typing import Annotated

from pydantic import Field

MAX_EXAMPLES = 10_000_000
MAX_SIDE = 2_048
# The numbers in one set of examples: 40 GB as float32.
MAX_VALUES = 10**10

ExampleCount = Annotated[int, Field(gt=0, le=MAX_EXAMPLES)]


def check_volume(keys: str, examples: int, values_each: int) -> None:
    """Refuse sizes that are each allowed, but too large together. `keys` names the options that set them."""
    if examples * values_each > MAX_VALUES:
        raise ValueError(
            f"{examples:,} examples of {values_each:,} values each exceed the limit of {MAX_VALUES:,} values. "
            f"Lower {keys}."
        )
