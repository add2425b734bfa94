"""Atomic writes, tensor and Parquet files, and downloads."""
