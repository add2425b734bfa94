"""Every use of Snakemake and its plugins beyond the language of the Snakefile, the cluster included."""
