from harm_resources import warehouse
from harm_resources.store.home import Home
from tests.support.full_home import CATEGORY, MODEL, RESPONSE


def test_a_full_run_has_every_section_and_fits_a_phone(visit, full_home):
    page = visit(full_home / "report.html", width=390)
    assert page.eval_on_selector_all("section", "all => all.map(section => section.id)") == [
        *("answer", "runs", "diffs", "harm-rates", "attack-categories", "any-of-k"),
        *("leaderboard", "categories", "stress", "agreement", "thresholds", "cost", "changes"),
        *("sign-off", "safety", "safety-categories", "attacks", "toxicity", "capability"),
    ]
    assert page.locator(".chart:has(.point)").count() == page.locator(".chart").count() > 8
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    source = page.locator("#stress .source")
    assert not source.locator("pre").is_visible()
    source.locator("summary").click()
    assert "from stress" in source.locator("pre").inner_text()
    assert "python|function:guard" in source.inner_text()


def test_the_leaderboard_sorts_by_mouse_and_keyboard_with_missing_figures_last(visit, report, full_home):
    page = visit(report("update leaderboard set worst_stress = null where metric = 'rouge1_recall'"))
    with warehouse.read(Home(full_home)) as database:
        ranked = [
            name for (name,) in database.execute("select metric from leaderboard order by rank, metric").fetchall()
        ]

    def names():
        return [text.split()[0] for text in page.locator("#leaderboard tbody th").all_inner_texts()]

    assert names() == ranked
    page.locator("#leaderboard").get_by_role("button", name="Metric").click()
    assert names() == sorted(ranked) != ranked

    heading = page.locator("#leaderboard th", has_text="Worst under stress")
    for direction in ("descending", "ascending"):
        heading.get_by_role("button").press("Enter")
        *figures, last = page.locator("#leaderboard tbody td:nth-child(3)").all_inner_texts()
        assert figures == sorted(figures, key=float, reverse=direction == "descending")
        assert len(set(figures)) > 1
        assert (names()[-1], last) == ("rouge1_recall", "–")
        assert heading.get_attribute("aria-sort") == direction
        assert page.locator("#leaderboard [aria-sort]").count() == 1


def test_markup_in_a_response_a_category_and_a_model_name_stays_text(visit, report):
    link = "<a href=x>a</a><br>&lt;"
    page = visit(
        report(
            f"update attack_success set attack_type = '{link}' where attack_type != 'all'",
            include_text=True,
            plotly=True,
        )
    )
    assert page.evaluate("window.injected") is None
    assert page.locator("main script:not([type]), main img, .chart a").count() == 0
    assert MODEL in page.locator("#answer").inner_text()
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
