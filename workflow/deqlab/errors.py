"""The error that users see without a traceback."""


class InputError(ValueError):
    """A setting or a file is wrong. The message names it and says what to do."""
