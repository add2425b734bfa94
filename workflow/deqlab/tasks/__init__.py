"""A task makes its data at any shift level, and scores predictions."""
