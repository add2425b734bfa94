"""The run's typed settings, and the jobs and digests that follow from them. Imports no torch."""
