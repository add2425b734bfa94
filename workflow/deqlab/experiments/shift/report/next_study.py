"""After a pilot: the size of the study that would establish what it has seen, and that study's config."""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd
from markupsafe import Markup, escape

from deqlab.analysis.intervals import SEEDS_TO_ESTABLISH
from deqlab.analysis.power import EXAMPLE_FACTORS, POWER, SEED_COUNTS
from deqlab.reporting.captions import counted, listing, span
from deqlab.reporting.findings import Finding
from deqlab.reporting.results import Results

# Fresh seeds start at the next multiple of this.
_ROUND_SEED = 100


def advice(results: Results, experiment: Any, findings: Sequence[Finding]) -> list[str]:
    """Return a paragraph on a pilot's primary claims or, in a run without any, on its hypotheses.

    Args:
        results, experiment: The run's tables, and a row of `experiments`.
        findings: The experiment's.
    """
    stated = set(results.table("hypotheses", experiment=experiment.experiment).claim)
    has_primary = results.table("claims").primary.any()
    chosen = [each for each in findings if (each.result.primary if has_primary else each.result.claim in stated)]
    sized = [each for each in chosen if each.result.family_size]
    if not sized or len(experiment.seeds) >= SEEDS_TO_ESTABLISH:
        return []
    within_reach = [each for each in sized if each.result.seeds_to_establish]
    beyond = [each for each in sized if not each.result.seeds_to_establish]
    sentences = [_study(results, experiment, within_reach)] if within_reach else []
    if beyond:
        limit = f"{SEED_COUNTS[-1]} seeds and {EXAMPLE_FACTORS[-1]} times the test examples"
        template = "This pilot gives no plan for {}: beside the spread that it leaves possible, even {} are too few."
        sentences.append(Markup(template).format(_quoted(beyond), limit))
    return [Markup("<strong>Planning the study.</strong> ") + Markup(" ").join(sentences)]


def _study(results: Results, experiment: Any, findings: Sequence[Finding]) -> Markup:
    claims = [finding.result for finding in findings]
    n_seeds = max(int(claim.seeds_to_establish or 0) for claim in claims)
    factor = max(int(claim.examples_factor or 1) for claim in claims)
    first = (max(experiment.seeds) // _ROUND_SEED + 1) * _ROUND_SEED
    settings: dict[str, Any] = {"seeds": list(range(first, first + n_seeds))}
    if not claims[0].primary:
        settings["primary"] = [claim.claim for claim in claims]
    rows = results.table("metrics", experiment=experiment.experiment, probe="native", metric=experiment.headline)
    examples = f"{factor} times the test examples" if factor > 1 else "the present test examples"
    if rows.n.notna().any():
        examples += f" ({span(factor * rows.n.dropna(), '{:,.0f}'.format)} at each level)"
    further = ""
    if factor > 1 and pd.notna(experiment.test_size):
        settings["task"] = {"test_size": factor * int(experiment.test_size)}
    elif factor > 1:
        further = f"give the task {factor} times its test examples, and "
    overlay = json.dumps({"experiments": {experiment.experiment: settings}}, ensure_ascii=False)
    return Markup(
        "With {} fresh seeds and {}, the chance to establish the effect seen is about {:.0%} or more for {}, "
        "after correcting for {}. To run that, {}add this overlay: <code>{}</code>. A pilot often overstates an effect."
    ).format(
        n_seeds,
        examples,
        POWER,
        "each of " * (len(findings) > 1) + _quoted(findings),
        counted(int(claims[0].family_size or 1), "primary claim"),
        further,
        # The page would give a list's plain spaces a no-break one.
        escape(overlay).replace(" ", Markup("&#32;")),
    )


def _quoted(findings: Sequence[Finding]) -> str:
    return listing(f"“{each.text.rstrip('.')}”" + _against(each) for each in findings)


def _against(finding: Finding) -> str:
    result = finding.result
    return "" if result.holds_above < result.effect < result.holds_below else " (as a no)"
