"""Both pages in a real browser."""

import shutil
from pathlib import Path

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome")
PAGES = ("report.html", "review.html")


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="needs playwright, of the test extra")
    program = next(filter(None, map(shutil.which, NAMES)), None)
    if not program:
        pytest.skip(f"needs one of {', '.join(NAMES)} on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser, awkward):
    """Opens a page of the study. It must then have loaded nothing else, and had no complaint."""
    page = browser.new_page()
    strays = []
    page.on("request", lambda r: r.url.endswith(PAGES) or strays.append(r.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: strays.append(what))

    def go(name, width=1200):
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(Path(awkward.study.url(name)).as_uri())
        return page

    yield go
    page.close()
    assert strays == []


def test_the_report_shows_the_figures_of_results_json(visit, awkward):
    page = visit("report.html")
    rows = page.locator("#table-headline tbody tr").all()
    for row, (name, figures) in zip(rows, awkward["methods"].items(), strict=True):
        assert row.locator("th").inner_text().split()[0] == name
        cells = row.locator("td").all_inner_texts()
        for text, key in zip(cells, ("vr_at_far_0.001", "eer", "rank1"), strict=True):
            low, high = (100 * end for end in figures["intervals"][key])
            flag = "†" if key == "vr_at_far_0.001" else ""
            assert text == f"{100 * figures[key]:.2f}{flag} [{low:.2f}, {high:.2f}]"
    for plot in ("roc", "det", "cmc", "open_set"):
        assert page.locator(f"#plot-{plot} svg").bounding_box()["height"] > 300
        labels = page.locator(f"#plot-{plot} .series text").all_text_contents()
        assert labels == list(awkward["methods"])


def test_typed_text_stays_text(visit, typed):
    page = visit("report.html")
    cells = page.locator("th").all_text_contents()
    assert {*typed["values"], typed["mask"]} <= set(cells)
    assert page.locator("script, img, main b, main i").count() == 0
    assert page.title() == "3D face recognition report"

    page = visit("review.html")
    assert set(typed["subjects"]) <= set(page.locator("#faces b").all_inner_texts())
    refusal = page.locator("#table-refusals tbody tr > *").all_inner_texts()
    assert refusal[:2] == ["broken&amp;.ply", typed["subjects"][0]]
    assert page.locator("script, [onerror]").count() == 0
    assert page.title() == "Review of the scans"


def test_the_review_shows_faces_and_the_duplicate(visit):
    page = visit("review.html")
    widths = page.locator("#faces img").evaluate_all("all => all.map(i => i.naturalWidth)")
    assert widths == [128] * 25
    duplicate = page.locator("#duplicates .couple").inner_text()
    assert "under two people" in duplicate and "copy.ply" in duplicate
    assert "Falsely rejected" in page.locator("#errors details[open]").inner_text()


def test_pointing_at_a_method_fades_the_others(visit):
    page = visit("report.html")
    page.locator("#plot-roc").get_by_text("lbp3d", exact=True).hover()
    clear = page.locator("#plot-roc .series").evaluate_all(
        "all => all.filter(g => getComputedStyle(g).opacity == 1).map(g => g.textContent.trim())"
    )
    assert clear == ["", "", "lbp3d"]  # its curve, its key and its label


@pytest.mark.parametrize("name", PAGES)
def test_pages_fit_a_phone_and_paper(visit, name):
    page = visit(name, width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page = visit(name, width=688)  # A4 within its margins
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") == 688
