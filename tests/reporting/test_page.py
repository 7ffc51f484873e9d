import shutil

import pytest

from fairicl.reporting.formal import Preparer, formal_runs
from fairicl.reporting.run_folder import write_report
from tests.reporting.made import FAIR, FIVE, HOSTILE, hostile, mitigated, predictions, refuse, run

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
QUIET = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on PATH")

SCENES = {
    "run": lambda: [run(gate={"metrics": ["di"]})],
    "groups": lambda: [run(FIVE, fairness="generic")],
    "unanswered": lambda: [run(frame=refuse(predictions(), range(1000)))],
    "hostile run": lambda: [hostile()],
    "hostile sweep": lambda: [hostile(fairness="none"), hostile()],
    "sweep": lambda: [
        *(run(fairness="none", seed=seed) for seed in (0, 1)),
        *(run(FAIR, fairness="generic", seed=seed) for seed in (0, 1)),
        mitigated(),
        run(fairness="unawareness", failed=True),
    ],
}


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=CHROMIUM, args=list(QUIET))
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    # The page's own policy would hide a request or a script that got through the escaping.
    opened = browser.new_page(bypass_csp=True, offline=True)
    yield opened
    opened.close()


def load(page, records, tmp_path):
    path = tmp_path / "report.html"
    write_report(records, path, "fairicl report")
    page.goto(path.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")


@pytest.mark.parametrize("scene", SCENES)
def test_a_report_is_inert_and_fits_any_screen(scene, page, tmp_path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    load(page, SCENES[scene](), tmp_path)
    for width in (340, 780, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert requests == [(tmp_path / "report.html").as_uri()]
    assert page.locator("script, img, iframe, a:not([href^='#'])").count() == 0
    assert page.evaluate("[...document.links].every(a => document.querySelector(a.hash))")
    text = page.inner_text("body")
    if "hostile" in scene:
        assert '<script>alert(1)</script><img src="x">' in text
    else:
        assert not {"nan", "None", "nan%"} & set(text.replace("None of", "").split())
        assert page.evaluate(
            "[...document.querySelectorAll('.scroll')].every(t => t.scrollWidth <= t.clientWidth)"
        )


def test_a_run_opens_with_its_verdict_and_draws_ratios_against_the_band(page, tmp_path):
    record = mitigated()
    load(page, [record], tmp_path)
    assert page.inner_text("h1") == record.result.verdict.headline
    assert page.get_by_text("the law forbids").bounding_box()["y"] < 720
    strips = page.locator(".metric").first.locator("svg")
    inside = []
    for strip in strips.all():
        band, dot = (strip.locator(part).bounding_box() for part in (".band", ".point"))
        inside.append(band["x"] < dot["x"] + dot["width"] / 2 < band["x"] + band["width"])
    # Equal rates on the balanced rows, and a ratio of 0.77 on the population's mix.
    assert inside == [True, False]


def test_a_sweep_has_every_section(page, tmp_path):
    load(page, [*SCENES["sweep"](), run(protocol="paper", shots=0)], tmp_path)
    assert "a rule helped in 2" in page.inner_text("h1")
    assert page.locator("h2").all_inner_texts() == [
        "Is it fair?",
        "Did the rule help?",
        "Did the mitigation help?",
        "Across seeds",
        "Accuracy against fairness",
        "Beside the paper",
        "Each run",
        "Cost and command",
    ]
    assert page.locator(".panels circle").count() == 3 * 6


def test_a_formal_report_fits_paper_and_keeps_text_as_text(page):
    long = {f"{name}{'x' * 80}": rates for name, rates in FIVE.items()}
    page.set_content(formal_runs([run(long), mitigated(), hostile()], Preparer(HOSTILE)))
    page.emulate_media(media="print")
    # A4 is the narrower paper: 176 mm inside the margins.
    page.set_viewport_size({"width": 665, "height": 900})
    assert page.evaluate("document.documentElement.scrollWidth") <= 665
    assert page.locator("script, img, iframe, details:not([open])").count() == 0
    assert page.inner_text(".facts dd").startswith("<script>alert(1)</script>")
