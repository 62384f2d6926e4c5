"""Filter changes one by one: skip each with a reason, or make it a candidate."""

import fnmatch
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from fixmine.errors import Dropped
from fixmine.mining._filtering import change_type, split_patch
from fixmine.mining._filtering.cosmetic import cosmetic
from fixmine.mining._filtering.file_sorter import FileSorter
from fixmine.mining._filtering.ungradable import may_have_browser_tests, why_ungradable
from fixmine.mining._git.blobs import Blobs
from fixmine.mining._git.changed_files import File, Files, diffs, kinds
from fixmine.mining._git.mirror import Mirror
from fixmine.mining._history import merge_messages, patch_id
from fixmine.mining._history.patch_id import Identity
from fixmine.mining._history.reverts import Reverts
from fixmine.mining._history.walk import Change
from fixmine.mining._statement import changelog
from fixmine.mining._statement.clean import clean_title
from fixmine.mining._statement.compose import Sources, title_of
from fixmine.mining._statement.docstrings import documentation
from fixmine.mining.forges._client import Request
from fixmine.mining.forges._issue_text import PullRequestText
from fixmine.records import Candidate, ChangeType
from fixmine.settings import Mining, Overrides, Repository

_PICKED = re.compile(r"cherry[- ]picked from commit ([0-9a-f]{40,64})")
NO_BUG_FIX = "is not a bug fix"


@dataclass(frozen=True)
class FilterResult:
    """What one change is, before it is compared with others. It has a reason to skip it or a candidate."""

    change: Change
    title: str
    change_type: ChangeType
    reason: str | None = None
    detail: str = ""
    candidate: Candidate | None = None
    identity: Identity | None = None
    sources: Sources | None = None
    notes: tuple[str, ...] = ()
    text: PullRequestText = field(default_factory=PullRequestText)
    # Whether its candidate, if it has or had one, changes no test.
    is_untested: bool = False

    def without_tests(self, why: str) -> "FilterResult":
        """Skipped as `no-tests` after all, and why it is not kept for an audit."""
        return replace(
            self, reason="no-tests", detail=f"changes no test, and {why}", candidate=None, identity=None
        )


