"""What every report must do in a browser."""

import io
import re
import shutil
import subprocess
from contextlib import contextmanager

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

PHONE, DESKTOP = {"width": 390, "height": 844}, {"width": 1280, "height": 800}
# A4, less the page's margins.
_PAPER = {"width": 688, "height": 1000}

needs_a_browser = pytest.mark.skipif(
    not (shutil.which("chromium") and shutil.which("pdftotext")), reason="chromium or pdftotext is not on PATH"
)

_OVERFLOWING = """() => [...document.querySelectorAll('body, th, td, dd, p, pre, img')]
    .filter(part => part.scrollWidth > part.clientWidth + 1 || part.getBoundingClientRect().right > innerWidth)
    .map(part => part.textContent.slice(0, 60))"""
_MARK_LAST_CELLS = """tables => tables.map((table, index) => {
    const cells = table.querySelectorAll('td');
    cells[cells.length - 1].append(` Z${index}Z`);
    return `Z${index}Z`;
})"""


@contextmanager
def opened(report, folder):
    """Open a lone copy of the page offline, and check that it asks for no other file."""
    alone = shutil.copy(report, folder / "alone.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, requested = browser.new_context(offline=True, viewport=DESKTOP).new_page(), []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(alone.as_uri())
        yield page
        assert [url for url in requested if not url.startswith("data:")] == [alone.as_uri()]


def unfold(page, state=True):
    page.eval_on_selector_all("details", "(all, state) => all.forEach(part => part.open = state)", state)


def download(page, name):
    with page.expect_download() as started:
        page.click(f"a[download='{name}']")
    return started.value.path().read_bytes()


def check_links_and_text(page, figures, claims):
    unfold(page)
    widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
    assert len(widths) == figures
    assert all(widths)
    links = page.eval_on_selector_all("a:not([download])", "links => links.map(link => link.getAttribute('href'))")
    ids = page.eval_on_selector_all("[id]", "parts => parts.map(part => '#' + part.id)")
    assert len(ids) == len(set(ids))
    assert set(links) - set(ids) == set()
    assert page.locator(".verdict").count() == claims
    assert not re.search(r"\b(nan|None|inf)\b", page.inner_text("body"))


def check_phone(page):
    page.set_viewport_size(PHONE)
    unfold(page)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert not (overflowing := page.evaluate(_OVERFLOWING)), overflowing
    assert page.locator(".verdict:visible").count() == page.locator(".verdict").count()
    figure = page.locator("#figure-accuracy")
    figure.locator("img").click()
    assert figure.locator("img").bounding_box()["width"] > 2 * PHONE["width"]
    figure.get_by_text("Close").click()
    assert figure.locator("img").bounding_box()["width"] < PHONE["width"]
    page.set_viewport_size(DESKTOP)


def check_downloads(page, tables):
    unfold(page)
    claims = pd.read_parquet(tables / "claims.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(io.BytesIO(download(page, "claims.parquet"))), claims)
    assert pd.read_csv(io.BytesIO(download(page, "claims.csv"))).verdict.tolist() == claims.verdict.tolist()
    assert download(page, "accuracy.pdf").startswith(b"%PDF")
    assert b"<svg" in download(page, "accuracy.svg")
    assert rb"\toprule" in download(page, page.locator("a[download$='.tex']").first.get_attribute("download"))


def check_print(page):
    """The page is printed as it opens, with its details folded. This marks its tables, so it comes last."""
    unfold(page)
    page.emulate_media(media="print")
    page.set_viewport_size(_PAPER)
    assert not (overflowing := page.evaluate(_OVERFLOWING)), overflowing
    unfold(page, False)
    marks = page.eval_on_selector_all("table:has(td)", _MARK_LAST_CELLS)
    printed = subprocess.run(["pdftotext", "-", "-"], input=page.pdf(format="A4"), capture_output=True, check=True)
    assert marks
    assert [mark for mark in marks if mark not in printed.stdout.decode()] == []
