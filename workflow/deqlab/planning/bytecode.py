"""Forwards to the module that now holds these names."""

from deqlab.planning.code import check_bytecode_by_content

__all__ = ["check_bytecode_by_content"]
