"""The self-contained HTML report, and the files that it offers."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from deqlab.analysis.intervals import SEEDS_TO_ESTABLISH
from deqlab.core.project import REPORT_FILES
from deqlab.reporting import answers, captions, exports, record, terms
from deqlab.reporting.notebooks import Header
from deqlab.reporting.results import Results
from deqlab.reporting.section import Block, Section

_MAX_TITLES = 3


def render_page(
    results: Results,
    sections: Sequence[Section],
    figures: Mapping[str, tuple[Header, Path]],
    stamps: Sequence[Mapping[str, Any]],
    run: Mapping[str, Any],
) -> tuple[str, dict[str, bytes]]:
    """Return the page, and the files of `exports/` by name. `figures` have a header and an SVG.

    `run` has the run's `name`, `digest`, `config`, `methods`, `missing` jobs and `departures`.
    """
    sections = [section for section in sections if section.is_present()]
    papers = [section for section in sections if section.titles()]
    blocks = [block for section in sections for block in section.blocks()]
    appendix = [block for section in sections for block in section.appendix()]
    drawn = [_figure(name, *figures[name]) for name in sorted(figures, key=lambda name: (figures[name][0].order, name))]
    for figure in drawn:
        figure["block"] = _place(figure, [*blocks, *appendix])
    filled = {figure["block"] for figure in drawn}
    blocks += [Block(name="more", title="Further figures")] if "more" in filled else []
    titles = {name: title for section in papers for name, title in section.titles().items()}
    offered = exports.Exports()
    template = _environment().get_template("report.html")
    page = template.render(
        run=run,
        title=_title(results, run["name"], tests_papers=bool(papers)),
        results=results,
        papers=papers,
        questions=[question for section in sections for question in section.questions()],
        blocks=blocks,
        appendix=[block for block in appendix if block.verdicts or block.sheets or block.name in filled],
        figures={figure["name"]: figure for figure in drawn},
        references=[reference for section in sections for reference in section.references()],
        departures=list(record.departures(titles, run["departures"])),
        unfinished=[own for own in results.experiments() if len(own.seeds) < own.planned_seeds],
        failures=record.failures(results),
        origins=record.origins(results),
        provenance=record.provenance(stamps),
        offer=offered.offer,
    )
    return page, offered.files


def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(REPORT_FILES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"set": set, "seeds_to_establish": SEEDS_TO_ESTABLISH}
    environment.filters |= {
        "counted": captions.counted,
        "by_word": answers.by_word,
        "sizes": answers.sizes,
        "sentence": _sentence,
        "explained": _explained,
        "unbroken": lambda text: Markup(re.sub(r"(\[\S+,) ", "\\1\N{NO-BREAK SPACE}", str(escape(text)))),
        "data_uri": exports.data_uri,
        "packed_uri": exports.packed_uri,
        "markdown": exports.markdown,
    }
    return environment


def _sentence(answer: Markup) -> Markup:
    return Markup(re.sub(r"^(<[^>]*>)?(\w)", lambda start: (start[1] or "") + start[2].upper(), str(answer)) + ".")


def _explained(html: str, given: set[str]) -> Markup:
    sentences = " ".join(terms.explanations(Markup(html).striptags(), given))
    return Markup(re.sub(r"\*(.+?)\*", r"<dfn>\1</dfn>", str(escape(sentences))))


def _title(results: Results, name: str, tests_papers: bool) -> str:
    if tests_papers and not results.hypotheses_lead():
        return "Which claims about deep equilibrium models hold?"
    titles = [experiment.title for experiment in results.experiments()]
    return captions.listing(titles) if 0 < len(titles) <= _MAX_TITLES else f"The study “{name}”"


def _figure(name: str, header: Header, svg: Path) -> dict[str, Any]:
    content = svg.read_bytes()
    points = re.search(rb'<svg[^>]* width="([\d.]+)pt" height="([\d.]+)pt"', content)
    assert points
    return header.model_dump() | {
        "name": name,
        "experiment": name.partition("/")[2],
        "svg": content,
        "pdf": exports.data_uri(svg.with_suffix(".pdf").read_bytes(), ".pdf"),
        "pixels": [round(float(length) * 4 / 3) for length in points.groups()],
        "caption": svg.with_suffix(".txt").read_text(encoding="utf-8"),
    }


def _place(figure: Mapping[str, Any], blocks: Sequence[Block]) -> str:
    """Return the name of the block that shows a figure."""
    own = (block for block in blocks if figure["section"] in block.places and figure["experiment"] == block.experiment)
    return next((block.name for block in own), "answer" if figure["section"] == "answer" else "more")
