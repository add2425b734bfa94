"""The settings that the experiments, the jobs and the layers below them share. Imports no torch."""
