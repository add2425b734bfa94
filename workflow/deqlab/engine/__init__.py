"""What Snakemake lacks: digests, stamps, locks, reuse, the preflight and publication."""
