"""Build a corpus and show it: from generated repositories, or from the one that $DEMO_REPO names."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import fixmine
from demo.history import generate
from fixmine._text.redact import without_credentials
from fixmine.cache import digest
from fixmine.corpus.store import Store
from fixmine.records import SPLITS
from fixmine.settings import default_name, slug

OUTPUT = Path("demo-output")
LIMIT = 5


def main() -> int:
    if not shutil.which("git"):
        print("error: git is not on the PATH; install git 2.32 or later", file=sys.stderr)
        return 2
    own = os.environ.get("DEMO_REPO", "")
    if own.strip():
        public = without_credentials(own)
        store = OUTPUT / f"store-{slug(default_name(public))[:60] or 'own'}-{digest(public)[:6]}"
        sources = ["--", own] if own.startswith("-") else [own]
        limit = ["--limit", str(LIMIT)]
        print(f"To keep this to minutes, only the newest {LIMIT} changes to both source and tests are tried.")
    else:
        store, limit = OUTPUT / "store", []
        sources = [str(path) for path in generate(OUTPUT / "repositories")]
        print(f"Small repositories with made-up histories are in {OUTPUT / 'repositories'}.")
    print("A first build downloads toolchains and a sandbox, and runs each change's tests several times.")
    at = ["--store", str(store)]
    if status := run("build", *at, *limit, *sources) or run("versions", *at):
        return status
    tasks = (task for split in SPLITS for task in fixmine.load(store, "latest", split)["instance_id"])
    if status := run("explain", next(tasks).as_py(), *at):
        return status

    following = [
        ("Score the real fixes", ["grade", "latest", "--predictions", "gold", "--out", f"{store}-gold", *at]),
        ("Copy the working split for a runner", ["pull", "latest", "--out", f"{store}-copy", *at]),
        ("See why a change was dropped", ["explain", "COMMIT", *at]),
        ("Browse the pipeline and its runs", ["ui", *at]),
    ]
    if limit:
        following.insert(0, ("Build the rest of the last 180 days", ["build", *at, *sources]))
    print(f"\nThe report is {store / Store(store).names()[-1] / 'report.html'}. To try next:")
    for purpose, arguments in following:
        print(f"\n  # {purpose}\n  {format_command(arguments)}")
    if not limit:
        print("\n  # Do the same for a repository of your own\n  make demo REPO=path-or-url")
    return 0


def run(*arguments: str) -> int:
    print(f"\n$ {format_command(list(arguments))}", flush=True)
    with subprocess.Popen([sys.executable, "-P", "-m", "fixmine.cli", *arguments]) as process:
        try:
            return process.wait()
        except KeyboardInterrupt:
            # Ctrl-C reaches the command too, and it stops its own children.
            return process.wait() or 130


def format_command(arguments: list[str]) -> str:
    program = str(Path(sys.executable).with_name("fixmine")).removeprefix(os.getcwd() + os.sep)
    return shlex.join([program, *map(without_credentials, arguments)])


if __name__ == "__main__":
    sys.exit(main())
