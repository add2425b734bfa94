"""A paragraph on each experiment's method, written from the config and from what its search chose."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from deqlab.experiments.run_config import Resolved
from deqlab.experiments.shift.search import point_of, variant_at
from deqlab.experiments.shift.study import Study
from deqlab.reporting.captions import counted, labels_of, listing, span, words
from deqlab.reporting.results import Results
from deqlab.reporting.terms import plain, solver_text, training_text

_STATISTICS = (
    "Two models are compared seed by seed. An effect is the mean over seeds, with a 95% t interval. Where each "
    "example's score was kept, the interval also covers the choice of test examples. Primary claims are corrected "
    "together by Holm's method, and no other is corrected."
)


def paragraphs(run: Resolved, results: Results) -> Iterator[tuple[str, str]]:
    for row in results.experiments():
        yield row.title, " ".join(filter(None, _sentences(Study(run, row.experiment), row, results)))
    if results.experiments():
        yield "Statistics", _STATISTICS


def _sentences(study: Study, row: Any, results: Results) -> Iterator[str]:
    config, facts = study.config, study.facts
    yield row.about
    yield f"The task was {_component(facts.component, facts.path_options)}."
    trained, tested = plain(config.train_levels), plain(config.test_levels)
    yield f"Models trained at {row.level_name} {trained}, and were tested at {tested}."
    for name, shift in config.shifts.items():
        change = plain(shift.task) or "the same task"
        yield f"The further shift “{plain(name)}” ({change}) had the levels {plain(shift.levels)}."
    if not all(study.variant(name).model for name in config.variants):
        yield f"The repeated layer, or cell, was {_component(study.cell(None)['cell'])}."
    for label, description in zip(labels_of(row).values(), row.descriptions, strict=True):
        yield f"The model “{label}”: {description[:1].lower()}{description[1:]}."
    yield from _for_each_model(row, "Fixed points", "were solved by", partial(_solver, study, "solver"))
    yield from _for_each_model(row, "Implicit gradients", "were solved by", partial(_solver, study, "backward"))
    yield from _for_each_model(row, "The cells", "were pretrained", partial(_shared_pretraining, study))
    yield from _for_each_model(row, "The search on validation data", "tried", partial(_grid, study))
    yield from _for_each_model(row, "Training", "used", partial(_training, study, results))
    if config.precision != "float32":
        yield f"Models were trained and tested in {config.precision}, with their weights and states in float32."
    if config.budgets:
        solvers = listing(map(plain, config.budget_solvers)) if config.budget_solvers else "their own rule"
        yield f"Models were also tested within {plain(config.budgets)} iterations, by {solvers}."
    seeds = list(row.seeds)
    is_range = len(seeds) > 2 and seeds[-1] - seeds[0] == len(seeds) - 1
    yield f"The experiment had {counted(len(seeds), 'seed')}: {span(seeds, str) if is_range else plain(seeds)}."


def _for_each_model(row: Any, subject: str, verb: str, text_of: Callable[[str], str | None]) -> Iterator[str]:
    """Yield one sentence for each group of variants that have the same text."""
    groups: dict[str | None, list[str]] = {}
    for variant, label in labels_of(row).items():
        groups.setdefault(text_of(variant), []).append(f"“{label}”")
    for text, labels in groups.items():
        if text:
            yield f"{subject}{f' of {listing(labels)}' if len(groups) > 1 else ''} {verb} {text}."


def _solver(study: Study, key: str, variant: str) -> str | None:
    policy = study.policy(variant)
    is_implicit = study.is_trained(variant) and policy.get("gradient", {"method": "implicit"})["method"] == "implicit"
    return solver_text(policy[key]) if key in policy and (key == "solver" or is_implicit) else None


def _shared_pretraining(study: Study, variant: str) -> str | None:
    """A variant's own pretraining is in its description."""
    settings = study.variant(variant)
    pretraining = None if settings.pretrain else study.config.pretraining_for(settings)
    return f"at depth {pretraining.depth} with {training_text(pretraining.train)}" if pretraining else None


def _grid(study: Study, variant: str) -> str:
    return plain(study.config.grid_for(study.variant(variant)))


def _training(study: Study, results: Results, variant: str) -> str | None:
    settings, searched = study.variant(variant), list(study.config.grid_for(study.variant(variant)))
    chosen = results.table("search", experiment=study.name, variant=variant, chosen=True)
    # In a partial run, the search may not have chosen yet.
    if not study.is_trained(variant) or (searched and chosen.empty):
        return None
    point = point_of(chosen.to_dict("records")[0], searched) if searched else {}
    return training_text(study.config.training_for(variant_at(settings, point)))


def _component(component: Mapping[str, Any], hidden: Sequence[str] = ()) -> str:
    """A class's options keep their names: its `penalty` is not that of `train`."""
    given = {key: value for key, value in component.items() if value not in (None, {}, [])}
    options = [f"{words(key)} {plain(value)}" for key, value in given.items() if key not in ("class", *hidden)]
    return f"{plain(component['class'])} ({'; '.join(options)})".removesuffix(" ()")
