"""The HTML report in headless Chromium, opened from a file."""

import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(
    not CHROMIUM, reason="neither chromium nor google-chrome is on PATH"
)
expect.set_options(timeout=60_000)  # An upper bound, for a loaded machine.

MARKUP = '</script><img src=x onerror=alert(1)><a href="https://example.com">&amp;%{x}</a>'


@pytest.fixture(scope="module")
def last_entries(shared_project):
    """Reports a regression, a new golden, an unsupported case and a failure with markup."""
    project = shared_project
    for run in range(1, 15):
        if run == 11:
            project.scale_times(1.25, "case55")
        document = project.make_results(machine={"name": MARKUP})
        entries = document["results"]
        entries[55]["golden"] = "g1" if run < 5 else "g2"
        entries[2]["count"] = 100
        entries += [
            entries[2] | {"engine": "other", "time_ns": 6000},
            {key: entries[3][key] for key in ("suite", "case", "op", "dtype", "layout", "threads")}
            | {"engine": "other", "status": "unsupported", "message": "no dilation"},
        ]
        if run == 14:
            heat_map = {"rows": MARKUP, "columns": "width", "values": [[0.1, 100], ["inf", 0]]}
            entries[0] |= {"case": MARKUP, "status": "fail", "message": MARKUP, "reproduce": MARKUP}
            entries[0]["failure"] = {"pattern": "the last column", "heat_map": heat_map}
        project.record_results(document)
    assert project.run_report().status == 1
    return entries


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, last_entries, shared_project):
    """Each test gets a new page, so that no sort order or viewport leaks into the next one."""
    errors = []
    with browser.new_page(viewport={"width": 1000, "height": 500}) as page:
        page.set_default_timeout(60_000)
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: errors.append(dialog.message))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or errors.append(r.url))
        page.goto((shared_project.out / "index.html").as_uri())
        yield page
    assert errors == []


def wait_for_chart(chart):
    chart.scroll_into_view_if_needed()
    expect(chart.locator(".main-svg").first).to_be_attached()
    return chart


def locate_case_links(page):
    return page.locator("#case-table tbody a")


def test_verdict_is_the_first_section(page):
    expect(page.locator("#overview > :first-child h1")).to_have_text(
        "1 case failed, 1 confirmed regression"
    )
    expect(page.locator("#verdict")).to_contain_text("at commit c11")
    expect(page.locator("#finding-0 .command pre").first).to_have_text(
        "kernelgold run --filter case55"
    )
    expect(wait_for_chart(page.locator("#finding-0 .chart"))).to_contain_text("% slower")


def test_search_and_filter_select_rows(page):
    page.fill("#search", "CASE4 cpu")
    expect(locate_case_links(page)).to_have_text([f"suite/case4{digit}" for digit in range(10)])
    page.fill("#search", "")
    page.select_option("#filter", "regressed")
    expect(locate_case_links(page)).to_have_text(["suite/case55"])


def test_header_click_sorts_rows(page):
    page.fill("#search", "case0 cpu")
    by_time = page.get_by_role("button", name="Time")
    by_time.click()
    expect(locate_case_links(page)).to_have_text([f"suite/case0{digit}" for digit in "9876543210"])
    by_time.click()
    # The last run gave case00 no time, which sorts last either way.
    expect(locate_case_links(page)).to_have_text([f"suite/case0{digit}" for digit in "1234567890"])


def test_case_link_opens_its_charts(page, last_entries):
    page.fill("#search", "case55")
    locate_case_links(page).click()
    expect(page.locator("#detail h1")).to_have_text("suite/case55")
    chart = wait_for_chart(page.locator("#detail [data-measurement=time_ns]"))
    low, high, line = (trace["y"] for trace in chart.evaluate("node => node.data.slice(0, 3)"))
    assert len(line) == 14
    assert line[-1] == pytest.approx(last_entries[55]["time_ns"] / 1000, rel=1e-4)
    assert low[-1] < line[-1] < high[-1]
    expect(chart).to_contain_text("new golden")
    chart.locator(".point").nth(10).hover(force=True)
    expect(chart.locator(".hoverlayer")).to_contain_text("c11")
    expect(page.locator("#detail")).to_contain_text("c10..c11")
    errors = wait_for_chart(page.locator("#detail [data-measurement=error_rms]"))
    assert errors.evaluate("node => node.data[2].y") == pytest.approx([0.12] * 14, rel=1e-4)
    page.go_back()
    expect(page.locator("#case-table")).to_be_visible()


def test_engines_are_compared_by_weighted_totals_on_common_cases(page):
    other = page.locator(".totals td").last
    expect(other).to_contain_text("600 µs")
    expect(other).to_contain_text("(1 of 60 timed)")
    expect(other).to_contain_text("slower")
    roofline = wait_for_chart(page.locator("[data-roofline]"))
    assert roofline.evaluate("node => node.data.at(-1).y.at(-1)") == 200
    assert (
        wait_for_chart(page.locator("[data-overall]")).evaluate("node => node.data[0].y.length")
        == 14
    )


def test_support_matrix_shows_reasons_and_links_to_cases(page):
    expect(page.locator(".reasons")).to_contain_text("no dilation")
    page.locator(".matrix .partial").click()
    expect(page.locator("#case-count")).to_have_text("2 of 63")


def test_markup_in_a_failure_is_escaped(page):
    expect(page.locator(".failure .fields")).to_contain_text(MARKUP)
    name = f"suite/{MARKUP} cpu f32 nchw 2t @{MARKUP}"
    page.goto(page.url.split("#")[0] + "#" + urlencode({"case": name}))
    expect(page.locator("#detail h1")).to_have_text(f"suite/{MARKUP}")
    expect(page.locator("#detail .command pre")).to_have_text(MARKUP)
    heat_map = wait_for_chart(page.locator("#detail figure .chart"))
    expect(heat_map.locator(".ytitle")).to_have_text(MARKUP)
    assert heat_map.evaluate("node => node.data[0].z.flat().map(z => z > 0)") == [0, 1, 1, 0]
    assert page.locator("img, [href^=http]").count() == 0


def test_page_supports_dark_mode_and_narrow_windows(page):
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 360, "height": 500})
    assert page.evaluate(background) != light
    page.wait_for_function("document.documentElement.scrollWidth <= innerWidth")
