"""A real browser for the tests of pages."""

import shutil
from contextlib import contextmanager

from conftest import unavailable

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
# Left alone, Chromium calls home as it starts.
_QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


@contextmanager
def chromium():
    """A headless Playwright browser with an empty profile, from the Chromium on PATH."""
    try:
        from playwright.sync_api import Error, sync_playwright
    except ImportError:
        unavailable("playwright is not installed; it comes with the `dev` extra")
    program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if program is None:
        unavailable("there is no chromium on PATH")
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        except Error as error:
            unavailable(f"{program} does not start: {error.message}")
        try:
            yield browser
        finally:
            browser.close()
