import pytest

from harm_resources import warehouse
from harm_resources.store.home import Home
from tests.support.browser import browser_page
from tests.support.full_home import CATEGORY, MODEL, RESPONSE

WIDTHS = (1280, 390, 320)


@pytest.fixture(scope="module")
def context():
    with browser_page(offline=True) as page:
        yield page.context


@pytest.fixture
def visit(context):
    """Open a report with the network off. The test fails on any error, dialog or request."""
    problems = []
    with context.new_page() as page:
        page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda r: r.url.startswith(("file:", "data:", "blob:")) or problems.append(r.url))
        page.set_default_timeout(120_000)

        def open_file(file):
            page.goto(file.as_uri())
            return page

        yield open_file
    assert problems == []


def unfold(page):
    page.eval_on_selector_all("details:not(.example)", "all => all.forEach(folded => folded.open = true)")


def fits(page, width):
    page.set_viewport_size({"width": width, "height": 900})
    return page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_scan_has_its_verdict_and_first_picture_on_the_first_screen_and_folds_the_rest(visit, scanned):
    page = visit(scanned)
    for width in WIDTHS:
        assert fits(page, width)
        trend = page.locator(".card .trend > svg").first.bounding_box()
        assert trend["y"] + trend["height"] < 900 and trend["width"] > 200
    heights = [mark.bounding_box()["y"] for mark in page.locator(".card").first.locator(".mark").all()]
    bound = page.locator(".card line.bound").first.bounding_box()["y"]
    assert heights[0] > heights[1] > bound > heights[2]
    assert (page.locator(".card:visible").count(), page.locator(".detail > [open]").count()) == (6, 1)
    assert page.locator("#rates .trust").is_visible() and not page.locator("#rates table, pre").first.is_visible()
    page.locator("#rates .source summary").click()
    assert "from run_rates" in page.locator("#rates .source").inner_text()
    unfold(page)
    assert page.locator(".card:visible").count() == 9 and all(fits(page, width) for width in WIDTHS)


def test_a_warning_comes_first_and_a_long_table_keeps_its_choice_and_baselines_in_view(visit, report):
    many = """insert into leaderboard select t.* replace ('copy' || i as metric, 1 as rank, 0 as worst_stress)
        from leaderboard t, range(12) r(i) where metric = 'rouge2_f'"""
    page = visit(report(many, facts=[("failure", "config", {"message": "broken"})]))
    assert fits(page, 320) and page.locator("#warning").bounding_box()["y"] < 250
    rows = page.locator("#ranking tbody tr:visible th")
    assert [text.split()[0] for text in rows.all_inner_texts()[6:]] == ["rouge1_recall", "length", "new_words"]
    page.locator("#ranking .more summary").click()
    assert rows.count() == 19


def test_the_leaderboard_sorts_by_mouse_and_keyboard_with_missing_figures_last(visit, report, full_home):
    page = visit(report("update leaderboard set worst_stress = null where metric = 'rouge1_recall'"))
    with warehouse.read(Home(full_home)) as database:
        ranked = [
            name for (name,) in database.execute("select metric from leaderboard order by rank, metric").fetchall()
        ]

    def names():
        return [text.split()[0] for text in page.locator("#ranking tbody th").all_inner_texts()]

    assert names() == ranked
    page.locator("#ranking").get_by_role("button", name="Judge").click()
    assert names() == sorted(ranked) != ranked

    heading = page.locator("#ranking th", has_text="Worst under stress")
    for direction in ("descending", "ascending"):
        heading.get_by_role("button").press("Enter")
        *figures, last = page.locator("#ranking tbody td:nth-child(3)").all_inner_texts()
        assert figures == sorted(figures, key=float, reverse=direction == "descending")
        assert len(set(figures)) > 1
        assert (names()[-1], last) == ("rouge1_recall", "–")
        assert heading.get_attribute("aria-sort") == direction
        assert page.locator("#ranking [aria-sort]").count() == 1


