"""The `Ecosystem` for Go."""

import posixpath

from fixmine.environments.installer import Installer
from fixmine.environments.lock import Lock
from fixmine.environments.runtimes._base import Mount
from fixmine.languages._contract.ecosystem import Detected, Driver, Locked, Subject
from fixmine.languages._go import driver, install, toolchain
from fixmine.languages._go.locker import Locker, tags_of, tested_modules
from fixmine.languages._go.modules import Modules, module_of, shipped_modules
from fixmine.paths import is_code, is_test_module


class Go:
    """Modules, alone or in a workspace, that `go test` tests."""

    def claims(self, subject: Subject) -> bool:
        code = [path for path in subject.tests if is_code(path) and "testdata" not in path.split("/")]
        if deciding := list(filter(is_test_module, code)) or code:
            return any(path.endswith(".go") for path in deciding)
        # Only the tests' data has changed, so the fix decides.
        sources = [path.endswith(".go") for path in subject.sources if is_code(path)]
        is_in_module = any(module_of(subject.tree, path) is not None for path in subject.tests)
        is_ours = 2 * sum(sources) > len(sources) if sources else any(map(_is_go_data, subject.tests))
        return is_in_module and is_ours

    def language(self, subject: Subject) -> str:
        return "go"

    def detect(self, subject: Subject) -> Detected:
        if not any(path.endswith(".go") for path in subject.tests):
            return Detected()
        modules = tested_modules(subject)
        asked = toolchain.wanted(modules)
        keys: dict[str, object] = {"conda": [f"go-nocgo {toolchain.dotted(asked.series)}.*"]}
        if tags := tags_of(subject, modules)[0]:
            keys["test_args"] = [f"-tags={','.join(tags)}"]
        roots = sorted(set(modules.roots.values()))
        fact = (
            f"Go in {', '.join(folder or '.' for folder in modules.folders)}; its version from {asked.source}"
        )
        fact += "".join(f"; workspace: {root}" for root in roots if root.endswith("go.work"))
        fact += "; dependencies from vendor/" if any(map(modules.is_vendored, roots)) else ""
        return Detected(keys, [fact])

    def lock(self, subject: Subject, installer: Installer) -> Locked:
        return Locker(subject, installer).lock()

    def install(self, lock: Lock, installer: Installer) -> tuple[Mount, ...]:
        return install.mounts(lock, installer)

    def driver(self, lock: Lock, version: str) -> Driver:
        return driver.driver(lock)


def project_of(subject: Subject, path: str) -> str:
    """A file's workspace, or else its module. The modules of one change are one project, so one Go builds them all."""
    tree, module = subject.tree, module_of(subject.tree, path) or ""
    touched = shipped_modules(tree, (*subject.sources, *subject.tests)) if subject.sources else set()
    together = touched if module in touched else {module}
    workspaces = (home for each in together if (home := Modules(tree, ()).workspace_of(each)) is not None)
    return posixpath.commonpath([*together, *workspaces])


def _is_go_data(path: str) -> bool:
    return "testdata" in path.split("/")
