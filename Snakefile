# deqlab: data → train → evaluate → tables → figures → report. docs/architecture.md explains the design.

import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")
sys.path.insert(0, str(Path(workflow.basedir) / "workflow"))

from deqlab.config.base import NAME_PATTERN
from deqlab.engine.pipeline import Pipeline

# Reads config.yaml and the overlays, checks them, and plans every job.
pipeline = Pipeline(workflow)
shell.prefix(pipeline.shell_prefix)
ENVIRONMENT = str(Path(workflow.basedir) / "envs" / "deqlab.yaml")


report: "workflow/report/workflow.rst"


wildcard_constraints:
    experiment=NAME_PATTERN,
    variant=NAME_PATTERN,
    dataset=NAME_PATTERN,
    architecture=NAME_PATTERN,
    seed=r"\d+",


rule all:
    input:
        str(pipeline.report),


include: "workflow/rules/data.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/evaluate.smk"
include: "workflow/rules/bounds.smk"
include: "workflow/rules/report.smk"


onstart:
    pipeline.on_start()


onsuccess:
    pipeline.on_success()
