"""A study that is published in batches of seeds, each from a folder that has only the publication."""

import shutil

import pytest

from tests.support.project import SMOKE, Project

pytestmark = pytest.mark.xdist_group("batches")

CELL = {"class": "deqlab.models.contractive:ContractiveCell", "radius": 1}
CT = {"class": "deqlab.tasks.ellipses:Ellipses", "size": 10, "angles": 4, "beams": 15, "train_size": 4, "test_size": 2}
STUDY = {
    "name": "batched",
    "run": ["blurry_mnist", "bounds"],
    "reuse": ["results/published"],
    "experiments": {
        "blurry_mnist": {
            "variants": ["deq", "fixed"],
            "seeds": [7, 5, 6, 4],
            "probes": [],
            "gram": None,
            "budgets": [2, 40],
            "primary": ["equal_in_distribution", "deq_better_ood"],
            "hypotheses": {"aside": {"variant": "deq", "baseline": "fixed", "metric": "loss", "below": 0}},
        },
        "bounds": {
            "datasets": {"mnist": None},
            "architectures": {"monotone": None, "gradient_descent": None},
            "n_samples": [10],
            "reconstruction": None,
            "certificates": {"data_free": None, "learned": None, "convolutional": None},
            "streamed": {
                "datasets": {"fresh": CT | {"size": 8, "beams": 13, "test_size": 20}},
                "architectures": {"regulariser": {"class": "deqlab.models.regulariser:ConvolutionalRegulariserCell"}},
                "estimation": {"draws": 3},
                "seeds": [30, 31],
                "n_samples": [300],
                "train_size": 20,
                "train": {"steps": 1, "batch_size": 10},
                "admm_steps": 10,
            },
            "untrained": {
                "datasets": {"larger": CT},
                "architectures": {"contractive": CELL},
                "estimation": {"draws": 3},
            },
            "groups": {
                "split": {
                    "datasets": {"in_parts": CT},
                    "architectures": {"contractive": CELL},
                    "estimation": {"draws_per_job": 2},
                    "seeds": [41, 40],
                    "n_samples": [3],
                    "train": {"steps": 2, "batch_size": 3},
                }
            },
        },
    },
}


@pytest.fixture(scope="module")
def batches(tmp_path_factory):
    """The page and the tables after three seeds, and after all four."""
    project, published = Project(tmp_path_factory.mktemp("batches") / "project"), []
    for count in (3, 4):
        shutil.rmtree(project.results("batched"), ignore_errors=True)
        groups = {"split": {"seeds_so_far": count - 2, "estimation": {"draws": count - 1}}}
        batch = {"blurry_mnist": {"seeds_so_far": count}, "bounds": {"groups": groups}}
        so_far = project.overlay({"experiments": batch}, "batch.yaml")
        project.snakemake("publish", overlays=[SMOKE, project.overlay(STUDY), so_far])
        names = ("claims", "runs", "sources", "budgets", "constants", "gaps", "risks", "bounds", "draws", "replication")
        page = " ".join((project.results("published") / "report.html").read_text(encoding="utf-8").split())
        published.append({name: project.table(name, "published") for name in names} | {"page": page})
    return published


def test_until_the_last_batch_the_page_says_so_and_nothing_is_established(batches):
    first, last = batches
    assert "This study is incomplete." in first["page"]
    assert "Blurry MNIST has 3 of 4." in first["page"]
    assert set(first["runs"].seed) == {7, 5, 6}
    assert first["claims"].query("primary").withheld.str.contains("yet to run").tolist() == [True, True]
    assert "incomplete." not in last["page"]
    # The batches count as one test, so only the number of seeds is left to object to.
    assert last["claims"].query("primary").withheld.str.contains("15 seeds").tolist() == [True, True]
    assert not last["claims"].interim.any()


def test_a_batch_runs_only_its_own_seeds(batches):
    made = batches[1]["sources"].query("source.isna() and rule in ('train', 'gaps', 'draws', 'constants', 'stream')")
    of_the_bound = {"gaps/in_parts/contractive/40", "draws/in_parts/contractive/1", "constants/in_parts/contractive"}
    assert set(made.job) == {"train/blurry_mnist/deq/4", "train/blurry_mnist/fixed/4", *of_the_bound}


def test_draws_in_several_jobs_and_batches_give_the_constants_of_one_job(batches):
    constants = batches[1]["constants"].query("constants == 'estimated'").set_index("dataset")
    assert constants.loc["in_parts"].drop("in_paper").equals(constants.loc["larger"].drop("in_paper"))
    assert batches[1]["draws"][["part", "draw"]].to_numpy().tolist() == [[0, 0], [0, 1], [1, 2]]
    assert batches[1]["draws"].c_state.nunique() == 3


def test_the_last_group_stands_for_the_paper_and_its_verdicts_wait_for_its_seeds(batches):
    for batch, draws, is_interim in zip(batches, (2, 3), (True, False), strict=True):
        assert set(batch["constants"].query("in_paper").dataset) == {"in_parts"}
        (scale,) = batch["replication"].query("item == 'Figure 1, ellipses'").scale
        assert scale == f"10 pixels a side (128), {draws} draws (100), 4 inputs (all)"
        assert set(batch["claims"].query("dataset == 'in_parts'").interim) == {is_interim}


def test_every_primary_claim_leads_its_block_and_a_secondary_hypothesis_does_not(batches):
    answers, _, rest = batches[1]["page"].partition('id="blurry_mnist-verdicts"')
    assert "in loss" not in answers.partition('id="answers"')[2].partition("</ol>")[0]
    block, _, appendix = rest.partition("</table>")
    assert (block.count(">primary<"), "in loss" in block) == (2, False)
    assert "in loss" in appendix.partition('id="blurry_mnist-all-verdicts"')[2].partition("</table>")[0]


def test_path_independence_stands_beside_accuracy_at_the_largest_budget(batches):
    rows = batches[1]["budgets"].query("metric == 'alignment' and probe == 'picard'")
    assert set(zip(rows.variant, rows.budget, strict=True)) == {("deq", 40), ("fixed", 40)}
    assert rows.query("variant == 'deq'").value.min() > 0.99
    assert "0 of 4 [0%, 60%]" in batches[1]["page"]


def test_an_untrained_data_set_gets_a_bound_from_its_own_cell_and_nothing_else(batches):
    constants = batches[1]["constants"].query("constants == 'estimated'").set_index("dataset")
    assert constants.draws.to_dict() == {"ellipses": 2, "larger": 3, "fresh": 3, "in_parts": 3}
    assert constants.n_params["larger"] == 100 * 100 + 100 * 60 + 100
    assert constants.c_params["larger"] < 2 < constants.c_params["ellipses"]
    assert set(batches[1]["gaps"].dataset) == {"ellipses", "in_parts"}


def test_pairs_of_its_own_are_streamed_at_their_own_seeds_and_change_no_other_pair(batches):
    risks, bounds, claims = (batches[1][name] for name in ("risks", "bounds", "claims"))
    streamed = set(zip(risks.dataset, risks.architecture, risks.seed, strict=True))
    assert streamed == {("fresh", "regulariser", 30), ("fresh", "regulariser", 31)}
    assert set(bounds.query("n_samples == 300").dataset) == {"fresh"}
    assert claims.query("dataset == 'fresh'")[["claim", "n_seeds"]].to_numpy().tolist() == [["bound_holds", 2]]
