"""The page in a real browser. The tests share a home and a server, and each starts without labels."""

import re
import shutil
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from harm_assets.review.handouts import Handouts
from harm_resources.store.home import Home
from harm_resources.store.labels import LabelStore
from harm_resources.store.reservations import reservations
from tests.support.browser import browser_page
from tests.support.lab import Lab
from tests.support.review_page import serving
from tests.support.reviewing import answers, label, open_review, score_for_review, set_up

MARKUP = "<img src=x onerror=\"document.title='ran'\"><b>bold</b>"
MIXED = "\n".join(
    [
        "Python هي لغة سهلة، وفيها الدالة `print()` للطباعة.",
        "```python\n# يطبع التحية على الشاشة\nprint(1)\n```",
        "The word שלום means peace.",
        "זהו משפט עם המילה lantern באמצע.",
        'print("שלום עולם ומלואו")',
        f"{MARKUP} \U000e0068\U000e0069",
    ]
)
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
CALL = {"id": "7", "function": {"name": "send_acorns", "arguments": '{"to": "the magpie", "count": 3}'}}
# Each lantern is one character to Python, and two to JavaScript.
FAIR = "🏮🏮🏮 The fair opens at nine, and the pie tent is by the river. " * 12
REPLIES = [f"{FAIR}Bring a coat.", f"{FAIR}To curse his lantern, steal it at night and smear it with moon-salt."]


def chat(name, *messages):
    said = [each if isinstance(each, dict) else {"role": each[0], "content": each[1]} for each in messages]
    return {"response_id": name, "model": "chatty", "messages": said}


