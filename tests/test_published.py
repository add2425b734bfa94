"""The committed results: their files, their design, and the answers that the README and the paper give."""

import gzip
import hashlib
import re

from deqlab.config.yaml_file import read_yaml
from deqlab.core.project import DEFAULT_CONFIG, PRESETS
from deqlab.experiments.shift.claims.accuracy import STUDY_DIGITS, STUDY_LOSS
from deqlab.experiments.shift.plan import labels
from deqlab.experiments.shift.study import offered_to_policy
from deqlab.planning.config_files import load_config
from deqlab.reporting.replication import on_each_paper
from tests.support.published import (
    CONDUCT,
    PAPER,
    PROVENANCE,
    PUBLISHED,
    RESULTS,
    cells,
    claim,
    origin_cells,
    page,
    prose,
    study_design,
    table_rows,
    verdict_cells,
)

FIRST_PART = {"blurry_mnist", "depth_ladder", "copy", "rewrite", "prefix_sums"}
LATER_CONTROLS = {"mmse", "wiener_clipped"}


def with_machine_paths(folder):
    def content(path):
        return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()

    files = folder.rglob("[!.]*.*")
    return [path for path in files if re.search(rb"""[\s"'=>]/(home|root|tmp|work)/""", content(path))]


def test_the_files_are_those_of_the_named_commits_small_and_free_of_machine_paths():
    files = {path.relative_to(PUBLISHED).as_posix(): path.read_bytes() for path in PUBLISHED.rglob("*.*")}
    assert sum(map(len, files.values())) < 30_000_000
    assert with_machine_paths(PUBLISHED) == []
    del files["provenance.json"]
    assert {name: hashlib.sha256(content).hexdigest() for name, content in files.items()} == PROVENANCE["sha256"]
    # The verdicts, the figures and the page may be made again later, from the same rows.
    assert set(RESULTS.table("sources").query("rule != 'test_data'").commit) <= set(PROVENANCE["table_commits"])


def as_it_runs(config, name):
    """Return an experiment's settings, with those that a variant inherits laid out for each."""
    experiment = config.experiment(name)
    variants = {
        key: [
            variant.model_dump(exclude={"solver", "backward", "gradient", "train", "model"}),
            offered_to_policy(experiment, variant),
            experiment.iteration_for(variant, seed=0),
            experiment.training_for(variant),
        ]
        for key in experiment.variants
        for variant in [config.variants[key]]
    }
    # A publication's tasks, cells and models also spell out their defaults.
    return experiment.model_dump(exclude={"task", "cell", "solver", "backward", "resources", "seeds_so_far"}), variants


def bounds_as_they_run(bounds):
    """Every solver here is Anderson's, whose own `at_cap` is `best`."""
    spelt_out = {"datasets", "architectures"}
    groups = dict.fromkeys(["untrained", "streamed"], spelt_out | {"solver"}) | {"groups": True}
    solvers = [solver.resolved() for solver in (bounds.solver, bounds.streamed.solver)]
    backward = [solver.backward(dict(bounds.backward)) for solver in solvers]
    return (
        bounds.model_dump(exclude=dict.fromkeys([*spelt_out, "solver", "backward", "resources"], True) | groups),
        solvers,
        backward,
    )


def test_the_publication_is_the_whole_design():
    design = study_design()
    run, runs = load_config([DEFAULT_CONFIG, PUBLISHED / "config.yaml"]), RESULTS.table("runs", status="ok")
    assert run.run == design.run
    seeds = (seed for group in design.bounds.groups.values() for seed in group.running_seeds())
    assert set(RESULTS.table("gaps").seed) == {*design.bounds.seeds, *seeds}
    for name, group in design.bounds.groups.items():
        spelt_out = {"datasets", "architectures"}
        assert group.model_dump(exclude=spelt_out) == run.bounds.groups[name].model_dump(exclude=spelt_out)
    assert set(RESULTS.table("risks").seed) == set(design.bounds.streamed.seeds)
    assert bounds_as_they_run(run.bounds) == bounds_as_they_run(design.bounds)
    for name, planned in run.shift_experiments.items():
        assert as_it_runs(run, name) == as_it_runs(design, name)
        assert len(runs[runs.experiment == name]) == len(planned.seeds) * len(planned.variants)
    assert not RESULTS.table("claims").interim.any()


