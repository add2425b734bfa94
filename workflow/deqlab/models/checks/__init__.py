"""Checks that a cell or a plain model keeps the promises of its interface. A broken promise raises ValueError."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor


@contextmanager
def checking(promise: str, given: str, remedy: str) -> Iterator[None]:
    """Add to an exception from the model's code which check ran, on what input, and what to do."""
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
        raise ValueError(
            f"{cause.rstrip('.')}. This was raised in the check that {promise}, on {given}. {remedy}"
        ) from error


def describe_inputs(inputs: Tensor) -> str:
    return f"the task's {inputs.dtype} inputs of shape {tuple(inputs.shape)}"
