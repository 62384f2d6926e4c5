"""Run the real `fixmine review`, and open its page in a browser."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

import requests


class Client:
    """Requests to a review page at the address that was printed, as its script makes them."""

    def __init__(self, url):
        self.url = url
        parts = urlsplit(url)
        self.origin, self.port = f"http://{parts.netloc}", parts.port
        self.token = parts.query.removeprefix("token=")

    def request(self, method, path, **options):
        with requests.Session() as session:
            session.trust_env = False
            options = {"params": {"token": self.token}, "timeout": 60, **options}
            return session.request(method, self.origin + path, **options)

    def get(self, path="/", **options):
        return self.request("GET", path, **options)

    def post(self, path, body, **options):
        return self.request("POST", path, json=body, **options)


class ReviewCommand(Client):
    def __init__(self, process):
        self.process = process
        printed = ""
        # The pipe stays open, so this ends only if the command flushes what it prints.
        while not printed.endswith("}\n"):
            line = process.stdout.readline()
            assert line, process.stderr.read()
            printed += line
        self.printed = json.loads(printed)
        super().__init__(self.printed["url"])

    def kill(self):
        self.process.kill()
        self.process.wait()

    def interrupt(self):
        """Press Ctrl-C. Returns the exit status, and what it wrote to standard error."""
        self.process.send_signal(signal.SIGINT)
        _, errors = self.process.communicate(timeout=60)
        return self.process.returncode, errors


@contextmanager
def review_command(*arguments, cwd):
    """`fixmine review ARGUMENTS --json`, once it has printed its address."""
    # A child inherits an ignored SIGINT, as a test run in the background has it, but not a handled one.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        process = subprocess.Popen(
            [sys.executable, "-m", "fixmine.cli", "review", *map(str, arguments), "--json"],
            cwd=cwd,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
    finally:
        signal.signal(signal.SIGINT, handler)
    with process:
        try:
            yield ReviewCommand(process)
        finally:
            process.kill()


@contextmanager
def open_page(browser, url, width=1366, height=768):
    """A tab at this address. It fails on a script error, a breach of the policy, or a request to anywhere else."""
    page, problems = browser.new_page(viewport={"width": width, "height": height}), []
    origin = Client(url).origin
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("console", lambda said: "Content Security Policy" in said.text and problems.append(said.text))
    page.on("request", lambda sent: sent.url.startswith(f"{origin}/") or problems.append(sent.url))
    try:
        page.goto(url)
        yield page
    finally:
        page.close()
    assert problems == []


def press(page, *keys):
    """Press each key, and wait after each until the page no longer says that it is busy."""
    for key in keys:
        page.keyboard.press(key)
        settle(page)


def settle(page):
    page.wait_for_selector("body:not([aria-busy=true])")
