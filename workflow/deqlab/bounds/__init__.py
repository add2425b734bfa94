"""The generalization bound for contractive implicit networks, and PAC-Bayes certificates."""
