"""The smoke run's report in a browser, and a user's figures in it."""

import base64
import copy
import io
import re
import shutil

import pandas as pd
import pytest

from deqlab.core.project import DEFAULT_CONFIG
from deqlab.planning.config_files import load_config
from deqlab.reporting.captions import percent
from tests.support import browser
from tests.support.project import SMOKE, SUMMARIES, code_blocks, jobs_in, rules_of

pytestmark = browser.needs_a_browser


@pytest.fixture
def finished(smoke, tmp_path):
    """A copy of the smoke run, which a test may change."""
    project = copy.copy(smoke)
    project.folder = shutil.copytree(smoke.folder, tmp_path / "copy")
    return project


def check_in_a_browser(project, page):
    browser.check_links_and_text(
        page, len(list(project.results().glob("figures/**/*.svg"))), len(project.table("claims"))
    )
    browser.check_downloads(page, project.results())
    browser.check_phone(page)
    browser.check_print(page)


def test_the_smoke_report(smoke, tmp_path):
    with browser.opened(smoke.results() / "report.html", tmp_path) as page:
        for part, screens in (("#answers", 1), ("#replication", 2)):
            box = page.locator(part).bounding_box()
            assert box["y"] + box["height"] < screens * browser.DESKTOP["height"]
        assert page.locator("#answers li").count() == 2
        assert page.locator("#replication .verdict").all_inner_texts() == smoke.table("replication").answer.tolist()
        assert all(name in page.inner_text("footer") for name in ("Liang", "Berkels"))

        browser.unfold(page)
        scores = pd.read_csv(io.BytesIO(browser.download(page, "blurry_mnist-accuracy.csv")))
        rows = smoke.table("metrics").query("experiment == 'blurry_mnist' and probe == 'native' and level == 5")
        expected = rows.query("metric == 'accuracy' and variant == 'deq'").value.mean()
        assert scores.query("level == '5.0' and variant == 'deq'")["mean"].item() == pytest.approx(expected)
        assert page.locator("#more-blurry_mnist tr").filter(has_text=percent(expected)).count()

        (config := tmp_path / "again.yaml").write_bytes(browser.download(page, "smoke.yaml"))
        again, original = (load_config([DEFAULT_CONFIG, path]) for path in (config, smoke.results() / "config.yaml"))
        assert again.experiments == original.experiments
        check_in_a_browser(smoke, page)


def test_the_config_that_the_page_offers_plans_the_run(smoke, tmp_path):
    """It lies alone in a folder, and gets the command that the page gives."""
    page = (smoke.results() / "report.html").read_text(encoding="utf-8")
    name, content = re.search(r'download="([^"]+\.yaml)" href="data:[^,]*,([^"]*)"', page).groups()
    reader = copy.copy(smoke)
    reader.folder = tmp_path
    reader.write(name, base64.b64decode(content).decode())
    command = re.search(r"<pre>(deqlab run .*?)</pre>", page)[1].split()
    output = reader.run(*command, "-n", "--snakemake-output", PYTHONPATH=str(smoke.folder / "workflow"))
    finished = smoke.results() / "jobs"
    assert jobs_in(output) == {path.relative_to(finished).as_posix()[:-5] for path in finished.rglob("[!.]*.json")}


@pytest.mark.slow
def test_the_documented_notebook_joins_the_report_and_can_replace_a_figure(finished, tmp_path):
    (notebook,), (overlay,) = code_blocks("report.md", "python"), code_blocks("report.md", "yaml")[-1:]
    for name in ("test_loss.py", "iterations.py"):
        finished.write(name, notebook)
    finished.write("mine.yaml", overlay.replace("test_loss.py", "test_loss.py, iterations.py"))

    output = finished.snakemake(overlays=[SMOKE, "mine.yaml"])

    assert jobs_in(output) == {"figure/test_loss", "figure/iterations", "report"}
    with browser.opened(finished.results() / "report.html", tmp_path) as page:
        browser.unfold(page)
        for figure in ("#more #figure-test_loss", "#iterations #figure-iterations"):
            assert "Test loss. The loss at each level." in page.inner_text(figure)
    relabelled = finished.planned({"variants": {"deq": {"label": "Ours"}}}, overlays=[SMOKE, "mine.yaml"])
    assert rules_of(relabelled).keys() == SUMMARIES


@pytest.mark.slow
def test_the_report_of_a_run_that_lacks_a_seed_and_a_bound(finished, tmp_path):
    shutil.rmtree(finished.results() / "jobs/constants/mnist")
    more = {"partial": True, "experiments": {"blurry_mnist": {"seeds": [0, 1, 2]}}}
    finished.snakemake(overlays=[SMOKE, finished.overlay(more)])
    with browser.opened(finished.results() / "report.html", tmp_path) as page:
        browser.unfold(page)
        assert "train/blurry_mnist/deq/2" in page.inner_text("#missing")
        check_in_a_browser(finished, page)
