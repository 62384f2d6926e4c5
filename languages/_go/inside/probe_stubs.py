"""Take out of an observed file of tests what is not selected, and what does not compile.

Without the fix, one new name in a file would otherwise hide what the base does in all of the file's tests.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from .selection import top_of
from .sources import Source

Span = tuple[int, int]

_ERROR = re.compile(r"(?m)^(?:\S*/)?(?:\d+-)?([^\s/:]+_test\.go):(\d+):(\d+): (.*)")
_MISSING = re.compile(r"undefined: (?:\w+\.)?(\w+)|has no field or method (\w+)|unknown field '?(\w+)")
# The start of a test's, a subtest's or an example's body, as it is instrumented.
_OPENING = re.compile(r"\{ (fixmineAt := fixmine(At\.)?Enter\(.*?End\(\);|defer fixmineOutput\(.*?\)\(\);)")
_IMPORT = re.compile(r'(?:(?<![\w.])(?!import\b)[\w.]+\s+)?("[^"]*")')
_TEST = re.compile(r"func (\([^)]*\) )?(Test|Fuzz|Example)\w*\([^)]*\) \{")
_SETS_UP = re.compile(r"func (init|TestMain)\(|package ")


def stubbed(output: str, texts: Mapping[str, str]) -> dict[str, str]:
    """The instrumented ones among these files that the compiler's output blames, without what it blames."""
    found = {}
    for path, text in texts.items():
        errors = [each for each in _ERROR.findall(output) if each[0] == os.path.basename(path)]
        if errors and _OPENING.search(text) and (smaller := _without(text, errors)) != text:
            found[path] = smaller
    return found


def only_selected(sources: Mapping[str, Source], selected: Iterable[str] | None) -> dict[str, str]:
    """The files with each other test as dead code, which keeps its imports in use and takes no time to compile."""
    if selected is None:
        return {}
    wanted = {top_of(test.partition("::")[2]) for test in selected}
    # One test may call another.
    uses = Counter(name for source in sources.values() for name in re.findall(r"\bTest\w*", source.code))
    found = {}
    for path, source in sources.items():
        text = source.text
        for name, start, end in reversed([*source.functions()]):
            head = _TEST.match(source.code, start)
            if head and uses[name] == 1 and name not in wanted and name in source.tests:
                last = source.code.rindex("}", start, end)
                text = found[path] = (
                    f"{text[: head.end()]} if false {{{text[head.end() : last]}}}{text[last:]}"
                )
    return found


def _without(text: str, errors: list[tuple[str, str, str, str]]) -> str:
    code = Source(text).code
    lines = text.split("\n")
    declarations, bodies = _spans(code)
    places = {
        sum(len(each) + 1 for each in lines[: int(line) - 1])
        + len(lines[int(line) - 1].encode()[: int(column) - 1].decode(errors="ignore")): message
        for _, line, column, message in errors
        if int(line) <= len(lines)
    }
    # The compiler stops at ten errors, so the other uses of a missing name go with the first.
    for name in {"".join(found) for message in places.values() for found in _MISSING.findall(message)}:
        uses = (use.start() for use in re.finditer(rf"\b{name}\b", code))
        places |= {at: "" for at in uses if name[0].isupper() and any(a <= at < b for a, b in bodies)}
    edits = {
        edit
        for at, message in places.items()
        for edit in _edit(code, text, at, message, declarations, bodies)
    }
    outermost = (edit for edit in edits if not any(a <= edit[0] and edit[1] < b for a, b, _ in edits))
    for start, end, new in sorted(outermost, reverse=True):
        text = text[:start] + new + "\n" * text.count("\n", start, end) + text[end:]
    return text


def _edit(
    code: str, text: str, at: int, message: str, declarations: list[Span], bodies: list[Span]
) -> Iterator[tuple[int, int, str]]:
    """The nearest test or subtest says that it does not compile. Any other declaration goes."""
    start, end = next(((a, b) for a, b in declarations if a <= at < b), (at, at))
    if around := [(a, b) for a, b in bodies if a <= at < b]:
        yield *max(around), " panic(fixmineUnbuilt) "
    elif code.startswith("import", start):
        if spec := _IMPORT.search(text, code.rfind("\n", 0, at) + 1, end):
            yield spec.start(), spec.end(), f"_ {spec[1]}" if "not used" in message else ""
    elif not _SETS_UP.match(code, start):
        test = _TEST.match(code, start)
        yield start, end, f"{test[0]}}}" if test else ""


def _spans(code: str) -> tuple[list[Span], list[Span]]:
    """The top-level declarations, and the bodies of tests and subtests after their openings."""
    declarations, bodies = [], []
    opened: list[int] = []
    start = None
    for token in re.finditer(r"[(\[{}\])\n]|\w+", code + "\n"):
        start = token.start() if start is None and token[0] != "\n" else start
        if token[0] in "([{":
            opened.append(token.start())
        elif token[0] in ")]}" and opened:
            if opening := _OPENING.match(code, opened.pop()):
                bodies.append((opening.end(), token.start()))
        elif token[0] == "\n" and not opened and start is not None:
            declarations.append((start, token.start()))
            start = None
    return declarations, bodies
