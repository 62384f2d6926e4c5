"""What tox installs and sets for a plain run of the tests."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from fixmine.environments.runtimes._base import REPO
from fixmine.languages._python.declarations.packaging_files import Folder, dig, strings


@dataclass(frozen=True)
class Tox:
    """The base test environment, for one Python."""

    deps: list[str]
    extras: list[str]
    groups: list[str]
    variables: dict[str, str]


def read(folder: Folder, python: str) -> Tox:
    """From tox.toml, pyproject.toml or tox.ini. Lines for other Pythons and other factors are left out."""
    table = dig(folder.toml("tox.toml") or dig(folder.pyproject, "tool", "tox"), "env_run_base")
    sections = folder.ini("tox.ini")
    minor = ".".join(python.split(".")[:2])
    factors = {"py", "py3", "test", "tests", "linux", minor, f"py{minor}", f"py{minor.replace('.', '')}"}
    root = f"{REPO}/{folder.path}".rstrip("/")

    def lines(key: str, root: str = ".") -> list[str]:
        found = strings(dig(table, key)) or _lines(sections, "testenv", key, factors)
        rooted = (re.sub(r"\{(toxinidir|tox_root)\}", root, line).replace("{/}", "/") for line in found)
        return [line for line in rooted if "{" not in line]

    def names(key: str) -> list[str]:
        return [name for line in lines(key) for name in re.findall(r"[\w.-]+", line.partition("#")[0])]

    settings = [f"{k}={v}" for k, v in dig(table, "set_env").items() if isinstance(v, str) and "{" not in v]
    settings += lines("setenv", root) + lines("set_env", root)
    pairs = (re.fullmatch(r"([A-Za-z_]\w*)\s*=\s*(.*)", line) for line in settings)
    # The rest would undo the fixed locale, time zone and hash seed, or start coverage.
    ours = re.compile(r"PATH|HOME|TZ|LANG|LC_.*|COV.*|PIP_.*|UV_.*|PYTHON(?!PATH).*")
    variables = {pair[1]: pair[2] for pair in pairs if pair and not ours.fullmatch(pair[1])}
    return Tox(lines("deps"), names("extras"), names("dependency_groups"), variables)


def _lines(
    sections: dict[str, dict[str, str]], section: str, key: str, factors: set[str], depth: int = 0
) -> Iterator[str]:
    for line in strings(dig(sections, section, key)):
        if conditional := re.fullmatch(r"([\w.!{},\s-]+?)\s*:\s+(.*)", line):
            if not _holds(conditional[1], factors):
                continue
            line = conditional[2]
        if (reference := re.fullmatch(r"\{\[([^\]]+)\](\w+)\}", line)) and depth < 5:
            yield from _lines(sections, reference[1], reference[2], factors, depth + 1)
        else:
            yield line


def _holds(condition: str, factors: set[str]) -> bool:
    if group := re.search(r"\{([^{}]*)\}", condition):
        before, after = condition[: group.start()], condition[group.end() :]
        return any(_holds(before + part.strip() + after, factors) for part in group[1].split(","))
    return any(
        all((factor.lstrip("!") in factors) != factor.startswith("!") for factor in either.strip().split("-"))
        for either in condition.split(",")
    )
