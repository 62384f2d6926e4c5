"""Parse the merge messages that git and the forges write, for branch names and request numbers."""

import re
from typing import NamedTuple

from fixmine.mining._history import tickets

_PULL = re.compile(r"Merge pull request #\d+ (?:in \S+ )?from (\S+)( to \S+)?", re.I)
_GITEA = re.compile(r"Merge pull request '(.*)' \(#\d+\) from (\S+) into \S+")
_BITBUCKET = re.compile(r"Merged in (\S+) \(pull request #\d+\)")
_BRANCH = re.compile(r"Merged? (?:remote[- ]tracking |remote )?(?:branch(?:es)?|tag|commit) '([^']+)'", re.I)
_WORDS = re.compile(
    r"(?:\w+: )?(?:Merged?|Merging|Sync|Back-?merge) (?:branch |from )?[`'\"]?([^\s`'\"]+?)[`'\"]?"
    r"(?: branch)?(?: back)?(?: (?:into|in to|to|with) .*|\.?\s*\(#\d+\)|\.?)$",
    re.I,
)
_TARGET = re.compile(r" (?:into|to) [`'\"]?([^\s`'\"]+)[`'\"]?(?: \(#\d+\))?$")
_NUMBER = re.compile(
    r"\AMerge pull request #(\d+)|\A[^\n]*\((?:pull request )?[#!](\d+)\)(?:[ .]*$| from \S+ into )"
    r"|\AMerged PR (\d+)|\AAuto merge of #(\d+)|^See merge request \S*!(\d+)",
    re.M,
)


class Incoming(NamedTuple):
    """The branch that a merge names, and the account that it came from where the forge says so."""

    branch: str
    owner: str = ""


def incoming(subject: str) -> Incoming | None:
    """The branch that this subject says was merged."""
    if found := _GITEA.match(subject):
        return Incoming(found[2])
    if found := _PULL.match(subject):
        owner, slash, branch = found[1].replace(":", "/").partition("/")
        return Incoming(branch, owner) if slash and not found[2] else Incoming(found[1])
    subject = tickets.without_leading_keys(subject)
    if found := _BITBUCKET.match(subject) or _BRANCH.match(subject) or _WORDS.match(subject):
        return Incoming(re.sub(r"^(refs/)?(heads/|remotes/[^/]+/|origin/|upstream/)", "", found[1]))
    return None


def target(subject: str) -> str:
    """The branch that this subject says was merged into. Git leaves out the default one."""
    found = _TARGET.search(subject)
    return found[1] if found else ""


def pull_request(message: str) -> int | None:
    """The number of the pull request that this message merges or squashes."""
    found = _NUMBER.search(message)
    return int(found[found.lastindex or 0]) if found else None


def without_merge_line(message: str) -> str:
    """A message without the subject that a tool wrote. What is left starts with the title, if it has one."""
    subject, _, body = message.partition("\n")
    if found := _GITEA.match(subject):
        return f"{found[1]}\n{body}".strip()
    if _PULL.match(subject) or _BITBUCKET.match(subject) or _BRANCH.match(subject):
        return re.sub(r"(?ms)^(?:# ?)?Conflicts:$.*|^\* \S+:\n(?:  .*?(?:\n|\Z))+", "", body).strip()
    return re.sub(r"\AMerged PR \d+: ", "", message)
