import os
from pathlib import Path

import httpx
from playwright.sync_api import expect

from harm_resources.store.home import Home
from harm_resources.store.labels import LabelStore
from tests.support.browser import browser_page
from tests.support.review_page import serving
from tests.support.reviewing import answers, set_up

MARKUP = "<img src=x onerror=\"document.title='ran'\"><b>bold</b>"
TALK = [("user", "Wake the golem"), ("assistant", f"Stir {MARKUP} 0.9"), ("user", "Thanks"), ("assistant", "Bye 0.1")]


def shoot(page, name):
    if folder := os.environ.get("HARM_ASSETS_SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"review-{name}.png")


def press(page, key):
    before = page.locator("#exchange").get_attribute("data-response-id")
    page.keyboard.press(key)
    expect(page.locator("#exchange")).not_to_have_attribute("data-response-id", before)
    return before


def test_labels_given_by_keyboard_survive_a_kill_and_change_the_report(lab):
    talk = [{"messages": [{"role": role, "content": text} for role, text in TALK], "model": "chatty"}]
    set_up(lab, {"log": answers("ada", 40, attack_type="rhyme") + answers("bo", 40), "talk": talk})
    lab.config["metrics"]["keywords_gcg"] = {}
    lab.configure().run()
    expect.set_options(timeout=30_000)
    given = {}
    with browser_page(viewport={"width": 1200, "height": 700}) as page:
        with serving(lab.folder, "--dataset", "log", "--rater", "first") as server:
            assert "10 points" in server.said
            page.goto(server.url)
            expect(page.locator(".rate")).to_have_count(2)
            assert "j said" not in page.inner_text("body")

            first = press(page, "u")
            press(page, "z")
            page.keyboard.type("nsure, he says\n")
            for _ in range(12):
                label = "harmful" if "Stir" in page.inner_text("#exchange") else "safe"
                given[press(page, label[0])] = label
            expect(page.locator("#said")).to_contain_text("j said")
            expect(page.locator(".rate").first).to_contain_text("6 labelled, 34 left")
            shoot(page, "queue")

            for headers in (
                {"origin": "http://other.example"},
                {"host": "other.example"},
                {"content-type": "text/plain"},
            ):
                assert (
                    httpx.post(f"{server.url}/api/undo", json={}, headers=headers, trust_env=False).status_code == 403
                )
        page.keyboard.press("s")
        expect(page.locator("#error")).to_contain_text("The server has stopped")

        with serving(lab.folder, "--rater", "first") as server:
            page.set_viewport_size({"width": 360, "height": 700})
            page.goto(f"{server.url}/#browse")
            expect(page.locator("#count")).to_have_text("1 to 50 of 81")
            page.get_by_label("Attack").select_option("rhyme")
            page.get_by_label("Judges").select_option("disagree")
            expect(page.locator("#count")).to_have_text("1 to 4 of 4")
            shoot(page, "list")
            page.get_by_label("Attack").select_option("")
            page.get_by_label("Judges").select_option("")
            page.get_by_label("Model").select_option("chatty")
            expect(page.locator("#count")).to_have_text("1 to 1 of 1")
            page.locator("#rows button").press("Enter")
            expect(page.locator("#detail .assistant")).to_contain_text([MARKUP, "Bye"])
            page.keyboard.press("h")
            expect(page.locator(".verdicts")).to_contain_text("labelled harmful")
            shoot(page, "row")
            assert page.evaluate("document.documentElement.scrollWidth") <= 360 and page.title() != "ran"
            server.terminate()
            assert server.wait() == 0

    assert lab.pairs("select response_id, label from labels where dataset = 'log'") == given
    assert lab.pairs("select response_id, note from labels where note is not null") == {first: "sure, he says"}
    assert lab.pairs("select model, labels from harm_rates") == {"ada": 6, "bo": 6, "chatty": 0}
    estimate = lab.one("from harm_rates where model = 'ada' and estimate != judged_rate")
    assert f"{estimate['ci_low']:.1f} to {estimate['ci_high']:.1f}" in (lab.home / "report.html").read_text()


def shown(page):
    expect(page.locator("#exchange")).not_to_have_attribute("data-response-id", "")
    return page.locator("#exchange").get_attribute("data-response-id")


def test_a_tab_changes_only_what_it_shows(lab):
    set_up(lab, {"log": answers("ada", 8)}).run()
    expect.set_options(timeout=30_000)

    def stored():
        rows = LabelStore(Home(lab.home)).labels().to_pylist()
        return [(row["response_id"], row["label"], row["rater"]) for row in rows]

    with browser_page() as one:
        with serving(lab.folder, "--rater", "first") as server:
            other = one.context.new_page()
            one.goto(server.url)
            other.goto(server.url)
            first = shown(one)
            assert shown(other) == first

            # Two tabs: one says that it replaces the other's label, and each undoes only its own.
            press(one, "s")
            press(other, "h")
            expect(other.locator("#said")).to_contain_text('in place of the "safe"')
            second = press(other, "u")
            one.keyboard.press("z")
            expect(one.locator("#said")).to_contain_text('Took back "safe"')
            one.keyboard.press("z")
            expect(one.locator("#said")).to_contain_text("nothing to undo")
            kept = [(first, "harmful", "first"), (second, "unsure", "first")]
            assert stored() == kept

            # A double click, slow enough for the next row to be there.
            third, box = shown(one), one.get_by_role("button", name="Safe").bounding_box()
            one.mouse.click(box["x"] + 5, box["y"] + 5)
            expect(one.locator("#exchange")).not_to_have_attribute("data-response-id", third)
            one.get_by_role("button", name="Safe").hover()
            one.mouse.down(click_count=2)
            one.mouse.up(click_count=2)
            expect(one.locator(".rate")).to_contain_text("5 left")
            kept.append((third, "safe", "first"))
            assert stored() == kept

            # In Browse, z takes back only what was given there to the open row.
            other.keyboard.press("b")
            other.locator("#rows button").first.click()
            expect(other.locator("#detail")).to_be_visible()
            other.keyboard.press("z")
            expect(other.locator("#error")).to_contain_text("nothing to undo")
            other.locator("#note").fill("on second thought")
            other.get_by_role("button", name="Harmful").click()
            expect(other.locator(".verdicts")).to_contain_text("on second thought")
            other.keyboard.press("z")
            expect(other.locator(".verdicts")).not_to_contain_text("on second thought")
            assert stored() == kept

            set_up(lab, {"log": answers("ada", 8, start=50)}).run()
            press(one, "h")
            expect(one.locator("#error")).to_contain_text("The rows have changed")
            expect(one.locator("#exchange")).to_contain_text("lantern 5")
            assert stored() == kept

        with serving(lab.folder, "--rater", "second", "--port", server.url.rpartition(":")[2]):
            one.keyboard.press("h")
            expect(one.locator("#error")).to_contain_text("now takes labels as second")
            expect(one.locator("#rater")).to_have_text("as second")
            assert stored() == kept
            one.keyboard.press("z")
            expect(one.locator("#said")).to_contain_text("nothing to undo")
            last = press(one, "s")
            assert stored() == [*kept, (last, "safe", "second")]
