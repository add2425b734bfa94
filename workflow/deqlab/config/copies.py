"""Forwards to the module that now holds these names."""

from deqlab.planning.config_files import copy_for_snakemake, original_of

__all__ = ["copy_for_snakemake", "original_of"]
