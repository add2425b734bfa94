"""These have moved to `deqlab.models.passes`."""

from deqlab.models.passes import depth_of_a_segment, in_segments

__all__ = ["depth_of_a_segment", "in_segments"]
