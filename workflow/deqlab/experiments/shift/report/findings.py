"""The findings on a built-in claim, in the page's words."""

from functools import partial
from typing import Any

from deqlab.analysis.claims import ClaimResult
from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift.claims import built_in
from deqlab.experiments.shift.report.caveats import with_limits
from deqlab.reporting.captions import label_of
from deqlab.reporting.findings import Finding, claim_results
from deqlab.reporting.results import Results
from deqlab.reporting.superseding import closest, superseded


def findings_on(results: Results, claim: str, **equal: Any) -> list[Finding]:
    """Return those on the `claim` of that name, from the rows of `claims` whose columns have the given values."""
    rows = claim_results(results, claim=claim, **equal)
    return [with_limits(results, _finding(results, built_in()[claim], result)) for result in rows]


def _finding(results: Results, claim: BuiltIn[Any], result: ClaimResult) -> Finding:
    experiment = results.experiment(result.experiment)
    label = partial(label_of, experiment)
    variant, baseline = label(result.variant or ""), label(result.baseline or "")
    return Finding(
        result=result,
        text=claim.short.format(variant=variant, baseline=baseline) or f"{claim.statement} ({variant})",
        place=experiment.title,
        measure=claim.effect,
        unit=claim.unit.format(level=experiment.level_name) or ("points" if claim.percent else ""),
        percent=claim.percent,
        reason=result.reason(label),
        figure=_figure(results, claim, result, experiment),
        is_beyond_the_paper=bool(claim.made_for) and not result.in_paper,
    )


def _figure(results: Results, claim: BuiltIn[Any], result: ClaimResult, experiment: Any) -> str:
    if claim.figure == "iterations":
        drawn = closest(results, experiment.repeats, results.table("metrics", probe="native", metric="converged"))
        if result.experiment in {each.experiment for each in drawn}:
            return "liang_2"
        return "earlier_iterations" if result.experiment in superseded(results) else "iterations"
    return f"{claim.figure}/{result.experiment}" if claim.figure in ("scores", "deviations") else claim.figure
