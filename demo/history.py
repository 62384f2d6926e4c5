"""Write the demo's repositories. Authors and dates are fixed, so their hashes are the same everywhere."""

import importlib
import os
import pkgutil
import subprocess
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from textwrap import dedent

from demo import repositories


class History:
    """A new repository, in which half a day passes with each commit."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._now = datetime(2025, 3, 3, 9, tzinfo=UTC)
        path.mkdir()
        self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *arguments: str, author: str = "Demo") -> str:
        variables = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        if arguments[0] in ("commit", "merge", "revert", "cherry-pick"):
            self._now += timedelta(hours=12)
        for role in ("AUTHOR", "COMMITTER"):
            variables[f"GIT_{role}_NAME"] = author
            variables[f"GIT_{role}_EMAIL"] = "demo@example.com"
            variables[f"GIT_{role}_DATE"] = self._now.isoformat()
        done = subprocess.run(
            ["git", *arguments], cwd=self._path, env=variables, check=True, stdout=subprocess.PIPE, text=True
        )
        return done.stdout.strip()

    def write(self, name: str, text: str) -> None:
        """Add text to the end of a file, or start the file. Its margin and first line break are left out."""
        path = self._path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        earlier = path.read_text() + ("\n\n" if name.endswith(".py") else "\n") if path.exists() else ""
        path.write_text(earlier + dedent(text).removeprefix("\n"))

    def replace(self, name: str, old: str, new: str) -> None:
        path = self._path / name
        before, after = path.read_text().split(old)
        path.write_text(before + new + after)

    def commit(self, message: str, author: str = "Demo") -> str:
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", dedent(message).strip(), author=author)
        return self.git("rev-parse", "HEAD")

    def pull_request(self, number: int, branch: str, message: str) -> None:
        """Commit what has been written on a branch, and merge that as GitHub does."""
        self.git("switch", "--quiet", "--create", branch)
        self.commit(message)
        self.git("switch", "--quiet", "main")
        title = message.strip().splitlines()[0]
        self.merge(branch, f"Merge pull request #{number} from demo/{branch}\n\n{title}")
        self.git("branch", "--quiet", "--delete", branch)

    def merge(self, branch: str, message: str) -> None:
        self.git("merge", "--quiet", "--no-ff", "--message", message, branch)


def generate(folder: Path) -> list[Path]:
    """Every repository, under this folder. One that is there already is left as it is."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / module.name for module in pkgutil.iter_modules(repositories.__path__)]
    for path in paths:
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=folder) as partial:
                draft = Path(partial, path.name)
                importlib.import_module(f"{repositories.__name__}.{path.name}").write(History(draft))
                draft.rename(path)
    return paths
