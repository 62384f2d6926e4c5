"""Detect a repository's package manager, its release, and the Node versions that it runs on."""

import re
from dataclasses import dataclass
from datetime import date

from fixmine.errors import Dropped
from fixmine.languages._documents import from_json, from_yaml, table
from fixmine.languages._javascript.declarations import version_ranges
from fixmine.languages._javascript.declarations.workspaces import LOCK_FILES, Workspace

# The default release of each major version, where the repository names none. Exact, since only these are tested.
_RELEASES = {
    "npm": ("7.24.2", "8.19.4", "9.9.4", "10.9.4", "11.19.1"),
    "pnpm": ("5.18.10", "6.35.1", "7.33.7", "8.15.9", "9.15.9", "10.28.0", "11.1.0"),
    "yarn": ("1.22.22", "2.4.2", "3.8.7", "4.12.0"),
}
# The first row that fits holds. Before 8.4, pnpm cannot make a request on Node 20.
_RUNS_ON = (
    ("pnpm", "<7", ">=12.17 <17"),
    ("pnpm", "<8", ">=14.6 <19"),
    ("pnpm", "<8.4", ">=16.14 <19"),
    ("pnpm", "<9", ">=16.14"),
    ("pnpm", "<11", ">=18.12"),
    ("pnpm", "*", ">=22.13"),
    ("yarn", "<2", "*"),
    ("yarn", "<4", ">=12"),
    ("yarn", "*", ">=18.12"),
    ("npm", "<8", ">=10"),
    ("npm", "<9", "^12.13 || ^14.15 || >=16"),
    ("npm", "<10", "^14.17 || ^16.13 || >=18"),
    ("npm", "<11", "^18.17 || >=20.5"),
    ("npm", "<12", "^20.17 || >=22.9"),
    ("npm", "*", ">=22.22"),
)
_PNPM_BY_FORMAT = (((5, 3, 0), "5"), ((5, 4, 0), "6"), ((6, 0, 0), "7"), ((7, 0, 0), "8"))
_PNPM_10 = date(2025, 2, 1)


@dataclass(frozen=True)
class Manager:
    """`version` is empty for an npm that is yet to be matched to a Node."""

    name: str
    version: str = ""

    def __str__(self) -> str:
        return f"{self.name} {self.version}".strip()

    @property
    def major(self) -> int:
        return version_ranges.version(self.version)[0]

    @property
    def kind(self) -> str:
        """Yarn from 2 on is another program, `berry`."""
        return "berry" if self.name == "yarn" and self.major > 1 else self.name

    @property
    def package_name(self) -> str:
        return "@yarnpkg/cli-dist" if self.kind == "berry" else self.name

    @property
    def package(self) -> str:
        """What to ask the registry for."""
        return f"{self.package_name}@{self.version}"

    @property
    def lock_file(self) -> str:
        return {"npm": "package-lock.json", "pnpm": "pnpm-lock.yaml", "yarn": "yarn.lock"}[self.name]

    @property
    def runs_on(self) -> str:
        """A range of Node versions."""
        rows = (
            row for row in _RUNS_ON if row[0] == self.name and version_ranges.allows(row[1], self.version)
        )
        return next(rows)[2]

    @property
    def knows_dates(self) -> bool:
        """Whether it can leave out what was released after a given moment."""
        since = {"npm": "*", "pnpm": ">=10.20", "yarn": ">=4.12"}[self.name]
        return version_ranges.allows(since, self.version)


def detect(workspace: Workspace) -> Manager:
    """By the config, then by `packageManager` and its like, then by the lock file and its format."""
    given, _, version = (workspace.subject.overrides.package_manager or "").partition("@")
    if version:
        return _configured(given, version)
    manifest = workspace.manifests[""]
    engine = table(table(manifest.get("devEngines")).get("packageManager"))
    declared = str(manifest.get("packageManager") or f"{engine.get('name')}@{engine.get('version', '*')}")
    name, _, wanted = declared.partition("+")[0].partition("@")
    if name not in _RELEASES or given not in ("", name):
        name, wanted = given or _by_files(workspace), ""
    if name == "yarn" and not wanted:
        path = str(from_yaml(workspace.text(".yarnrc.yml")).get("yarnPath", ""))
        wanted = found[0] if (found := re.search(r"\d+\.\d+\.\d+(-rc\.\d+)?", path)) else ""
    wanted = wanted or str(table(manifest.get("volta")).get(name, ""))
    if name == "npm" and version_ranges.version(wanted) < (7, 0, 0):
        # npm 6 writes the registry's address into every package that it installs.
        return Manager(name)
    if re.fullmatch(r"\d+\.\d+\.\d+(-[\w.]+)?", wanted):
        return Manager(name, wanted)
    usual = standard(name, _line(name, workspace))
    wanted = wanted or str(table(manifest.get("engines")).get(name, ""))
    allowed = [each for each in _RELEASES[name] if version_ranges.allows(wanted, each)]
    return usual if usual.version in allowed or not allowed else Manager(name, allowed[0])


