"""The first paper's claims, and the controls that it lacks. Each comparison of two models is a hypothesis."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from deqlab.analysis.claims import Claim
from deqlab.experiments.shift.hypotheses import GRAM_CLAIMS, Hypothesis

_MNIST, _ALL_TASKS = ("blurry_mnist",), ("blurry_mnist", "copy", "rewrite")
_CHANGE = "last-step − first-step mean log(1 + deviation)"

# fmt: off
CLAIMS = {claim.name: claim for claim in (
    Claim("equal_in_distribution", "In distribution, a DEQ is as accurate as a fixed-depth network.",
          "DEQ − fixed accuracy over the training levels, in points", "accuracy", _ALL_TASKS, 0.005,
          above=-0.01, below=0.01, percent=True),
    Claim("deq_better_ood", "Under distribution shift, a DEQ is more accurate than a fixed-depth network.",
          "DEQ − fixed accuracy over the shifted levels, in points", "accuracy", _ALL_TASKS, 0.01,
          above=0, percent=True),
    Claim("stochastic_worse", "Training at random depths does worse under shift than training at a fixed depth.",
          "stochastic − fixed accuracy over the shifted levels, in points", "accuracy", _MNIST, 0.01,
          below=0, percent=True),
    Claim("beats_depth_one", "Under shift, repeating the cell is more accurate than applying it once.",
          "variant − depth-1 accuracy over the shifted levels, in points", "accuracy", (), 0.01,
          above=0, percent=True),
    Claim("deq_better_at_equal_budget", "Under shift, a DEQ is more accurate even if both may iterate as long.",
          "DEQ − fixed accuracy over the shifted levels, by plain iteration at the largest budget, in points",
          "budgets", (), 0.01, above=0, percent=True),
    Claim("iterations_grow", "A DEQ takes more iterations on harder inputs.",
          "slope of mean iterations against level", "iterations", _ALL_TASKS, 0.1, above=0),
    Claim("iterations_extend", "The trend in iterations extends predictably beyond the training levels.",
          "error at the shifted levels of a line fitted to the training levels ÷ that of predicting no change",
          "iterations", _ALL_TASKS, 0.1, below=0.5),
    Claim("deviation_falls_in_distribution", "In distribution, Gram deviations fall with depth in both models.",
          f"{_CHANGE}, at the training levels", "gram", _MNIST, 0.01, below=0),
    Claim("deq_deviation_falls", "Under shift, a DEQ's Gram deviations fall as it converges.",
          _CHANGE, "gram", _MNIST, 0.01, below=0),
    Claim("fixed_deviation_rises", "Under shift, a fixed-depth network's Gram deviations rise with depth.",
          _CHANGE, "gram", _MNIST, 0.01, above=0),
    Claim("few_spurious_equilibria", "Few shifted inputs converge to a spurious equilibrium.",
          "share of converged samples beyond the in-distribution 99th percentile, in %", "equilibria", _MNIST, 0.01,
          below=0.05, percent=True),
    Claim("gram_contrast", "Under shift, a fixed-depth network ends further from its training range than a DEQ.",
          "fixed − DEQ mean log(1 + deviation) at the last step", "gram", _MNIST, 0.01, above=0),
)}
# fmt: on
READING_WORDS = {
    "pooled": "one range for all steps",
    "per_step": "a range for each step",
    "unequal": "one range for the DEQ, and one for each layer of the other",
}
DEFINITION_WORDS = {"row_sums": "row sums", "triangle": "the triangle"}


def gram_claim(name: str, reading: str, other_definition: str | None = None) -> Claim:
    """Return a Gram claim under a reading. Its plain name stands for the pooled one, in the run's main definition."""
    claim = _POOLED[name]
    suffixes = [reading if reading != "pooled" else None, other_definition]
    conditions = [READING_WORDS[reading], DEFINITION_WORDS.get(other_definition or "")]
    return replace(
        claim,
        name="_".join(filter(None, [name, *suffixes])),
        statement=f"{claim.statement[:-1]} ({'; '.join(filter(None, conditions))}).",
        made_for=() if reading == "unequal" else claim.made_for,
    )


def gram_claims(other_definition: str | None = None) -> list[Claim]:
    both = [gram_claim(name, reading, other_definition) for name in GRAM_CLAIMS for reading in ("pooled", "per_step")]
    return [*both, gram_claim("gram_contrast", "unequal", other_definition)]


_POOLED = {name: CLAIMS[name] for name in GRAM_CLAIMS}
CLAIMS |= {claim.name: claim for other in (None, *DEFINITION_WORDS) for claim in gram_claims(other)}


def twins(plan: Mapping[str, Any], policy: str, default: str) -> list[str]:
    """Return the variants of one policy that share their cell and training with `fixed`."""
    return [variant for variant, own in plan["twins"].items() if own == policy] or [default]


def comparisons(plan: Mapping[str, Any]) -> Iterator[tuple[Claim, Hypothesis]]:
    deqs = twins(plan, "equilibrium", "deq")
    for deq in deqs:
        yield _comparison("equal_in_distribution", deq, "fixed", levels="training")
        yield _comparison("deq_better_ood", deq, "fixed")
        if plan["equal_budget"]:
            yield _comparison("deq_better_at_equal_budget", deq, "fixed", budget=plan["equal_budget"], probe="picard")
    for stochastic in twins(plan, "stochastic", "stochastic"):
        yield _comparison("stochastic_worse", stochastic, "fixed")
    for variant in (*deqs, "fixed") if plan["depth_one"] else ():
        if variant in plan["twins"] and variant != plan["depth_one"]:
            yield _comparison("beats_depth_one", variant, plan["depth_one"])


def _comparison(name: str, variant: str, baseline: str, **more: Any) -> tuple[Claim, Hypothesis]:
    claim = CLAIMS[name]
    more |= {side: bound for side in ("above", "below") if math.isfinite(bound := getattr(claim, side))}
    return claim, Hypothesis(variant=variant, baseline=baseline, metric="accuracy", **more)
