"""The extra inputs by which the planner tells Snakemake which jobs to run."""

from snakemake.io import ancient

from deqlab.core.project import SCRATCH

# Rewritten at every start, and so newer than any output. That reruns a job even after .snakemake/ is lost.
CLOCK = SCRATCH / "clock"
OUTDATED = str(CLOCK)
# Snakemake ignores the time of an `ancient` input, so the job runs only if it is forced or its rule changed.
UP_TO_DATE = ancient(str(CLOCK))
# Snakemake leaves a file alone when the rule that makes it has an input that nothing can make.
KEPT = str(SCRATCH / "this job is kept as it is, with the files that it has")
