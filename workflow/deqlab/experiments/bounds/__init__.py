"""The generalization bound of contractive implicit networks, measured gaps, and PAC-Bayes certificates."""
