# Snakemake applies this to every run, local or on a cluster.
keep-going: true # a crashed job does not stop the others
rerun-incomplete: true # interrupted training resumes from its checkpoint
nolock: true # deqlab locks the run's folder itself, in a way that a killed run need not undo
show-failed-logs: true
scheduler: greedy
