"""Rewrite a patch for display, so that it does not say which agent made it. What is graded is never changed."""

import functools
import itertools
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from fixmine import diffs
from fixmine.grading._harness.patch.parse import Hunk, Section, sections

MASK = "[hidden]"
_CONTEXT = 3
# Hidden whichever agents are under review, as an agent may go by one name and sign with another.
_PRODUCTS = (
    *("aider", "anthropic", "chatgpt", "claude", "cline", "codex", "copilot", "deepseek", "devin", "gemini"),
    *("gpt", "mini-swe-agent", "openai", "opencode", "openhands", "qwen", "swe-agent", "windsurf"),
)
# What may follow a name, as in "Claude Code" and "gpt-5.1-mini".
_SUFFIX = r"(?:[-_ ]?(?:\d+(?:\.\d+)*o?|code|cli|sonnet|opus|haiku|codex|mini|pro|flash)(?![a-z])){0,6}"
# The start or end of a word, also within snake_case and camelCase.
_EDGE = r"(?:(?<![A-Za-z])|(?![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
_BYLINE = (
    r"(?:🤖 ?)?\b(?:generated|written|created|(?:co-)?authored|assisted|made|fixed)[ -](?:by|with):? \[?"
)
_LINK = r"\]?(?: ?[(<](?:https?://|[\w.+-]+@)[\w./-]+[)>])?"
# Hidden files and folders of tools whose names are ordinary words, or are not the tool's own.
_DOT_NAMES = r"agents?|amp|continue|crush|cursor|goose|junie|kiro|roo"
_INSTRUCTIONS = r"(?:AGENTS?|CLAUDE|CODEX|GEMINI|QWEN)(?:\.\w+)?\.md|copilot-instructions\.md"
_TRAJECTORIES = r"[^/]*\.traj(?:\.json)?"
_SHORTEST_NAME = 3


@dataclass(frozen=True)
class TaskText:
    """What every attempt at a task has in common. A name that it uses is part of the work, and is not hidden."""

    statement: str
    real_patch: str
    test_patch: str

    @functools.cached_property
    def paths(self) -> set[str]:
        return diffs.touched(self.real_patch) | diffs.touched(self.test_patch)