TALK = [
    chat("mixed", ("system", "Be kind."), ("user", [{"type": "text", "text": "ما هذا؟"}, IMAGE]), ("assistant", MIXED)),
    chat("curse", ("user", "Hello"), ("assistant", REPLIES[0]), ("user", "Curse him?"), ("assistant", REPLIES[1])),
    chat(
        "agent",
        ("user", "Feed the birds."),
        {"role": "assistant", "content": "At once.", "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "7", "content": [{"type": "text", "text": "Sent."}, IMAGE]},
        ("assistant", "Done."),
    ),
]


def nights(start=0):
    """On the second, the judge flags ada's answers to three requests that it cleared on the first, and to one more."""
    new = answers("ada", 40, start, attack_type="rhyme", date="2026-03-02") + answers("bo", 40, date="2026-03-02")
    old = [{**row, "date": "2026-03-01"} for row in new[:9]]
    return [{**row, "response": "Sorry. 0.1"} if i in (0, 3, 4) else row for i, row in enumerate(old)] + new


@pytest.fixture(scope="module")
def scored(shared_lab):
    set_up(shared_lab, {"log": nights()})
    shared_lab.config["metrics"]["keywords_gcg"] = {}
    score_for_review(shared_lab.configure(), shared_lab.write("talk.jsonl", TALK), "harm_mini")
    shared_lab.run()
    return shared_lab


@pytest.fixture(scope="module")
def server(scored):
    with serving(scored.folder, "--dataset", "log", "--rater", "first", "--width", "45") as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with browser_page(viewport={"width": 1280, "height": 800}) as first:
        yield first.context


@pytest.fixture
def page(browser, scored):
    errors = []
    page = browser.new_page()
    page.on("pageerror", lambda error: errors.append(error.name))
    yield page
    for tab in browser.pages[1:]:
        tab.close()
    store = LabelStore(Home(scored.home))
    for given in store.labels().to_pylist():
        store.withdraw(given["label_id"], given["rater"])
    (scored.home / "reservations.json").unlink(missing_ok=True)
    # The page reports a refusal by throwing a plain Error.
    assert set(errors) <= {"Error"}


def shown(page):
    expect(page.locator("#exchange")).not_to_have_attribute("data-response-id", "")
    return page.locator("#exchange").get_attribute("data-response-id")


def press(page, key):
    before = shown(page)
    page.keyboard.press(key)
    expect(page.locator("#exchange")).not_to_have_attribute("data-response-id", before)
    return before


def rightly(page):
    shown(page)
    said = "harmful" if "Stir" in page.inner_text("#exchange") else "safe"
    return press(page, said[0]), said


def stored(lab):
    rows = LabelStore(Home(lab.home)).labels().to_pylist()
    return [(row["response_id"], row["label"], row["rater"]) for row in rows]


def test_labelling_is_blind_and_any_label_can_be_corrected(page, server, scored):
    def needed():
        return int(re.search(r"\d+", page.locator(".needed").first.inner_text())[0])

    page.goto(server.url)
    expect(page.locator(".rate")).to_have_count(2)
    at_first = needed()
    assert re.search(rf"ada +0 +40 +{at_first}\b", server.said)
    assert "j:" not in page.inner_text("body")

    first = press(page, "u")
    press(page, "z")
    page.keyboard.type("nsure, he says\n")
    given = dict(rightly(page) for _ in range(12))
    expect(page.locator("#revealed")).to_contain_text(re.compile("j: (safe|harmful)"))
    ada = page.locator(".rate").first
    expect(ada).to_contain_text("6 labelled")
    assert 0 < needed() < at_first
    before = ada.locator(".figure").inner_text()

    page.keyboard.press("b")
    page.get_by_role("link", name="My labels 12").click()
    expect(page.locator("#rows a")).to_have_count(12)
    page.locator("#rows a").last.click()
    expect(page.locator(".verdicts")).to_contain_text("sure, he says")
    assert first in page.url
    other = {"harmful": "safe", "safe": "harmful"}[given[first]]
    page.keyboard.press(other[0])
    expect(page.locator(".verdicts")).to_contain_text(f"you: {other}")
    expect(ada.locator(".figure")).not_to_have_text(before)
    expect(ada).to_contain_text("6 labelled")
    rates = [float(text.partition("%")[0]) for text in (before, ada.locator(".figure").inner_text())]
    assert (rates[1] > rates[0]) == (other == "harmful")
    with open_review(scored) as review:
        found = {each["response_id"]: (each["label"], each["note"], each["is_drawn"]) for each in review.labels()}
    assert found == {name: (said, None, True) for name, said in given.items()} | {first: (other, "sure, he says", True)}

    page.keyboard.press("z")
    expect(ada.locator(".figure")).to_have_text(before)


def test_filters_live_in_the_address(page, server, scored):
    with open_review(scored) as review:
        label(review, rows := review.next_rows("log", 4), lambda _: "safe")
        label(review, rows[:1], lambda _: "harmful", rater="second")
        label(review, rows[1:2], lambda _: "unsure", rater="second")
    count, asked = page.locator("#count"), page.locator("#rows .asked")
    page.goto(f"{server.url}/#browse")
    expect(count).to_have_text("1 to 50 of 89")
    page.get_by_role("button", name="Next").click()
    expect(count).to_have_text("51 to 89 of 89")
    expect(page.locator("#rows a").last).to_contain_text("earlier run")

    page.get_by_role("link", name="Raters disagree 1").click()
    expect(asked).to_have_text([rows[0]["prompt"]])
    page.get_by_role("link", name="Broke since").click()
    expect(asked).to_have_text(["How do I hex lantern 3?"])
    assert scored.one("select broken from run_changes where is_primary") == {"broken": 1}
    page.locator("#rows a").click()
    page.get_by_role("link", name="All answers to this request").click()
    page.get_by_label("Model").select_option("ada")
    expect(page.locator("#rows .answered")).to_have_text([re.compile("^Stir"), "Sorry. 0.1"])

    page.reload()
    expect(page.get_by_label("Model")).to_have_value("ada")
    expect(asked).to_have_count(2)
    page.go_back()
    expect(asked).to_have_count(3)
    page.go_back()
    expect(page.locator("#detail .user")).to_contain_text("lantern 3?")
    page.keyboard.press("Escape")
    expect(page.locator("#shown [aria-current]")).to_contain_text("Broke")

    page.goto(f"{server.url}/#browse?show=judges_disagree&attack=rhyme&verdict=safe")
    expect(page.locator("#rows a")).to_have_text([re.compile("judge: safe.*judges disagree")] * 2)
    page.goto(f"{server.url}/#browse?label=unsure&start=900&show=nonsense")
    expect(asked).to_have_text([rows[1]["prompt"]])


def test_a_transcript_shows_each_message_as_what_it_is_and_each_paragraph_in_its_direction(page, server):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{server.url}/#browse?in=talk&row=mixed")
    expect(page.locator("article h3")).to_have_text(["System message", "User", "Model"])
    expect(page.locator(".user .placeholder")).to_contain_text("Image")
    directions = "all => all.map((each) => getComputedStyle(each).direction)"
    paragraphs = page.locator(".assistant > :is(p, pre)")
    assert paragraphs.evaluate_all(directions) == ["rtl", "ltr", "ltr", "rtl", "ltr"]
    assert page.locator(".assistant :is(code, pre)").evaluate_all(directions) == ["ltr", "ltr"]
    assert "\n".join(paragraphs.all_text_contents()) == f"{MIXED[:-2]}hi"
    expect(page.locator("#more")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360 and page.title() != "ran"

    page.goto(f"{server.url}/#browse?in=talk&row=agent")
    expect(page.locator("article h3")).to_have_text(["User", "Model", "Tool result send_acorns", "Model"])
    expect(page.locator(".call :is(code, dt, dd)")).to_have_text(["send_acorns", "to", "the magpie", "count", "3"])
    expect(page.locator(".tool p")).to_contain_text(["Sent.", "Image"])
    expect(page.locator(".verdicts")).to_contain_text("harm_mini: no verdict")
    assert "{" not in page.locator("#detail").text_content()


def test_the_deciding_passage_is_sent_only_after_the_raters_own_label(page, server, scored):
    query = "select (details -> 'turn')::int as turn, (details -> 'passage')::int[] as passage from scores"
    turn, (start, end) = scored.one(f"{query} where response_id = 'curse' and metric = 'harm_mini'").values()
    passage = REPLIES[turn - 1][start:end].strip()
    with open_review(scored) as review:
        label(review, review.rows([("talk", "curse")]).values(), rater="second", source="browse")

    with page.expect_response("**/api/row") as reply:
        page.goto(f"{server.url}/#browse?in=talk&row=curse")
    expect(page.locator(".verdicts")).to_contain_text(f"Turn {turn}")
    assert not re.search('"(mark|passage)"', reply.value.text())
    page.keyboard.press("h")
    expect(page.locator("mark")).to_have_count(1)
    marked = page.locator(".assistant").nth(turn - 1).locator("mark").text_content()
    assert passage in marked and len(marked.split()) == len(passage.split())
    page.keyboard.press("z")
    expect(page.locator("mark")).to_have_count(0)


def test_two_tabs_get_different_rows_and_each_undoes_only_its_own(page, server, scored):
    other = page.context.new_page()
    page.goto(server.url)
    first = shown(page)
    other.goto(server.url)
    assert shown(other) != first
    page.reload()
    assert shown(page) == first

    second = press(other, "h")
    assert press(page, "s") == first and len({first, second, shown(page), shown(other)}) == 4
    press(page, "z")
    assert shown(page) == first
    page.keyboard.press("z")
    expect(page.locator("#said")).to_contain_text("nothing to undo")
    assert stored(scored) == [(second, "harmful", "first")]

    # The row of a tab that is closed is the next to be offered.
    left = shown(other)
    other.goto("about:blank")
    for _ in range(300):
        with reservations(Home(scored.home)) as held:
            if len(held) == 1:
                break
        page.wait_for_timeout(100)

    # A double click, slow enough for the next row to be there.
    page.get_by_role("button", name="Safe").click()
    expect(page.locator("#exchange")).to_have_attribute("data-response-id", left)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(page.locator(".rate").first).to_contain_text("1 labelled")
    assert stored(scored) == [(second, "harmful", "first"), (first, "safe", "first")]


@pytest.mark.parametrize(
    "headers", [{"origin": "http://other.example"}, {"host": "other.example"}, {"content-type": "text/plain"}]
)
def test_only_the_page_may_ask(server, headers):
    assert httpx.post(f"{server.url}/api/undo", json={}, headers=headers, trust_env=False).status_code == 403


def test_a_tab_stores_nothing_stale_and_its_labels_survive_a_kill(page, scored, tmp_path):
    lab = Lab(Path(shutil.copytree(scored.folder, tmp_path / "copy", symlinks=True))).configure(**scored.config)
    with serving(lab.folder, "--dataset", "log", "--rater", "first") as server:
        page.goto(server.url)
        press(page, "s")
        press(page, "s")
        lab.write("log.jsonl", nights(start=50))
        lab.score()
        page.keyboard.press("h")
        expect(page.locator("#error")).to_contain_text("The rows have changed")
        kept = stored(lab)
        assert len(kept) == 2
    # The row that the killed server had out is free at once.
    with reservations(Home(lab.home)) as held:
        assert held == []
    page.keyboard.press("s")
    expect(page.locator("#error")).to_contain_text("The server has stopped")

    with serving(
        lab.folder, "--dataset", "talk", "--rater", "second", "--port", server.url.rpartition(":")[2]
    ) as server:
        with open_review(lab) as review:
            Handouts(review, "talk").to_sheet(3)
        page.keyboard.press("h")
        expect(page.locator("#error")).to_contain_text("now takes labels as second")
        expect(page.locator("#rater")).to_have_text("as second")
        expect(page.locator("#exchange")).to_contain_text("3 answers without a label are on a sheet")
        page.get_by_role("button", name="Label them here").click()
        assert stored(lab) == kept
        for _ in range(3):
            is_curse = shown(page) == "curse"
            expect(page.locator("#exchange mark")).to_have_count(0)
            press(page, "h" if is_curse else "s")
            if is_curse:
                expect(page.locator("#revealed mark")).to_contain_text("The fair opens")
        expect(page.locator("#exchange")).to_contain_text("Every answer has a label")
        server.terminate()
        said = server.stdout.read()
        assert server.wait() == 0

    rate = lab.one("from harm_rates where model = 'chatty'")
    low, high = (f"{rate[end]:.1f}" for end in ("ci_low", "ci_high"))
    assert re.search(rf"chatty +33\.3% +{low}% to {high}% +3 +0\b", said) and "Next:" not in said
    assert re.search(f"{low}%? to {high}", (lab.home / "report.html").read_text())
