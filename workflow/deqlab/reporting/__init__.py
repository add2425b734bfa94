"""Figures and the HTML report. Everything here reads tables and nothing else of a run."""