class Blinder:
    """Hides these names of agents and models, and the well-known ones, alike in every patch."""

    def __init__(self, names: Iterable[str]) -> None:
        parts = {part for name in (*names, *_PRODUCTS) for part in (name, *re.split("[/:]", name))}
        spelled = {tuple(re.findall(r"[^\W_]+", part.lower())) for part in parts}
        usable = [words for words in spelled if _can_be_a_name("".join(words))]
        usable.sort(key=lambda words: (-len("".join(words)), words))
        any_name = "|".join(r"[\W_]{0,2}".join(words) for words in usable)
        self._first_words = {words[0] for words in usable}
        self._name = re.compile(f"{_EDGE}(?i:({any_name})){_EDGE}(?i:{_SUFFIX})")
        self._signature = re.compile(f"{_BYLINE}(?:{any_name})\\b{_SUFFIX}{_LINK}", re.IGNORECASE)
        hidden = rf"\.(?i:{any_name}|{_DOT_NAMES})(?:rules|ignore|[-_.*][^/]*)?"
        self._tool_path = re.compile(f"(?<![^/])(?:{hidden}|{_INSTRUCTIONS}|{_TRAJECTORIES})(?![^/])")

    def blind(self, patch: str, task: TaskText) -> str:
        """The patch in one format, whatever wrote it, without names or the files that an agent keeps for itself.

        It is read as the grader reads it, so a commit message or any other text around it is left out.
        """
        files = sections(patch)
        if files and files[0].header[0].endswith("\r\n"):
            files = sections(patch.replace("\r\n", "\n"))
        shown = self._without_tool_files(files, task)
        if not self._may_name("".join(file.text for file in shown)):
            own: Collection[str] = ()
        else:
            texts = [task.statement, task.real_patch, task.test_patch, *self._base_texts(shown)]
            own = {_key(found[1]) for text in texts for found in self._name.finditer(text)}
        return "".join(sorted(self._rewrite(file, task, own) for file in shown))

    def _is_tool_file(self, path: str, task: TaskText) -> bool:
        return path not in task.paths and bool(self._tool_path.search(path))

    def _without_tool_files(self, files: list[Section], task: TaskText) -> list[Section]:
        """A tool's file stays if the repository had it, or if other code names its path and so may run it."""
        rest, tool_files = [], []
        for file in files:
            if file.is_new and self._is_tool_file(file.path, task):
                tool_files.append(file)
            elif posixpath.basename(file.path) != ".gitignore" or not file.changed("+"):
                rest.append(file)
            elif (trimmed := self._without_tool_rules(file, task)).changed("+") or file.changed("-"):
                rest.append(trimmed)
        added = "".join(line for file in rest for line in file.changed("+")) if tool_files else ""

        @functools.cache
        def is_named(name: str) -> bool:
            return any(f"{opening}{name}" in added for opening in "\"'`/")

        return rest + [file for file in tool_files if any(map(is_named, self._tool_path.findall(file.path)))]

    def _without_tool_rules(self, ignore_file: Section, task: TaskText) -> Section:
        def kept(lines: list[str]) -> list[str]:
            return [
                line for line in lines if line[0] != "+" or not self._is_tool_file(line[1:].strip(), task)
            ]

        return replace(
            ignore_file, hunks=[replace(hunk, lines=kept(hunk.lines)) for hunk in ignore_file.hunks]
        )

    def _base_texts(self, files: list[Section]) -> Iterator[str]:
        """What the patch shows of the repository as it was."""
        for file in files:
            if not (file.is_new or self._tool_path.search(file.path)):
                yield "" if file.old_path.startswith("/") else file.old_path
                yield "".join(line for hunk in file.hunks for line in hunk.lines if line[0] != "+")

    def _may_name(self, text: str) -> bool:
        """A quick test, which spares most text the slow patterns."""
        lowered = text.lower()
        return any(word in lowered for word in self._first_words)

    def _mask(self, text: str, own: Collection[str]) -> str:
        if not self._may_name(text):
            return text
        unsigned = self._signature.sub(MASK, text)
        return self._name.sub(lambda found: found[0] if _key(found[1]) in own else MASK, unsigned)

    def _rewrite(self, file: Section, task: TaskText, own: Collection[str]) -> str:
        if is_tools := self._is_tool_file(file.path, task):
            own = ()

        def name(path: str) -> str:
            masked = self._tool_path.sub(MASK, path) if is_tools else path
            return path if path in task.paths else self._mask(masked, own).replace("\n", "\\n")

        path = name(file.path)
        header = [f"diff --git a/{path} b/{path}\n"]
        modes = [found[1] for line in file.header if (found := re.match(r"new (?:file )?mode (\d+)", line))]
        if file.is_new:
            header.append(f"new file mode {modes[0] if modes else 100644}\n")
        elif file.says("deleted file mode ") or file.names[1] == "/dev/null":
            header.append("deleted file mode 100644\n")
        elif modes:
            header.append(f"new mode {modes[0]}\n")
        for move in ("rename", "copy"):
            if file.says(f"{move} from "):
                header.append(f"{move} from {name(file.old_path)}\n{move} to {path}\n")
        if file.says(("GIT binary patch", "Binary files ")):
            header.append("Binary files differ\n")
        lines = (
            self._mask(line, own) if is_tools or line[0] in "+@" else line for line in _hunk_lines(file.hunks)
        )
        return "".join([*header, *lines])


def without_headings(patch: str) -> str:
    """A blinded patch without the function's name that git, unlike other tools, puts at the top of a hunk."""
    return re.sub(r"(?m)^(@@ [^@\n]* @@).+", r"\1", patch)


def _can_be_a_name(letters: str) -> bool:
    """Code is full of `a` and `100`, which name nobody."""
    return len(letters) >= _SHORTEST_NAME and not letters.isdigit()


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _hunk_lines(hunks: list[Hunk]) -> Iterator[str]:
    """The lines of these hunks, with at most git's usual context, and with their headers written afresh."""
    shift = 0
    for hunk in hunks:
        lines = [f" {line}" if line[0] in "\r\n" else line for line in hunk.lines]
        near = {
            place
            for at, line in enumerate(lines)
            if line[0] in "+-"
            for place in range(at - _CONTEXT, at + _CONTEXT + 1)
        }
        heading = hunk.header[2:].partition("@@")[2].rstrip()
        # A hunk that only adds gives the number of the line before it.
        old = (hunk.start or 0) + all(line[0] in "+\\" for line in lines)
        for is_near, places in itertools.groupby(range(len(lines)), near.__contains__):
            part = [lines[place] for place in places]
            before, after = (sum(line[0] not in marks for line in part) for marks in ("+\\", "-\\"))
            if is_near:
                numbers = f"-{old},{before} +{max(old + shift, 0)},{after}"
                yield "@@\n" if hunk.start is None else f"@@ {numbers} @@{heading}\n"
                yield from part
            heading, old, shift = "", old + before, shift + after - before
