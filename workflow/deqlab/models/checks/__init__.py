"""Checks that a cell keeps the promises of its interface."""
