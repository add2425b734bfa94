"""The self-contained HTML report."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from deqlab.core.project import REPORT_FILES
from deqlab.reporting import captions, downloads, record
from deqlab.reporting.notebooks import Header
from deqlab.reporting.results import Results
from deqlab.reporting.section import Section

_MAX_TITLES = 3


def render_page(
    results: Results,
    sections: Mapping[str, Section],
    figures: Mapping[str, tuple[Header, Path]],
    stamps: Sequence[Mapping[str, Any]],
    run: Mapping[str, Any],
) -> str:
    """`sections` go by their templates' names, and `figures` have a header and an SVG. `stamps` are the jobs'.

    `run` has the run's `name`, `digest`, `config`, `command`, `missing` jobs and `departures`.
    """
    sections = {kind: section for kind, section in sections.items() if section.is_present()}
    questions = {kind: section.questions() for kind, section in sections.items()}
    summaries = {kind: section.summaries() for kind, section in sections.items()}
    papers = [section for section in sections.values() if section.titles()]
    places = {"answer", *(place for section in sections.values() for place in section.places)}
    runs = results.table("runs")
    template = _environment().get_template("report.html")
    return template.render(
        run=run,
        title=_title(results, run["name"], tests_papers=bool(papers)),
        results=results,
        sections=sections,
        papers=papers,
        questions=questions,
        summaries=summaries,
        findings=[finding for own in summaries.values() for summary in own.values() for finding in summary.findings],
        figures={
            name: _figure(header, svg) | {"section": header.section if header.section in places else "more"}
            for name, (header, svg) in sorted(figures.items(), key=lambda item: (item[1][0].order, item[0]))
        },
        departures=_by_experiment(papers, run["departures"]),
        unfinished=[own for own in results.experiments() if len(own.seeds) < own.planned_seeds],
        failed_runs=runs[runs.status != "ok"],
        origins=record.origins(results),
        raw_tables=downloads.raw_tables(results),
        provenance=record.provenance(stamps),
    )


def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(REPORT_FILES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": captions.number,
        "counted": captions.counted,
        "listing": captions.listing,
        "unbroken": lambda text: re.sub(r"(\[\S+,) ", "\\1\N{NO-BREAK SPACE}", text),
        "rows": lambda table: list(table.itertuples()),
        "data_uri": downloads.data_uri,
        "csv_uri": downloads.csv_uri,
        "portable_command": record.portable_command,
    }
    return environment


def _title(results: Results, name: str, tests_papers: bool) -> str:
    if tests_papers and not results.hypotheses_lead():
        return "Which claims about deep equilibrium models hold?"
    titles = [experiment.title for experiment in results.experiments()]
    return captions.listing(titles) if 0 < len(titles) <= _MAX_TITLES else f"The study “{name}”"


def _figure(header: Header, svg: Path) -> dict[str, Any]:
    points = re.search(r'<svg[^>]* width="([\d.]+)pt" height="([\d.]+)pt"', svg.read_text(encoding="utf-8"))
    assert points
    return header.model_dump() | {
        "svg": downloads.file_uri(svg),
        "pdf": downloads.file_uri(svg.with_suffix(".pdf")),
        "pixels": [round(float(length) * 4 / 3) for length in points.groups()],
        "caption": svg.with_suffix(".txt").read_text(encoding="utf-8"),
    }


def _by_experiment(papers: Sequence[Section], departures: Sequence[Sequence[str]]) -> dict[str, list[Sequence[str]]]:
    """Keep the departures of the experiments that test a paper."""
    titles = {name: title for section in papers for name, title in section.titles().items()}
    if titles.keys() & {"blurry_mnist", "bounds"}:
        titles["mnist"] = "the MNIST data"
    groups: dict[str, list[Sequence[str]]] = {}
    for departure in departures:
        if title := titles.get(departure[0].partition(".")[0]):
            groups.setdefault(title, []).append(departure)
    return groups
