"""The smoke run's report, in a browser."""

import io
import re
import shutil

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_the_report_opens_offline_with_no_broken_image_or_link(smoke, tmp_path):
    alone = shutil.copy(smoke.results() / "report.html", tmp_path / "report.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, requested = browser.new_context(offline=True).new_page(), []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(alone.as_uri())
        widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
        links = page.eval_on_selector_all("a:not([download])", "links => links.map(link => link.getAttribute('href'))")
        assert len(widths) == len(list(smoke.results().glob("figures/*.png")))
        assert min(widths) > 0
        assert links
        assert all(link.startswith("#") and page.locator(link).count() == 1 for link in links)
        assert [url for url in requested if not url.startswith("data:")] == [alone.as_uri()]
        assert page.locator("#claims .verdict").count() == len(smoke.table("claims"))
        assert not re.search(r"\b(nan|None)\b", page.inner_text("body"))
        with page.expect_download() as download:
            page.click("a[download='claims.parquet']")
        pd.testing.assert_frame_equal(
            pd.read_parquet(io.BytesIO(download.value.path().read_bytes())), smoke.table("claims")
        )
