"""The self-contained HTML report."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from deqlab.core.project import REPORT_FILES
from deqlab.reporting.captions import number
from deqlab.reporting.notebooks import Header
from deqlab.reporting.results import Results
from deqlab.reporting.verdicts import Section


def render_page(
    results: Results,
    sections: Mapping[str, Section],
    figures: Mapping[str, tuple[Header, Path]],
    stamps: Sequence[Mapping[str, Any]],
    run: Mapping[str, Any],
) -> str:
    """`sections` go by their templates' names, and `figures` have a header and a PNG. `stamps` are the jobs'."""
    environment = Environment(
        loader=FileSystemLoader(REPORT_FILES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "rows": lambda table: list(table.itertuples())}
    runs = results.table("runs")
    sections = {kind: section for kind, section in sections.items() if section.is_present()}
    return environment.get_template("report.html").render(
        run=run,
        results=results,
        sections=sections,
        hypotheses=[summary for section in sections.values() for summary in section.hypotheses()],
        groups=[(section, group) for section in sections.values() for group in section.groups() if group.places],
        figures={
            name: header.model_dump()
            | {"uri": _data_uri(png, "image/png"), "caption": png.with_suffix(".txt").read_text(encoding="utf-8")}
            for name, (header, png) in sorted(figures.items(), key=lambda item: (item[1][0].order, item[0]))
        },
        departures=_by_experiment(sections, run["departures"]),
        failed_runs=runs[runs.status != "ok"],
        reused=_reused(results),
        downloads={
            path.name: _data_uri(path, "application/vnd.apache.parquet")
            for path in sorted(results.folder.glob("[!.]*.parquet"))
            if len(results.table(path.stem))
        },
        provenance=_provenance(stamps),
    )


def _data_uri(path: Path, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(path.read_bytes()).decode()}"


def _by_experiment(
    sections: Mapping[str, Section], departures: Sequence[Sequence[str]]
) -> dict[str, list[Sequence[str]]]:
    titles = {name: title for section in sections.values() for name, title in section.titles().items()}
    titles |= {"mnist": "the MNIST data"}
    groups: dict[str, list[Sequence[str]]] = {}
    for departure in departures:
        groups.setdefault(titles[departure[0].partition(".")[0]], []).append(departure)
    return groups


def _reused(results: Results) -> list[dict[str, Any]]:
    """Return the jobs of each source and commit, grouped by all but the last part of their names."""
    rows = results.table("sources").dropna(subset="source").fillna({"commit": "not recorded"})
    shown = []
    for (source, commit), own in rows.groupby(["source", "commit"]):
        places: dict[str, list[str]] = {}
        for job in own.job:
            place, _, last = job.rpartition("/")
            places.setdefault(place, []).append(last)
        jobs = {place: sorted(names, key=lambda name: (len(name), name)) for place, names in places.items()}
        shown.append({"source": source, "commit": commit, "count": len(own), "jobs": jobs})
    return shown


def _provenance(stamps: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    def distinct(values: list[str | None]) -> str:
        return "; ".join(sorted({value for value in values if value})) or "not recorded"

    seconds = pd.Series([stamp["seconds"] for stamp in stamps], [stamp["job"].partition("/")[0] for stamp in stamps])
    drawn = [stamp for stamp in stamps if stamp["job"].startswith("figure/")]
    return {
        "facts": {
            "Commit of the tables": distinct([stamp["commit"] for stamp in stamps if stamp not in drawn]),
            "Commit of the figures": distinct([stamp["commit"] for stamp in drawn]),
            "Device": distinct([stamp["device"] for stamp in stamps]),
            "Versions": distinct([", ".join(map(" ".join, stamp["versions"].items())) for stamp in stamps]),
            "Finished": max(stamp["finished"] for stamp in stamps),
        },
        "stages": seconds.groupby(level=0, sort=False).agg(["size", "sum", "max"]),
    }
