"""These have moved to `deqlab.models.storage`."""

from deqlab.models.storage import load_foreign_weights

__all__ = ["load_foreign_weights"]
