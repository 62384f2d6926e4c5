"""The folder that commands know as `$CACHE`."""

import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

# It starts as `install` left it, and what a run writes there ends with the run.
CACHE = "/tmp/cache"


def with_cache(variables: dict[str, str], shared: str | None) -> dict[str, str]:
    """The variables, pointing into the folder that validation runs share, if there is one."""
    if shared:
        cache = _seeded(Path(shared))
        variables = {
            name: cache + value.removeprefix(CACHE) if f"{value}/".startswith(f"{CACHE}/") else value
            for name, value in variables.items()
        }
    if "GOCACHE" in variables:
        _settle_go(Path(variables["GOCACHE"]))
        # Go would otherwise answer a repeated run from its cache, and no test would ever be seen to vary.
        variables = variables | {"GOFLAGS": f"-count=1 {variables.get('GOFLAGS', '')}".strip()}
    return variables


def _seeded(shared: Path) -> str:
    cache = shared / "cache"
    if not cache.exists():
        partial = tempfile.mkdtemp(dir=shared)
        shutil.copytree(CACHE, partial, symlinks=True, dirs_exist_ok=True)
        try:
            os.rename(partial, cache)
        except OSError:
            # Another run was first.
            shutil.rmtree(partial, ignore_errors=True)
    return str(cache)


def _settle_go(cache: Path) -> None:
    """Go deletes entries that are five days old unless it has just done so, and counts its own use."""
    mode = Path.home() / ".config/go/telemetry/mode"
    with suppress(OSError):
        mode.parent.mkdir(parents=True, exist_ok=True)
        mode.write_text("off")
        (cache / "trim.txt").write_text(str(int(time.time())))
