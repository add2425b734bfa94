"""Write the report."""

from deqlab.config.job import Job
from deqlab.io.files import read_json, write_text
from deqlab.reporting.page import render_page
from deqlab.reporting.results import Results
from deqlab.stages.runner import run_stage


def write_report(job: Job) -> None:
    figures = {name: source.outputs for name, source in job.upstream.items() if source.rule == "figure"}
    jobs = [*job.upstream["tables"].upstream.values(), *job.upstream.values()]
    stamps = [read_json(source.stamp) for source in jobs]
    results = Results(job.input("tables", "claims").parent)
    write_text(job.outputs["page"], render_page(results, figures, stamps, {**job.settings, **job.provenance}))


if __name__ == "__main__":
    run_stage("report", write_report)