def standard(name: str, line: str) -> Manager:
    """The default release for a major version, or for the nearest one that is known."""
    major = version_ranges.version(line)[0]
    return Manager(name, min(_RELEASES[name], key=lambda each: abs(version_ranges.version(each)[0] - major)))


def npm_for(node: str) -> Manager:
    """The npm of that Node's time."""
    lines = ("11",) if version_ranges.version(node) >= (24, 0, 0) else ("10", "8")
    fitting = (standard("npm", line) for line in lines)
    return next((each for each in fitting if version_ranges.allows(each.runs_on, node)), standard("npm", "7"))


def successor(manager: Manager, node: str) -> Manager:
    """The newest known release that runs on this Node and writes the same lock file, if that is a later one."""
    known = (Manager(manager.name, each) for each in _RELEASES[manager.name])
    alike = (each for each in known if manager.name == "npm" or each.major == manager.major)
    fitting = [each for each in alike if version_ranges.allows(each.runs_on, node)]
    return max([manager, *fitting], key=lambda each: version_ranges.version(each.version))


def with_dates(manager: Manager, node: str) -> Manager:
    """A manager for the same files that can resolve as of a date, if one runs on this Node."""
    if manager.knows_dates:
        return manager
    if manager.kind == "yarn":
        return npm_for(node)
    newer = standard(manager.name, "10" if manager.name == "pnpm" else "4")
    return newer if version_ranges.allows(newer.runs_on, node) else manager


def committed_lock(workspace: Workspace, manager: Manager) -> str:
    """The text of this manager's lock file, if the repository has one."""
    texts = (workspace.text(file) for file, name in LOCK_FILES.items() if name == manager.name)
    return next(filter(None, texts), "")


def _configured(name: str, version: str) -> Manager:
    manager = Manager(name, version) if "." in version else standard(name, version)
    if manager.major != version_ranges.version(version)[0]:
        raise Dropped(
            "environment",
            f"no release of {name} {version} is known; name one in `package_manager`, as in {name}@{version}.0.0",
        )
    return manager


def _by_files(workspace: Workspace) -> str:
    present = {name: None for file, name in LOCK_FILES.items() if workspace.text(file)}
    if len(present) > 1:
        # One of them was left behind by a move, and lacks what has been added since.
        wanted = [
            name
            for key in ("dependencies", "devDependencies")
            for name in table(workspace.manifests[""].get(key))
        ]
        texts = {name: committed_lock(workspace, Manager(name)) for name in present}
        return min(present, key=lambda name: sum(each not in texts[name] for each in wanted))
    if present:
        return next(iter(present))
    if workspace.text(".yarnrc.yml"):
        return "yarn"
    return "pnpm" if workspace.text("pnpm-workspace.yaml") else "npm"


def _line(name: str, workspace: Workspace) -> str:
    text = committed_lock(workspace, Manager(name))
    if name == "npm":
        return "10" if from_json(text).get("lockfileVersion") != 1 else "8"
    if name == "yarn":
        if found := re.search(r"(?m)^__metadata:\s+version: (\d+)", text):
            return "2" if int(found[1]) < 5 else "3" if int(found[1]) < 7 else "4"
        return "4" if not text and workspace.text(".yarnrc.yml") else "1"
    if found := re.search(r"(?m)^lockfileVersion: ['\"]?([\d.]+)", text):
        for before, line in _PNPM_BY_FORMAT:
            if version_ranges.version(found[1]) < before:
                return line
    # 9 and 10 share a format, but 9 writes checksums in base 32, and 10 in hex or base 64.
    if re.search(r"(?m)(hash|Checksum): [a-z2-7]{26}$|Checksum: [0-9a-f]{32}$", text):
        return "9"
    return "11" if text.startswith("---") else "10" if workspace.subject.date.date() >= _PNPM_10 else "9"
