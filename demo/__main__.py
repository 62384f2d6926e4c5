"""Build a corpus, from generated repositories or the one that $DEMO_REPO names, and decide between two agents."""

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
CONFIG, CARD, SCRIPTS = Path("demo/fixmine.toml"), Path("demo/card.toml"), Path("demo/agents")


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

    # A results folder holds one run, so another version, card or script gets a folder of its own.
    inputs = [path.read_text() for path in (CONFIG, CARD, *sorted(SCRIPTS.glob("*.sh")))]
    results = f"{store}-results-{digest(Store(store).version('latest').pin, inputs)[:6]}"
    if limit:
        print(
            "\nThe scripted agents cannot fix your code, so the real fixes and empty patches play two agents."
        )
        attempts = ["grade", "latest", "--predictions", "gold", "--predictions", "empty"]
    else:
        print(
            "\nTwo scripts play agents. `careful` fixes each task; `cheat` spends less, and rigs the tests."
        )
        attempts = ["run", "latest", "--agent", "careful", "--agent", "cheat"]
        attempts += ["--card", str(CARD), "--config", str(CONFIG)]
    if status := run(*attempts, "--out", results, *at):
        return status

    following = [
        ("Review the agents' patches, blind", ["review", results, *at]),
        ("Copy the working split for a runner", ["pull", "latest", "--out", f"{store}-copy", *at]),
        ("See why a change was dropped", ["explain", "COMMIT", *at]),
        ("Browse the pipeline and its runs", ["ui", *at]),
    ]
    if limit:
        following.insert(0, ("Build the rest of the last 180 days", ["build", *at, *sources]))
    print(f"\nThe corpus's report is {store / Store(store).names()[-1] / 'report.html'}. To try next:")
    for purpose, arguments in following:
        print(f"\n  # {purpose}\n  {format_command(arguments)}")
    if not limit:
        print("\n  # Do the same for a repository of your own\n  make demo REPO=path-or-url")
    print("\nLast, the claim card decides between the two.")
    return run("decide", str(CARD), results, "--out", f"{store}-decision", *at)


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
