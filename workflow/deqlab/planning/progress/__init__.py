"""Seeing into a run: what its controller records, and what people are told of it. It imports no torch."""
