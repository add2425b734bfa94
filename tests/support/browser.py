"""What every report must do in a browser."""

import re
import shutil
import subprocess
from collections import defaultdict
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

PHONE, DESKTOP = {"width": 390, "height": 844}, {"width": 1280, "height": 800}
# A4, less the page's margins.
_PAPER = {"width": 688, "height": 1000}

_INTERVAL = r"−?[\d.,]+ \[−?[\d.,]+, −?[\d.,]+\]"

needs_a_browser = pytest.mark.skipif(
    not (shutil.which("chromium") and shutil.which("pdftotext")), reason="chromium or pdftotext is not on PATH"
)

# On a screen, a wide table may scroll within its own box.
_OVERFLOWING = """scrolls => [...document.querySelectorAll('body, th, td, dd, p, pre, figure')]
    .filter(part => part.checkVisibility() && !(scrolls && part.closest('.wide')))
    .filter(part => part.scrollWidth > part.clientWidth + 1 || part.getBoundingClientRect().right > innerWidth)
    .map(part => part.textContent.slice(0, 60))"""
_HIDDEN_WITHOUT_A_HINT = """() => [...document.querySelectorAll('.wide, .zoom')]
    .filter(part => part.scrollWidth > part.clientWidth + 1 && getComputedStyle(part, '::before').content == 'none')
    .map(part => part.outerHTML.slice(0, 200))"""
_BROKEN_NUMBERS = """() => [...document.querySelectorAll('td')].filter(cell => {
    const range = document.createRange();
    range.selectNodeContents(cell);
    return /^[−\\d.,%]+$/.test(cell.textContent) && range.getClientRects().length > 1;
}).map(cell => cell.textContent)"""
_VERDICTS = """() => [...document.querySelectorAll('.verdicts tbody tr')].map(row => [
    row.closest('table').id, row.cells[0].firstChild.textContent, row.cells[1].textContent,
    row.cells[2].firstElementChild?.tagName == 'A' ? row.cells[2].firstElementChild.textContent
        : row.cells[2].firstChild.textContent,
].map(text => text.trim().replaceAll('\\u00a0', ' ')))"""
_ONE_WAY_LINKS = """() => [...document.querySelectorAll(".verdicts a[href^='#figure-']")]
    .filter(link => !document.getElementById(link.hash.slice(1))
        .querySelector(`a[href='#${link.closest('table').id}']`))
    .map(link => link.hash)"""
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
        page.wait_for_function("[...document.images].every(image => image.naturalWidth)")
        yield page
        assert [url for url in requested if not url.startswith(("data:", "blob:"))] == [alone.as_uri()]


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
    assert page.locator("[id$='-all-verdicts'] .verdict").count() == claims
    assert page.evaluate(_ONE_WAY_LINKS) == []
    assert not re.search(r"\b(nan|None|inf)\b|<dfn>", page.inner_text("body"))
    check_one_verdict_each(page)


def check_one_verdict_each(page):
    """A claim has one number and one verdict in its experiment's tables, and so has that number anywhere else."""
    by_claim, by_interval = defaultdict(set), defaultdict(set)
    for table, claim, word, effect in page.evaluate(_VERDICTS):
        by_claim[table.removesuffix("-verdicts").removesuffix("-all"), claim].add((word, effect))
        for interval in re.findall(_INTERVAL, effect):
            by_interval[interval].add(word.lower())
    assert {claim: said for claim, said in by_claim.items() if len(said) > 1} == {}
    for row in page.locator("#replication tbody tr:has(td)").all():
        _, found, word, *_ = (text.replace("\N{NO-BREAK SPACE}", " ") for text in row.locator("td").all_inner_texts())
        for interval, own_word in re.findall(rf"({_INTERVAL})(?: \(([a-z ]+)\))?", found):
            by_interval[interval].add(own_word or word.lower())
    # Different comparisons share an interval only if it is coarse, as where every seed ties.
    fine = {interval: words for interval, words in by_interval.items() if len(re.findall("[1-9]", interval)) > 6}
    assert {interval: words for interval, words in fine.items() if len(words) > 1} == {}


def check_phone(page):
    page.set_viewport_size(PHONE)
    unfold(page)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert not (overflowing := page.evaluate(_OVERFLOWING, True)), overflowing
    page.wait_for_function(f"({_HIDDEN_WITHOUT_A_HINT})().length == 0", timeout=5000)
    assert page.evaluate(_BROKEN_NUMBERS) == []
    assert page.locator(".verdict:visible").count() == page.locator(".verdict").count()
    assert min(page.eval_on_selector_all("img", "all => all.map(image => image.width / image.naturalWidth)")) > 0.75
    for close in (lambda: page.keyboard.press("Escape"), page.go_back, page.locator("dialog button").click):
        page.locator(".zoom").first.click()
        expect(page.locator("dialog img")).to_be_visible()
        close()
        expect(page.locator("dialog")).to_be_hidden()
        page.wait_for_function("history.state === null")
    page.set_viewport_size(DESKTOP)


def check_downloads(page, folder):
    """The page offers the very files of the `folder`'s exports/."""
    unfold(page)
    names = page.eval_on_selector_all("a[download]", "links => links.map(link => link.download)")
    offered = [name for name in names if name.endswith((".csv", ".tex", ".md"))]
    assert sorted(offered) == sorted(path.name for path in folder.glob("exports/[!.]*"))
    for name in (*offered[:2], "methods.md"):
        assert download(page, name) == (folder / "exports" / name).read_bytes()
    assert download(page, next(name for name in names if name.endswith(".pdf"))).startswith(b"%PDF")
    assert b"<svg" in download(page, next(name for name in names if name.endswith(".svg")))


def check_print(page):
    """Return the number of pages, of which the appendix has none. This marks the tables, so it comes last."""
    unfold(page)
    page.emulate_media(media="print")
    page.set_viewport_size(_PAPER)
    assert not (overflowing := page.evaluate(_OVERFLOWING, False)), overflowing
    assert page.evaluate(_BROKEN_NUMBERS) == []
    marks = page.eval_on_selector_all("header table, main section table:has(td)", _MARK_LAST_CELLS)
    pdf = page.pdf(format="A4")
    printed = subprocess.run(["pdftotext", "-", "-"], input=pdf, capture_output=True, check=True).stdout.decode()
    assert marks
    assert [mark for mark in marks if mark not in printed] == []
    assert "Repeating the run" not in printed
    return printed.count("\f")