@dataclass
class ChangeFilter:
    """Skips each change with a reason, or makes it a candidate.

    With `keep` off, candidates come without their patches and statements.
    With `offers_untested`, a bug fix needs no test to be a candidate.
    """

    mirror: Mirror
    repo: str
    settings: Mining
    reverts: Reverts
    keep: bool
    requests: Mapping[str, Request] | None = None
    repository: Repository | None = None
    offers_untested: bool = False

    def __post_init__(self) -> None:
        self._sorter = FileSorter(self.mirror, self.repository)
        self._overrides = self.repository.overrides if self.repository else Overrides()
        self._bots: dict[tuple[str, ...], str | None] = {}
        self._blobs = Blobs(self.mirror.objects)
        self._max_bytes = self.settings.max_patch_mb << 20

    def examine(self, changes: Sequence[Change], files: Files) -> Iterator[FilterResult]:
        """A result for each change, in any order. Only those that could be tasks have their diffs read."""
        remaining: list[tuple[Change, Sequence[File], Dropped | None]] = []
        has_browser = may_have_browser_tests(self.mirror, changes, files, self._sorter.named_kind)
        for change in changes:
            trees = self._sorter.trees(change)
            own = self._sorter.sorted(files.get(change.id, ()), *trees)
            if why := self._skip_reason(change, own):
                is_passed_on = why.reason in ("too-large", "submodule") and "test" not in kinds(own)
                yield self._if_bug_fix(_skipped(change, why)) if is_passed_on else _skipped(change, why)
            elif "test" not in kinds(own):
                remaining.append((change, own, None))
            else:
                # Decided while the trees are at hand, and reported only if no other reason holds.
                remaining.append(
                    (change, own, why_ungradable(own, self._blobs, trees if has_browser else None))
                )
        patches = diffs(self.mirror.path, [change for change, _, _ in remaining], self._max_bytes)
        for (change, own, ungradable), diff in zip(remaining, patches, strict=True):
            try:
                result = self._make_candidate(change, diff, own, ungradable)
            except Dropped as why:
                result = _skipped(change, why)
            yield result if "test" in kinds(own) else self._if_bug_fix(result)

    def _if_bug_fix(self, result: FilterResult) -> FilterResult:
        request = self.requests and self.requests.get(result.change.id)
        kind = change_type.from_labels(request.post.labels if request else ()) or result.change_type
        return replace(result, is_untested=True) if kind == "bugfix" else result.without_tests(NO_BUG_FIX)

    def _skip_reason(self, change: Change, files: Sequence[File]) -> Dropped | None:
        if change.sync:
            return Dropped("sync-merge", change.sync)
        if change.id in self.reverts.undoes:
            targets = ", ".join(target.id[:12] for target in self.reverts.undoes[change.id])
            return Dropped("revert", f"reverts {targets or 'a change that is not in this history'}")
        if bot := self._bot(change):
            return Dropped("bot", f"its author matches {bot!r} in `bots`")
        touched = kinds(files)
        if "source" not in touched:
            return Dropped("no-source", f"changes only {_file_names(files)}" if files else "changes no file")
        if "test" not in touched and not self.offers_untested:
            return Dropped("no-tests", f"changes {_file_names(files)}, and no test")
        if len(files) > self.settings.max_files:
            limit = self.settings.max_files
            return Dropped("too-large", f"changes {len(files)} files; `max_files` is {limit}")
        if moved := [file for file in files if not all(side.is_blob for side in file.sides)]:
            return Dropped("submodule", f"changes which commit of {_file_names(moved)} is checked out")
        return None

    def _bot(self, change: Change) -> str | None:
        """A bot that presses the merge button, or tidies a person's branch, does not make it a bot's."""
        request = self.requests and self.requests.get(change.id)
        if request and request.author and (matched := self._matching_bot(request.author)):
            return matched
        found = [self._matching_bot(commit.author, commit.email) for commit in change.work]
        return found[-1] if found and all(found) else None

    def _matching_bot(self, *names: str) -> str | None:
        if names not in self._bots:
            patterns = self.settings.bots
            found = (bot for bot in patterns for name in names if fnmatch.fnmatch(name.lower(), bot.lower()))
            self._bots[names] = next(found, None)
        return self._bots[names]

    def _make_candidate(
        self, change: Change, diff: str | None, files: Sequence[File], ungradable: Dropped | None
    ) -> FilterResult:
        if diff is None:
            raise split_patch.too_large(self._max_bytes)
        parts = split_patch.split_diff(diff, files, self._blobs, self._max_bytes)
        # Lock files and docs come along in the patch, but nobody has to write them to solve the task.
        lines = sum(part.lines for part in parts if part.kind != "other")
        if lines > self.settings.max_lines:
            limit = self.settings.max_lines
            raise Dropped("too-large", f"changes {lines} lines of source and tests; `max_lines` is {limit}")
        source = [part for part in parts if part.kind == "source"]
        code = [patch_id.code_lines(part, self._blobs) for part in source]
        if not patch_id.changes_code(source, code, self._blobs):
            where = _file_names([part.file for part in source])
            raise Dropped("no-source", f"changes only comments or docstrings in {where}")
        if what := cosmetic(source, code, self._blobs):
            raise Dropped(
                "no-source", f"changes only {what} in {_file_names([part.file for part in source])}"
            )
        if ungradable:
            raise ungradable
        original = self.reverts.restores.get(change.id, change)
        title, entries = title_of(change), list(self._entries(parts))
        signed = [line for each in code for line in each]
        identity = patch_id.identify(parts, signed, clean_title(title), self._blobs)
        places = sum(part.diff.text.count("\n@@ -") for part, each in zip(source, code, strict=True) if each)
        folders = {"", *(posixpath.dirname(part.diff.path) for part in source)}
        has_own_command = any(self._overrides.at(folder).junit for folder in folders)
        documented = documentation(parts if self.keep else [], self._blobs)
        sources = Sources(original, entries, documented, has_own_command)
        patch = "".join(part.text for part in parts if self.keep and part.kind != "test")
        test_patch = "".join(part.text for part in parts if self.keep and part.kind == "test")
        # A small change with a new test is most likely a bug fix. Without one it may be anything.
        is_tested = any(part.kind == "test" for part in parts)
        candidate = Candidate(
            repo=self.repo,
            base_commit=change.base,
            fix_commit=change.id,
            merged_at=change.merged_at,
            title=title,
            patch=patch,
            test_patch=test_patch,
            patch_id=identity.patch_id,
            statement=sources.statement(test_patch, patch) if self.keep else "",
            change_type=_change_type(original, entries, signed if is_tested else ()),
            difficulty=change_type.difficulty(len(signed), sum(map(bool, code)) or 1, places),
        )
        identity = identity._replace(marks=identity.marks | _origin_commits(change))
        return FilterResult(
            change, title, candidate.change_type, candidate=candidate, identity=identity, sources=sources
        )

    def _entries(self, parts: Sequence[split_patch.Part]) -> Iterator[changelog.Entry]:
        for part in parts:
            new = part.file.new
            if new and part.edits and part.kind == "other" and changelog.is_changelog(new.path):
                yield from changelog.entries(
                    new.path, self._blobs.read(new).decode(errors="replace"), part.edits
                )


def _origin_commits(change: Change) -> set[str]:
    """The commits that a change is made of, by their first hashes, so that `cherry-pick -x` links two."""
    origins = [(_PICKED.findall(commit.message) or [commit.id])[0] for commit in change.work]
    return {change.id, " ".join(sorted(origins))} - {""}


def _skipped(change: Change, why: Dropped) -> FilterResult:
    kind = "other" if change.sync else _change_type(change)
    return FilterResult(change, title_of(change), kind, why.reason, why.detail)


def _change_type(
    change: Change, entries: Sequence[changelog.Entry] = (), code: Sequence[str] = ()
) -> ChangeType:
    side = merge_messages.incoming(change.commit.subject) if len(change.commit.parents) > 1 else None
    text = "\n".join([*(entry.text for entry in entries), *(commit.subject for commit in change.work)])
    sections = [entry.section for entry in entries]
    return change_type.change_type(title_of(change), side.branch if side else "", sections, text, code)


def _file_names(files: Sequence[File]) -> str:
    sides = sorted((file.sides[-1] for file in files), key=lambda side: side.kind != "source")
    names = ", ".join(side.path for side in sides[:3]).encode(errors="replace").decode()
    return f"{names} and {len(files) - 3} more" if len(files) > 3 else names
