"""Moved to `deqlab.io.tensors`."""

from deqlab.io.tensors import put_together as put_together
from deqlab.io.tensors import take_apart as take_apart