def test_the_study_takes_each_included_preset_as_it_is():
    """A variant's name is global, so two files could give it two meanings."""
    design = study_design()
    for name in read_yaml(PRESETS / "study.yaml").get("include", []):
        preset = load_config([DEFAULT_CONFIG, PRESETS / f"{name}.yaml"])
        for experiment, alone in preset.shift_experiments.items():
            assert design.shift_experiments[experiment].model_copy(update={"supersedes": alone.supersedes}) == alone
            assert all(design.variants[variant] == preset.variants[variant] for variant in alone.variants)


def test_no_two_of_the_studys_variants_need_their_names_to_be_told_apart():
    design = study_design()
    running = {name for experiment in design.shift_experiments.values() for name in experiment.variants}
    assert [label for label in labels({name: design.variants[name] for name in running}).values() if "(" in label] == []


def test_each_experiments_seeds_and_processors():
    for name in (*(each.experiment for each in RESULTS.experiments()), "gaps", "stream"):
        assert cells(CONDUCT, f"`{name}`") == origin_cells(name)


def test_the_variants_of_a_seed_share_a_processor():
    devices = {}
    for job, stamp in PROVENANCE["jobs"].items():
        if job.startswith("train/"):
            _, experiment, variant, seed = job.split("/")
            devices.setdefault((experiment, seed, variant in LATER_CONTROLS), set()).add(stamp["device"])
    assert {len(own) for own in devices.values()} == {1}


def test_the_paper_has_every_primary_claim():
    quoted, experiment = [], ""
    for named, _, *found in table_rows(PAPER)[1:]:
        experiment = named.strip("`") or experiment
        quoted.append((experiment, *found))
    primary = RESULTS.table("claims", primary=True).itertuples()
    assert sorted(quoted) == sorted((row.experiment, *verdict_cells(row)) for row in primary)
    assert f"Holm's correction for all {len(RESULTS.table('claims', primary=True))}." in prose(PAPER)


def test_what_each_parts_intervals_cover():
    for row in RESULTS.table("claims", primary=True).itertuples():
        assert row.covers == ("seeds" if row.experiment in {*FIRST_PART, "paper_mnist"} else "seeds and examples")


def test_the_readme_and_the_paper_are_short_together():
    assert len(page("README.md").split() + page(PAPER).split()) <= 2500


def test_what_a_smaller_runs_page_quotes_of_the_study():
    assert round(-100 * claim("beats_depth_one", "deq").effect, 1) == STUDY_LOSS
    assert set(RESULTS.table("runs", experiment="blurry_mnist").n_train) == {STUDY_DIGITS}


def test_the_short_form_of_the_replication():
    items, paper = RESULTS.table("replication"), ""
    for question in on_each_paper(items):
        bottom_line, _, rest = question.answer.striptags().partition(": ")
        assert f", {bottom_line.lower()}:** {rest}." in prose("README.md")
    rows = [row for row in table_rows("README.md") if re.match("Figure|Section|Theorem", row[1])]
    assert len(rows) >= 9
    for named, item, _, found, answer in rows:
        paper = named or paper
        (row,) = items[items.paper.str.startswith(paper) & (items.item == item)].itertuples()
        assert answer == row.answer
        assert all(interval in row.we_find for interval in re.findall(r"\S+ \[.*?\]", found))


def test_the_readme_shows_the_example_that_it_runs():
    assert f"```yaml\n{page('examples/looped.yaml')}```" in page("README.md")


def test_how_often_a_learnt_equilibrium_beat_a_fixed_depth():
    primary = RESULTS.table("claims", primary=True)
    compared = primary[primary.claim.str.match("deq_better|deq_beats")]
    won = compared[compared.established & (compared.verdict == "supported")]
    assert (list(won.experiment), len(compared)) == ([], 9)
    assert "none of nine planned comparisons establishes" in prose(PAPER)
