# Snakemake applies this to every run, local or on a cluster.
keep-going: true # a crashed job does not stop the others
rerun-incomplete: true # interrupted training resumes from its checkpoint
show-failed-logs: true
scheduler: greedy
