"""Forwards to the module that now holds these names."""

from deqlab.planning.config_files import config_files, load_config, run_folder

__all__ = ["config_files", "load_config", "run_folder"]
