"""Mirror a local partial clone. git cannot fetch from one that lacks any file, needed or not."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from fixmine.mining._git import process as git


def find_git_dir(folder: Path) -> Path | None:
    """The git directory of the repository in this folder, if it is a partial clone."""
    own = folder / ".git" if (folder / ".git").exists() else folder
    found = git.attempt(["rev-parse", "--path-format=absolute", "--git-common-dir"], own)
    common = Path(os.fsdecode(found.output).removesuffix("\n"))
    return common if found.status == 0 and any(common.glob("objects/pack/*.promisor")) else None


def copy(source: Path, mirror: Path, refs: Mapping[str, str]) -> None:
    """Copy the objects that a git directory has, and make the mirror's refs these."""
    # git sees a pack once its index is there, so indexes go last.
    for pattern in ("objects/??/*", "objects/pack/pack-*.pack", "objects/pack/pack-*.idx", "shallow"):
        for file in source.glob(pattern):
            target = mirror / file.relative_to(source)
            if pattern == "shallow" or not target.exists():
                target.parent.mkdir(exist_ok=True)
                os.replace(shutil.copyfile(file, mirror / "copying"), target)
    listed = b"".join(git.stream(["for-each-ref", "--format=%(refname)"], mirror))
    stale = [f"delete {name}" for name in os.fsdecode(listed).split() if name not in refs]
    for commands in (stale, [f"update {name} {commit}" for name, commit in refs.items()]):
        list(git.stream(["update-ref", "--stdin"], mirror, commands))
