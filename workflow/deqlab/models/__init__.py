"""Cells, and the depth policies that wrap any cell."""
