"""The errors that users see without a traceback."""

from collections.abc import Iterable
from typing import Self


class InputError(ValueError):
    """A setting or a file is wrong. The message names it and says what to do."""

    @classmethod
    def listing(cls, mistakes: Iterable[str]) -> Self:
        """Return one error for several mistakes."""
        distinct = list(dict.fromkeys(mistakes))
        return cls(distinct[0] if len(distinct) == 1 else "\n- ".join([f"{len(distinct)} mistakes:", *distinct]))


class DamagedFile(InputError):
    """A file that deqlab wrote has been changed or cut short."""


class GpuFault(Exception):
    """The job's GPU is busy or broken, and another node's may do."""


class Interrupted(Exception):
    """Training was told to stop, and has saved its state."""


def root_cause(error: BaseException) -> BaseException:
    """Return the error at the start of a chain of `raise ... from`."""
    return root_cause(error.__cause__) if error.__cause__ else error
