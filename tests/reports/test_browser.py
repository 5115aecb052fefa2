"""The pages in a real browser, at two widths, light and dark, by touch and by keyboard."""

import os
import re
from pathlib import Path
from shutil import which

import pytest

from nerfconsole.config import Home
from nerfconsole.reports.publish import publish
from nerfconsole.store.connection import Store
from tests.verdicts.stored import Watched

playwright = pytest.importorskip("playwright.sync_api", reason="it needs `pip install playwright`")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not which("chromium"), reason="it needs chromium on the PATH"),
]
LONG = "a-very-long-name-with-no-place-to-break-" + "x" * 60
MODELS, RUNS = 25, 200
OUT_OF_VIEW = """() => [...document.querySelectorAll('td, h1, li, dd')]
    .filter(cell => cell.getBoundingClientRect().right > document.documentElement.clientWidth + 1)
    .map(cell => cell.textContent)"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = Path(os.environ.get("NERFCONSOLE_TEST_SITE") or tmp_path_factory.mktemp("site"))
    with Store(Home(tmp_path_factory.mktemp("home")), durable=False) as store:
        names = [LONG, *(f"model-{number:02}" for number in range(1, MODELS))]
        for seed, name in enumerate(names):
            watched = Watched(store, name, seed=seed, items=24, chance=0.8).run(RUNS - 12)
            watched.run(12, skill=(0.3, 0.6, 0.1, 1)[min(seed, 3)])
            store.write("UPDATE samples SET probe = ? WHERE probe = 'probe0'", LONG)
            watched.judge()
        publish(store, store.home.config(), folder, names=names, private=True)
    return folder


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        yield driver.chromium.launch(executable_path=which("chromium"), args=quiet)


def readout(page):
    shown = "spans => spans.filter(s => getComputedStyle(s).opacity == 1).map(s => s.textContent)"
    return page.locator(".runs").first.locator("span").evaluate_all(shown)


@pytest.mark.parametrize(
    ("width", "scheme"), [(390, "light"), (390, "dark"), (1280, "light"), (1280, "dark")]
)
def test_every_figure_can_be_read(site, browser, width, scheme):
    page = browser.new_page(
        viewport={"width": width, "height": 800}, color_scheme=scheme, has_touch=width < 400
    )
    loaded = []
    page.on("request", lambda request: loaded.append(request.url))
    page.goto((site / "index.html").as_uri())
    assert page.locator(".overview tbody a").all_inner_texts()[:3] == ["model-02", LONG, "model-01"]
    assert page.evaluate(OUT_OF_VIEW) == [] and "`" not in page.inner_text("main")
    page.get_by_role("link", name=LONG).first.click()
    page.wait_for_selector("details")
    assert page.evaluate("document.body.scrollHeight") < 3000
    chart = page.locator(".runs").first
    chart.scroll_into_view_if_needed()
    box = chart.bounding_box()
    middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    (page.touchscreen.tap if width < 400 else page.mouse.click)(*middle)
    [touched] = readout(page)
    number = int(re.match(r"Run (\d+), .*: \d+%$", touched)[1])
    assert abs(number - RUNS / 2) <= 8
    page.mouse.move(0, 0)
    page.keyboard.press("ArrowRight")
    assert readout(page)[0].startswith(f"Run {number + 1},")
    for section in page.locator("summary").all():
        section.press("Enter")
    assert page.evaluate(OUT_OF_VIEW) == []
    assert "item000" in page.inner_text(".rows") and "2026" in page.inner_text(".days")
    assert len([url for url in loaded if not url.startswith("data:")]) == 2
    page.close()
