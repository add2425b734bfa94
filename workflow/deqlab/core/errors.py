"""The errors that users see without a traceback."""


class InputError(ValueError):
    """A setting or a file is wrong. The message names it and says what to do."""


class Interrupted(Exception):
    """Training was told to stop, and has saved its state."""
