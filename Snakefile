# deqlab: data → train → evaluate → tables → figures → report. docs/reference/architecture.md explains the design.

import re
import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")
PROJECT = Path(str(workflow.current_basedir))
sys.path.insert(0, str(PROJECT / "workflow"))

from deqlab.config.base import NAME_PATTERN
from deqlab.core.project import SCRATCH
from deqlab.bridge.clock import CLOCK
from deqlab.bridge.pipeline import Pipeline
from deqlab.experiments import summaries
from deqlab.experiments.bounds import jobs as bounds
from deqlab.experiments.shift import jobs as shift

# Reads config.yaml and the overlays, and checks them.
pipeline = Pipeline(workflow)
shell.prefix(pipeline.shell_prefix)
RUN = pipeline.config.folder
DOWNLOADS = Path(pipeline.config.data_dir).expanduser()
THREADS = pipeline.config.compute.threads
ENVIRONMENT = str(PROJECT / "envs" / "deqlab.yaml")


report: "workflow/report/workflow.rst"


wildcard_constraints:
    experiment=NAME_PATTERN,
    variant=NAME_PATTERN,
    shift=NAME_PATTERN,
    dataset=NAME_PATTERN,
    architecture=NAME_PATTERN,
    seed=r"\d+",


rule all:
    input:
        RUN / "report.html",
        pipeline.damaged_jobs,


include: "workflow/rules/common.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/evaluate.smk"
include: "workflow/rules/bounds.smk"


for path in pipeline.user_rules:

    include: path


include: "workflow/rules/report.smk"


# From here on, a job's stamp decides whether it is up to date.
FETCHED = pipeline.settle(rules.report)
if FETCHED:

    include: "workflow/rules/reuse.smk"
