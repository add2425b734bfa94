"""The self-contained HTML report: the sections that the experiments give it, and how the run was made."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from deqlab.analysis.intervals import SEEDS_TO_ESTABLISH
from deqlab.core.project import REPORT_FILES
from deqlab.reporting import exports, replication
from deqlab.reporting.captions import counted, listing, number
from deqlab.reporting.comparisons import hypotheses_lead
from deqlab.reporting.exports import PageTable
from deqlab.reporting.findings import Question, VerdictTable, tone
from deqlab.reporting.notebooks import Header
from deqlab.reporting.results import Results
from deqlab.reporting.terms import explanations, plain

_MAX_TITLES = 3
# A page that would be larger links to its largest downloads, which lie beside it.
_MAX_BYTES = 5_000_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Block:
    """A titled part of the page or of its appendix, whose id is its `name`.

    It shows the figures whose header names one of its `places`, and that were drawn for its `experiment` or, if it has
    none, for the whole run. `files` are offered as CSV, by name. `more` names the block of the appendix that goes on.
    `labels` are words in its figures that may need explaining.
    One that `repeats_a_paper` stands under the papers' figures, and one that `is_folded` opens on request.
    """

    name: str
    title: str
    about: str = ""
    labels: Sequence[str] = ()
    answers: Sequence[Question] = ()
    verdicts: VerdictTable | None = None
    tables: Sequence[PageTable] = ()
    notes: Sequence[str] = ()
    limits: Sequence[str] = ()
    places: Sequence[str] = ()
    experiment: str = ""
    files: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    more: str = ""
    repeats_a_paper: bool = False
    is_folded: bool = False


@dataclass(frozen=True, kw_only=True)
class Section:
    """What a kind of experiment gives the page.

    Attributes:
        paper, departures: What its paper claims, and where every run departs from it, in a sentence or two.
        titles: The title of each experiment that tests the paper's claims.
        questions: What the first screen answers, before it sums up the papers.
        blocks, appendix: Its parts of the page, and of the appendix unless they have nothing to show.
    """

    paper: str
    departures: str
    titles: Mapping[str, str]
    questions: Sequence[Question]
    blocks: Sequence[Block]
    appendix: Sequence[Block]
    references: Sequence[str]


def render_page(
    results: Results,
    kinds: Sequence[Section | None],
    figures: Mapping[str, tuple[Header, Path]],
    stamps: Sequence[Mapping[str, Any]],
    run: Mapping[str, Any],
) -> tuple[str, dict[str, bytes]]:
    """Return the page, and the files of `exports/` by name. `figures` have a header and an SVG.

    `run` has the run's `name`, `digest`, `config`, `methods`, `missing` jobs and `departures`.
    """
    sections = [section for section in kinds if section]
    papers = [section for section in sections if section.titles]
    blocks = [block for section in sections for block in section.blocks]
    appendix = [block for section in sections for block in section.appendix]
    drawn = [_figure(name, *figures[name]) for name in sorted(figures, key=lambda name: (figures[name][0].order, name))]
    hidden = {block.name for block in blocks if block.is_folded} | {block.name for block in appendix}
    for figure in drawn:
        figure["block"] = _place(figure, [*blocks, *appendix])
        figure["is_hidden"] = figure["block"] in hidden
    filled = {figure["block"] for figure in drawn}
    blocks += [Block(name="more", title="Further figures")] if "more" in filled else []
    titles = {name: title for section in papers for name, title in section.titles.items()}
    items = replication.tested_rows(results)
    questions = [question for section in sections for question in section.questions]
    render = partial(
        _environment().get_template("report.html").render,
        run=run,
        title=_title(results, run["name"], tests_papers=not items.empty),
        results=results,
        papers=papers,
        questions=[*questions, *replication.on_each_paper(items)],
        items=items.assign(scale=replication.scale_texts(items)),
        exported_items=replication.exported(items),
        blocks=blocks,
        appendix=[block for block in appendix if block.verdicts or block.tables or block.name in filled],
        figures={figure["name"]: figure for figure in drawn},
        references=[reference for section in sections for reference in section.references],
        departures=list(_departures(titles, run["departures"])),
        unfinished=[row for row in results.table("experiments").itertuples() if len(row.seeds) < row.planned_seeds],
        failures=_failures(results),
        origins=_origins(results),
        provenance=_provenance(stamps),
    )
    offered = exports.Exports()
    page = render(offered=offered)
    excess = len(page.encode()) - _MAX_BYTES
    if excess > 0:
        offered = exports.Exports(linked=offered.largest(excess))
        page = render(offered=offered)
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
        "counted": counted,
        "tone": tone,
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
    # A space keeps the words of neighbouring cells apart.
    sentences = " ".join(explanations(Markup(str(html).replace("<", " <")).striptags(), given))
    return Markup(re.sub(r"\*(.+?)\*", r"<dfn>\1</dfn>", str(escape(sentences))))


def _title(results: Results, name: str, tests_papers: bool) -> str:
    if tests_papers and not hypotheses_lead(results):
        return "Do the papers on deep equilibrium models replicate?"
    titles = [experiment.title for experiment in results.experiments()]
    return listing(titles) if 0 < len(titles) <= _MAX_TITLES else f"The study “{name}”"


def _figure(name: str, header: Header, svg: Path) -> dict[str, Any]:
    content = svg.read_bytes()
    points = re.search(rb'<svg[^>]* width="([\d.]+)pt" height="([\d.]+)pt"', content)
    assert points
    return header.model_dump() | {
        "name": name,
        "experiment": name.partition("/")[2],
        "svg": content,
        "pdf": svg.with_suffix(".pdf").read_bytes(),
        "pixels": [round(float(length) * 4 / 3) for length in points.groups()],
        "caption": svg.with_suffix(".txt").read_text(encoding="utf-8"),
    }


def _place(figure: Mapping[str, Any], blocks: Sequence[Block]) -> str:
    """Return the name of the block that shows a figure."""
    hosts = (
        block for block in blocks if figure["section"] in block.places and figure["experiment"] == block.experiment
    )
    otherwise = figure["section"] if figure["section"] in ("answer", "replication") else "more"
    return next((block.name for block in hosts), otherwise)


def _duration(seconds: float) -> str:
    for unit, length in (("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{number(seconds / length, 2)} {unit}"
    return f"{number(seconds, 2)} seconds"


def _origins(results: Results) -> list[dict[str, Any]]:
    """Return the jobs of each source and commit, grouped by all but the last part of their names.

    The run's own jobs have an empty source.
    """
    rows = results.table("sources").fillna({"source": "", "commit": "not recorded"})
    shown = []
    for (source, commit), part in rows.groupby(["source", "commit"]):
        places: dict[str, list[str]] = {}
        for job in part.job:
            place, _, last = job.rpartition("/")
            places.setdefault(place, []).append(last)
        jobs = {place: sorted(names, key=lambda name: (len(name), name)) for place, names in places.items()}
        shown.append({"source": source, "commit": commit, "count": len(part), "jobs": jobs})
    return shown


def _provenance(stamps: Sequence[Mapping[str, Any]]) -> tuple[dict[str, str], PageTable]:
    jobs = pd.DataFrame(stamps)
    jobs["stage"] = jobs.job.str.partition("/")[0]
    sums_up = jobs.stage.isin(["tables", "figure"])
    computed = jobs if sums_up.all() else jobs[~sums_up]
    days = sorted({finished[:10] for finished in computed.finished if finished}) or ["not recorded"]
    facts = {
        # A stamp has the compiler's name for the processor.
        "Processor": re.sub(r"x86_64 znver(\d)", r"AMD Zen \1", _distinct(jobs.device.dropna())),
        "Time": f"{_duration(computed.seconds.sum())}, summed over {counted(len(computed), 'job')}",
        "Date": " to ".join(dict.fromkeys([days[0], days[-1]])),
        "Commit of the results": _distinct(computed.commit.dropna()),
        "Commit of the verdicts and figures": _distinct(jobs[sums_up].commit.dropna()),
        "Versions": _distinct(", ".join(map(" ".join, versions.items())) for versions in jobs.versions),
    }
    times = jobs.groupby("stage", sort=False).seconds.agg(jobs="size", seconds="sum", longest="max").reset_index()
    cells = {"Stage": [stage.replace("_", " ") for stage in times.stage], "Jobs": list(map("{:,}".format, times.jobs))}
    cells |= {"Seconds": list(map(number, times.seconds)), "Longest job": list(map(number, times.longest))}
    return facts, PageTable.of("time", "Time by stage, without start-up", cells, times)


def _failures(results: Results) -> PageTable:
    rows = results.table("runs").query("status != 'ok'")[["experiment", "variant", "seed", "status", "reason"]]
    cells = {name.capitalize(): list(map(str, values)) for name, values in rows.fillna("").items()}
    return PageTable.of("failed", "Models that diverged or are missing", cells, rows, keys=3)


def _departures(titles: Mapping[str, str], differences: Sequence[Sequence[str]]) -> Iterator[PageTable]:
    """Yield a table for each experiment that tests a paper. `differences` are (key, value, the paper's value)."""
    for name, title in {**titles, "mnist": "the MNIST data"}.items() if titles else ():
        part = [row for row in differences if row[0].partition(".")[0] == name]
        if part:
            shown = [[": ".join(map(plain, key.split(".")[1:])), *map(plain, values)] for key, *values in part]
            data = pd.DataFrame(part, columns=["key", "this_run", "paper"])
            yield PageTable(
                f"{name}-departures", f"Settings of {title}", ["Setting", "This run", "As published"], shown, data
            )


def _distinct(values: Iterable[str]) -> str:
    return "; ".join(sorted(set(filter(None, values)))) or "not recorded"
