"""What a file of code imports, names and defines.

Python, JavaScript and TypeScript are read by their tokens, so that no version of their syntax is too old or too new.
Of other languages only the strings are read. The grader's program imports this module, so it uses the standard
library alone.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

_SCRIPT = re.compile(r"\.([cm]?[jt]sx?|vue|svelte)$")
_STRING = r"""(?<!\\)(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')"""
_PYTHON_TOKEN = re.compile(rf"""(?s)#[^\n]*|\"\"\".*?(?<!\\)\"\"\"|'''.*?(?<!\\)'''|{_STRING}""")
_SCRIPT_TOKEN = re.compile(
    rf"(?s)(?<![\\:])//[^\n]*|(?<!\\)/\*.*?(?:\*/|\Z)|(?<!\\)`(?:[^`\\]|\\.)*`|{_STRING}"
)
_SHORT_STRING = re.compile(r"""(?:["'`]|//go:embed )([\w@~#.:*${}%/ +-]{1,200})(?=["'`\n])""")
_PYTHON_IMPORT = re.compile(
    r"(?m)^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^()]*\)|(?:[^\n;\\]|\\\r?\n)+)"
)
_IMPORT_CALL = re.compile(r"""\b(?:import_module|__import__)\(\s*["']([\w.]+)["']""")
_DOTTED = re.compile(r"[A-Za-z_]\w*(?:\.\w+)+(?=$|:\w)")
_SCRIPT_IMPORT = re.compile(r"""\b(?:from|import|require)\s*(?:\(\s*)?["'`]([^"'`\n]+)["'`]""")
_PYTHON_RUNNER = re.compile(r"(_?pytest|unittest|nose2?|hypothesis|django\.test|twisted\.trial)(\.|$)")
_SCRIPT_RUNNER = re.compile(
    r"(vitest|mocha|jest|chai|ava|tape?|uvu|expect|node:test|bun:test|@jest|@testing-library|@playwright/test)(/|$)"
)
_PYTHON_TEST = re.compile(r"(?m)^[ \t]*(?:async +)?def +(test\w*)")
_PLAIN_PYTHON_TEST = re.compile(
    r"(?m)^[ \t]*(?:async +)?def +test\w*\((?:self)?\).*\n(?:.*\n){0,20}?[ \t]+assert\b"
)
_SCRIPT_TEST = re.compile(r"""(?m)^[ \t]*(?:await )?(?:it|test|specify)(?:\.\w+)*\(\s*(["'`].*?["'`])\s*,""")

_DEFINITION = re.compile(
    r"(?:@.*\n)*(?:export\s+(?:default\s+)?)?(?:(?:async\s+)?(?:def|function\*?|class)\s+([\w$]+)"
    r"|(?:(?:const|let|var)\s+|(?:module\.)?exports\.)?([\w$]+)\s*(?::[^=\n]+)?=)"
)
_PASSED_ON = re.compile(
    r"(?m)^[ \t]*(from [\w.]+ import (\([^()]*\)|.*)|(import|export|const|module\.exports =) \{[^{}]*\}.*"
    r"|(export default|(module\.)?exports(\.\w+)? =) (require\([^()]*\)\.)?[A-Za-z_$][\w$.]*;?[ \t\r]*$)"
    r"""|["']\w+["']"""
)
_TOP_LINE = re.compile(r"(?m)^(?:@.*\n)*[^\s)\]}].*")
_ASSERTS = re.compile(r"\bassert|AssertionError|\bexpect\(|\bpytest\.(fail|raises)")
_ASSERTION_NAME = re.compile(r"_?(assert|expect)([A-Z_]|$)")
_ASSERTION_METHOD = re.compile(r"(?m)^[ \t]+(def |static )?assert[A-Z_]\w*\(.*[:{][ \t]*$")
# A line that gives no value and changes nothing outside its function.
_ONLY_CHECKS = re.compile(
    r"""\s*($|["'{}.]|return;?\s*$|\w+(, \w+)* = |(await )?[\w.]*(assert|expect|fail)"""
    r"|(raise|throw|if|elif|else|for|with|try|except|const|let|var|import|from|pass|continue)\b)"
)
_BRACKETS = re.compile(r"\([^()]*\)")


@dataclass(frozen=True)
class Module:
    """`imports` are as written, with each name of a `from` import joined on. `words` are the parts of both sets."""

    imports: frozenset[str] = frozenset()
    strings: frozenset[str] = frozenset()
    words: frozenset[str] = frozenset()
    # It holds tests, or imports a test runner.
    uses_runner: bool = False
    # Strings that a framework might import, such as `shop.urls`.
    dotted: frozenset[str] = frozenset()


class Definition(NamedTuple):
    """A function, class or variable at the top of a file. `code` has no comments, and its strings are blank."""

    name: str
    start: int
    end: int
    code: str

    @property
    def is_assertion(self) -> bool:
        """Whether all that it is for is to fail a test."""
        head, _, body = _without_brackets(self.code).partition("\n")
        if re.search(r"\bclass\b", head):
            return bool(_ASSERTION_METHOD.search(self.code))
        if _ASSERTION_NAME.match(self.name) and "()" in head:
            return True
        return bool(
            "()" in head and _ASSERTS.search(body) and all(map(_ONLY_CHECKS.match, body.splitlines()))
        )


def is_python(path: str) -> bool:
    return path.endswith((".py", ".pyi"))


def is_script(path: str) -> bool:
    """Whether this file is in JavaScript or TypeScript."""
    return bool(_SCRIPT.search(path))


def without_comments(path: str, text: str) -> str:
    """The text with its comments and docstrings made blank, so that every position stays."""
    return _blanked(path, text, strings=False)


def without_exports(code: str) -> str:
    """The code, less the places where a name is only imported or passed on."""
    return _PASSED_ON.sub("", code)


def scan(path: str, text: str) -> Module:
    code = without_comments(path, text)
    strings = frozenset(_SHORT_STRING.findall(code))
    imports: set[str] = set()
    dotted: set[str] = set()
    uses_runner = False
    if is_python(path):
        imports = set(_python_imports(code))
        uses_runner = any(map(_PYTHON_RUNNER.match, imports)) or bool(_PLAIN_PYTHON_TEST.search(code))
        dotted = {found[0] for found in map(_DOTTED.match, strings) if found}
        if "_APPS" in code:
            # Django imports its apps by their bare names.
            dotted |= set(filter(str.isidentifier, strings))
    elif is_script(path):
        imports = set(_SCRIPT_IMPORT.findall(code))
        uses_runner = any(map(_SCRIPT_RUNNER.match, imports)) or bool(_SCRIPT_TEST.search(code))
    parts = frozenset(words(" ".join(imports | strings)))
    return Module(frozenset(imports), strings, parts, uses_runner, frozenset(dotted))


def words(text: str) -> list[str]:
    return re.findall(r"[\w-]+", text)


def imports_runner(path: str, text: str) -> int:
    """How many of a test runner's modules this file imports."""
    code = without_comments(path, text)
    if is_python(path):
        return sum(1 for name in _python_imports(code) if _PYTHON_RUNNER.match(name))
    return sum(1 for name in _SCRIPT_IMPORT.findall(code) if _SCRIPT_RUNNER.match(name))


def names_of_tests(path: str, text: str) -> set[str]:
    """The functions or titles of the tests that a file defines."""
    code = without_comments(path, text)
    if is_python(path):
        return set(_PYTHON_TEST.findall(code))
    return {title[1:-1] for title in _SCRIPT_TEST.findall(code)}


def definitions(path: str, text: str) -> list[Definition]:
    """Each reaches to the next line that starts at the margin."""
    code = _blanked(path, text, strings=True)
    starts = [line.start() for line in _TOP_LINE.finditer(code)]
    found = []
    for start, end in zip(starts, [*starts[1:], len(code)], strict=False):
        own = code[start:end].rstrip()
        if (head := _DEFINITION.match(own)) and not _PASSED_ON.fullmatch(own):
            found.append(
                Definition(head[1] or head[2], start, start + len(own), re.sub(r"^(@.*\n)+", "", own))
            )
    return found


def _python_imports(code: str) -> Iterator[str]:
    for source, listed in _PYTHON_IMPORT.findall(code):
        names = re.findall(r"([\w.*]+)(?:\s+as\s+\w+)?", listed)
        prefix = source if source.endswith(".") or not source else f"{source}."
        yield from (prefix + name for name in names)
    yield from _IMPORT_CALL.findall(code)


def _blanked(path: str, text: str, *, strings: bool) -> str:
    def blank(token: re.Match[str]) -> str:
        found = token[0]
        line = (
            text[text.rfind("\n", 0, token.start()) + 1 : token.start()]
            if found[:3] in ('"""', "'''")
            else "x"
        )
        if found[0] in "#/" or line.strip() in ("", "r"):
            return re.sub(r"[^\n]", " ", found)
        return found[0] + " " * (len(found) - 2) + found[-1] if strings else found

    if not (is_python(path) or is_script(path)):
        return text
    return (_PYTHON_TOKEN if is_python(path) else _SCRIPT_TOKEN).sub(blank, text)


def _without_brackets(code: str) -> str:
    """With each outermost pair of round brackets emptied, so that a statement is one line."""
    count = 1
    while count:
        code, count = _BRACKETS.subn("\0", code)
    return code.replace("\0", "()")
