"""The benchmark's command."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import click

from benchmarks.costs import Agreement, Line
from benchmarks.growth import growth
from benchmarks.repository import measure_build, measure_mining
from benchmarks.soundness import check_load, check_selection
from benchmarks.subject import Subject
from fixmine.environments.folders import remove
from fixmine.errors import FixmineError
from fixmine.settings import is_remote

_PARTS = ("build", "candidates", "growth")
_CHECKS = ("selection", "load")


@click.command(context_settings={"show_default": True})
@click.argument("repository")
@click.option("--since", metavar="DATE", help="As for `fixmine build`.")
@click.option("--limit", type=click.IntRange(1), help="As for `fixmine build`.")
@click.option("--jobs", type=click.IntRange(1), default=2)
@click.option("--runtime", type=click.Choice(["sandbox", "docker"]), default="sandbox")
@click.option("--only", type=click.Choice(_PARTS), multiple=True, help="Just this part; may be repeated.")
@click.option(
    "--check", type=click.Choice(_CHECKS), multiple=True, help="Also check that this changes no result."
)
@click.option(
    "--release", metavar="PYTHON", help="Also build with the fixmine that this Python has installed."
)
@click.option(
    "--keep", type=click.Path(), metavar="FOLDER", help="Work in this new folder, and leave it there."
)
@click.option("--graded", type=click.IntRange(0), default=2, help="How many tasks to time grading on.")
@click.option("--commits", type=click.IntRange(1), default=1000, help="The smaller history of `growth`.")
@click.option("--rows", type=click.IntRange(10), default=5000, help="The smaller corpus of `growth`.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each measure.")
def main(
    repository: str,
    since: str | None,
    limit: int | None,
    jobs: int,
    runtime: str,
    only: tuple[str, ...],
    check: tuple[str, ...],
    release: str | None,
    keep: str | None,
    graded: int,
    commits: int,
    rows: int,
    as_json: bool,
) -> None:
    """Measure fixmine on REPOSITORY, a path or a git URL, starting from an empty cache.

    Keep the machine idle. With --runtime docker, processor times leave out the containers'.
    The exit status is 1 if a --check finds a difference, or nothing to compare.
    """
    window = (*(("--since", since) if since else ()), *(("--limit", str(limit)) if limit else ()))
    source = repository if is_remote(repository) else os.path.abspath(repository)
    if check and only and "build" not in only:
        raise click.UsageError("--check needs the part `build`")
    if keep and os.path.lexists(keep):
        raise click.UsageError(f"{keep} exists already")
    folder = Path(keep or tempfile.mkdtemp(prefix="fixmine-benchmark-")).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    subject = Subject(source, window, jobs, runtime, folder, graded, release and os.path.abspath(release))
    # In a folder with no config, from which this package can still be imported.
    os.environ["FIXMINE_HOME"] = str(subject.home)
    os.environ["PYTHONPATH"] = os.pathsep.join([*filter(None, [os.environ.get("PYTHONPATH")]), os.getcwd()])
    os.chdir(folder)
    parts: dict[str, Iterator[Line | Agreement]] = {
        "build": measure_build(subject),
        "selection": check_selection(subject),
        "load": check_load(subject),
        "candidates": measure_mining(subject),
        "growth": growth(folder, commits, rows),
    }
    all_agree = True
    try:
        for line in (line for name in parts if name in (*(only or _PARTS), *check) for line in parts[name]):
            text = _format_line(line) if isinstance(line, Line) else _format_agreement(line)
            click.echo(json.dumps(asdict(line)) if as_json else "\n".join(text))
            all_agree &= isinstance(line, Line) or bool(line.compared and not line.differences)
    except FixmineError as error:
        click.echo(f"error: {error}", err=True)
        sys.exit(error.status)
    finally:
        if not keep:
            remove(folder)
    sys.exit(0 if all_agree else 1)


def _format_line(line: Line) -> Iterator[str]:
    ours, plain = line.ours, line.plain
    if plain.wall:
        ratio = ours.cpu / plain.cpu if line.by_processor else ours.wall / plain.wall
        verdict = "met" if ratio <= line.target else "MISSED"
        what = f"{line.compared_with}, in processor time" if line.by_processor else line.compared_with
        yield f"\n{line.name}: {ratio:.3g} x {what} (target {line.target:g}: {verdict})"
    else:
        yield f"\n{line.name}: no ratio, as {line.compared_with} cannot be measured"
    yield f"  {ours.wall:.1f} s against {plain.wall:.1f} s; processor {ours.cpu:.1f} s against {plain.cpu:.1f} s"
    yield from (f"  {note}" for note in line.notes)


def _format_agreement(line: Agreement) -> Iterator[str]:
    yield f"\n{line.name}: {line.compared - len(line.differences)} of {line.compared} are the same"
    yield from (f"  {each}" for each in line.differences)


if __name__ == "__main__":
    main()
