"""deqlab decides here what is up to date: digests, stamps, reuse and publication. Nothing here imports Snakemake."""
