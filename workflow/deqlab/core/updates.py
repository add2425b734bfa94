"""How the training loop tells whoever runs it how far it is."""

from collections.abc import Callable
from contextvars import ContextVar

# Called after each update with its number, the total, and the latest mean loss if there is one.
Listener = Callable[[int, int, float | None], None]
ON_UPDATE: ContextVar[Listener | None] = ContextVar("on_update", default=None)
