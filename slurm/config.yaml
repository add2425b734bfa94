# The profile for `snakemake --cores all --profile slurm`.
# Set the account, partitions and GPU model under `cluster:` in ../config.yaml, not here.
executor: slurm
jobs: 100
# Small steps run on the login node. This many figures are drawn there at a time.
resources:
  kernels: 2
# Each retry resumes from the checkpoint, so training can span this many more submissions than one.
retries: 5
latency-wait: 60
# The shortest pause between two polls of the queue. It grows to a minute while nothing changes.
slurm-init-seconds-before-status-checks: 5
