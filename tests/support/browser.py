"""A page in a real browser, driven by Playwright."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def browser_page(**context):
    """A page in the Chromium on PATH, which can reach files and 127.0.0.1 only.

    Keywords go to Playwright's `new_context`: `offline=True`, `viewport={"width": 390, "height": 844}`.
    """
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        reason = "there is no chromium on PATH"
        pytest.fail(reason) if os.environ.get("HARM_ASSETS_REQUIRE_DATA") else pytest.skip(reason)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=_QUIET) as browser,
    ):
        yield browser.new_context(**context).new_page()
