"""Running on Slurm: packing jobs into submissions, checking the site, and watching the queue."""
