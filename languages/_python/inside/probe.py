"""Report what each assertion of an instrumented test sees. Such a file knows the probe as `_fixmine`."""

from __future__ import annotations

import enum
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Callable

# For each assertion of a test: how many evaluations are reported, and how many more if they fail.
FIRST, FAILING = 100, 50
LONGEST = 2000
# What differs between runs, or is named after the test.
ADDRESS = re.compile(r" at 0x[0-9a-f]+| id='\d+'|[\w.]*<locals>\.")
FOLDER = re.compile(r"/[\w/.-]*pytest-of-[^/]+/pytest-\d+/[\w.-]+")


def tidy(text: str) -> str:
    text = FOLDER.sub("<tmp_path>", ADDRESS.sub("", text))
    text = text if len(text) <= LONGEST else text[:LONGEST] + "…"
    return text.encode("utf-8", "backslashreplace").decode()


def shown(value: Any) -> str:
    """The value as code, where that can be told."""
    try:
        if isinstance(value, enum.Enum):
            return f"{type(value).__name__}.{value.name}"
        if isinstance(value, type) or type(value) in (type(tidy), type(len)):
            return str(value.__name__)
        return tidy(repr(value))
    except Exception:
        return f"<{type(value).__name__}>"


def described(error: BaseException) -> str:
    try:
        return tidy(f"{type(error).__name__}: {error}".rstrip(": "))
    except Exception:
        return type(error).__name__


class Probe:
    def __init__(self, send: Callable[..., None], take_lines: Callable[[], list[tuple[str, int]]]) -> None:
        self.send, self.take_lines = send, take_lines
        self.test = ""
        self.fixtures: set[str] = set()
        self.evaluations: Counter[int] = Counter()
        self.failures: Counter[int] = Counter()
        self.seen: dict[str, Any] = {}

    def start(self, test: str, item: Any) -> None:
        given = getattr(getattr(item, "callspec", None), "params", ())
        self.test, self.fixtures = test, set(getattr(item, "fixturenames", ())).difference(given)
        self.evaluations.clear()
        self.failures.clear()

    def check(self, key: int, names: list[str], catches: Any = None) -> Any:
        """Goes around an assertion. If that fails, the test goes on. A statement in a `try` is one that `catches`."""
        scope = sys._getframe(1).f_locals
        given = {name: shown(scope[name]) for name in names if name in scope and name not in self.fixtures}
        checking = self._checking(
            key, {name: text for name, text in given.items() if "Mock" not in text[:20]}
        )
        return self._catching(checking, catches) if catches else checking

    def saw(self, value: Any) -> Any:
        """Goes around an assertion's subject."""
        self.seen["value"] = shown(value)
        return value

    @contextmanager
    def body(self) -> Iterator[None]:
        """Goes around the code that is expected to raise or warn."""
        try:
            yield
        except BaseException as error:
            self.seen["error"] = described(error)
            raise

    @contextmanager
    def _catching(self, checking: Any, expected: Any) -> Iterator[None]:
        raised = None
        with checking:
            try:
                yield
            except expected as error:
                raised = error
            else:
                raise AssertionError
        if raised is not None:
            raise raised

    @contextmanager
    def _checking(self, key: int, variables: dict[str, str]) -> Iterator[None]:
        seen: dict[str, object] = {"held": True}
        self.seen = seen
        try:
            yield
        except BaseException as error:
            is_failure = isinstance(error, AssertionError) or type(error).__name__ == "Failed"
            if not is_failure and not isinstance(error, (Exception, SystemExit)):
                raise
            seen["held"] = False
            seen.setdefault("failure" if is_failure or "value" in seen else "error", described(error))
            self.failures[key] += 1
        number, lines = self.evaluations[key], self.take_lines()
        self.evaluations[key] += 1
        if number < FIRST or (not seen["held"] and self.failures[key] <= FAILING):
            self.send(
                "observed", test=self.test, key=key, number=number, variables=variables, lines=lines, **seen
            )