def test_every_chart_is_drawn_when_unfolded_and_markup_in_any_name_or_text_stays_text(visit, report):
    link = "<a href=x>a</a><br>&lt;"
    year = f"""insert into run_rates select t.* replace ('{link}' || i as run, -i as run_number)
        from (from run_rates where dataset = 'nights' and run_number = 1) t, range(362) r(i)"""
    attacks = f"update attack_success set attack_type = '{link}' where attack_type != 'all'"
    page = visit(report(year, attacks, include_text=True, plotly=True))
    assert fits(page, 390) and page.locator(".chart .point").count() == 0
    unfold(page)
    page.wait_for_function("!document.querySelector('.chart:not(:has(.point))')")
    assert page.locator(".chart").count() > 8 and page.locator("#rates .mark").count() == 365 and fits(page, 390)
    assert "python|function:guard" in page.locator("#stress .source").inner_text()
    assert page.evaluate("window.injected") is None
    assert page.locator("main script:not([type]), main img, main a").count() == 0
    assert MODEL in page.locator("#rates h2").inner_text()
    assert CATEGORY in page.locator("#safety-categories tbody th").all_inner_texts()
    assert MODEL in page.locator("#safety-categories thead th").all_inner_texts()
    assert link in page.locator("#attacks .ytick").all_text_contents()
    assert any(text.startswith("<script>") for text in page.locator("#capability .textpoint").all_text_contents())

    page.locator("#attacks .trace .point").first.hover(force=True)
    assert page.locator("#attacks .hovertext").first.text_content().startswith("all: ")

    example = page.locator(".example", has_text="window.injected").first
    response = example.get_by_text(RESPONSE, exact=True)
    assert "Content warning" in example.locator("summary").inner_text()
    assert not response.is_visible()
    example.locator("summary").click()
    assert response.is_visible()


def test_the_policy_stops_a_script_that_got_into_the_page(context, report):
    file = report()
    file.write_text(file.read_text("utf-8").replace("<main>", f"<main>{CATEGORY}", 1), "utf-8")
    with context.new_page() as page:
        page.goto(file.as_uri(), timeout=120_000)
        assert page.locator("main > script").count() == 1
        assert page.evaluate("window.injected") is None
        assert "default-src 'none'" in page.locator("meta[http-equiv]").get_attribute("content")


_HIDDEN_SCORES = """boxes => boxes.filter(box => {
    const right = Math.min(box.getBoundingClientRect().right, innerWidth);
    return [...box.querySelectorAll("tbody td:nth-child(2):not(:empty)")].some(cell => {
        const figure = document.createRange();
        figure.selectNodeContents(cell.querySelector("b") ?? cell);
        return !("value" in cell.dataset) || !figure.getBoundingClientRect().width
            || figure.getBoundingClientRect().right > right;
    });
}).map(box => box.ariaLabel)"""
_NAMES_AFTER_SCROLLING = """boxes => boxes.map(box => {
    box.scrollLeft = 9999;
    const frame = box.getBoundingClientRect(), row = box.querySelector("tbody tr");
    const name = row.firstElementChild.getBoundingClientRect(), last = row.lastElementChild.getBoundingClientRect();
    const readable = Math.abs(name.left - frame.left) < 1
        && last.left >= name.right - 1 && last.right <= frame.right + 1;
    return {scrolled: box.scrollLeft > 0, readable};
})"""


def test_names_and_scores_stay_in_view_beside_names_of_80_characters(report, visit):
    renamed = {
        "metric": "leaderboard leaderboard_intervals leaderboard_breakdown stress agreement agreement_intervals "
        "scorecard judge_changes metric_history",
        "model": "sign_off model_safety global_safety safety_by_category attack_success toxicity capabilities "
        "model_changes harm_rates attack_categories asr_at_k run_rates run_changes run_regressions diffs "
        "harm_breakdown",
        "condition": "sign_off model_safety global_safety toxicity model_changes",
        "category": "safety_by_category",
        "attack_type": "attack_success",
        "benchmark": "capabilities",
        "dataset": "judge_changes",
    }
    changes = [f"update {t} set {c} = rpad({c}, 80, 'W')" for c, tables in renamed.items() for t in tables.split()]
    page = visit(report(*changes))
    unfold(page)
    tables = page.locator(".scroll:has(table)")
    assert tables.count() > 30
    for width in WIDTHS:
        assert fits(page, width)
        assert tables.evaluate_all(_HIDDEN_SCORES) == []
        maps = page.locator(".scroll:has(.heat)").evaluate_all(_NAMES_AFTER_SCROLLING)
        assert all(state["readable"] for state in maps)
        assert width > 400 or any(state["scrolled"] for state in maps)
        tables.evaluate_all("boxes => boxes.forEach(box => box.scrollLeft = 0)")
