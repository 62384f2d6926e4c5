"""`init`, `doctor` and `ui`."""

import itertools
import os
import socket
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fixmine.cli import output, targets
from fixmine.cli.options import Invocation, command
from fixmine.errors import FixmineError, InputError

if TYPE_CHECKING:
    from fixmine.languages._detection import Detected


@command("init")
@click.argument("repos", metavar="[REPO]...", nargs=-1)
@click.option("--no-detect", is_flag=True, help="Do not read the repositories.")
def init(call: Invocation, repos: tuple[str, ...], no_detect: bool) -> None:
    """Write a commented fixmine.toml that lists these paths or git URLs, with what was detected in each."""
    from fixmine.cli._commands.config_template import config_text
    from fixmine.config import DEFAULT, resolve_store

    path = call.config or DEFAULT
    folder = path.absolute().parent
    repositories = list(_entries(repos, folder))
    store = None
    if call.store_url is not None:
        store = _as_written(call.store_url, resolve_store(call.store_url, Path.cwd()), folder)
    detected = {} if no_detect or path.exists() else dict(_detections(repositories, folder))
    try:
        data = config_text(repositories, store, detected).encode()
    except UnicodeEncodeError:
        raise InputError("a path is not UTF-8, so TOML cannot hold it; rename it or link to it") from None
    targets.check_writable(folder, "the config's folder", "give --config another place")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(data)
    except FileExistsError:
        raise InputError(
            f"{path} exists and was left as it is; edit it, or give --config a new name"
        ) from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; give --config another place") from None
    if call.as_json:
        output.print_json(
            {"config": str(path.absolute()), "repositories": repositories, "detected": detected}
        )
    else:
        build = "`fixmine build`" + (" with the same --config" if call.config else "")
        output.say(f"Wrote {path}. {'Run' if repos else 'List your repositories in it, then run'} {build}.")


def _detections(entries: Sequence[dict[str, str]], folder: Path) -> Iterator[tuple[str, "Detected"]]:
    from fixmine.languages._detection import detect
    from fixmine.mining._git.mirror import Mirror
    from fixmine.settings import Repository, is_remote

    for entry in entries:
        url = entry["url"] if is_remote(entry["url"]) else os.path.abspath(folder / entry["url"])
        try:
            with Mirror.sync(Repository(url=url, name=entry["name"])) as mirror:
                yield entry["name"], detect(mirror.tree(mirror.head), mirror.date_of(mirror.head))
        except (FixmineError, OSError) as error:
            output.warn(str(error))


def _entries(repos: Sequence[str], folder: Path) -> Iterator[dict[str, str]]:
    from fixmine.config import repository_from_argument
    from fixmine.settings import slug

    urls, slugs = set(), set()
    for typed in repos:
        repository = repository_from_argument(typed)
        if repository.url in urls:
            continue
        names = itertools.chain([repository.name], (f"{repository.name}-{n}" for n in itertools.count(2)))
        name = next(name for name in names if slug(name) not in slugs)
        urls.add(repository.url)
        slugs.add(slug(name))
        yield {"url": _as_written(typed, repository.url, folder), "name": name}


def _as_written(typed: str, place: str, folder: Path) -> str:
    """A URL without its credentials; a relative path as seen from the config's folder."""
    from fixmine._text.redact import without_credentials

    if not os.path.isabs(place):
        public = without_credentials(place).partition("?")[0]
        if public != place:
            output.warn(f"{public} is written without the credential or query it had")
        return public
    if os.path.isabs(os.path.expanduser(typed)):
        return place
    relative = os.path.relpath(place, folder)
    # With ./ before it, no folder's name can be taken for a host or a home.
    return relative if relative.split("/")[0] in (".", "..") else f"./{relative}"


@command("doctor")
def doctor(call: Invocation) -> int:
    """Say what this machine can and cannot do, with remedies. Downloads what a first build would."""
    from fixmine.cli._commands.doctor import Doctor

    findings = []
    for finding in Doctor(call).findings():
        findings.append(finding)
        lines = finding.detail.splitlines()
        lines += [f"Remedy: {finding.remedy}"] if finding.status in ("failed", "advice") else []
        said = f"{finding.status:<8} {finding.check:<14} " + f"\n{'':<24}".join(lines)
        output.say(said, err=call.as_json)
    failed = [finding.check for finding in findings if finding.status == "failed"]
    if call.as_json:
        output.print_json({"ok": not failed, "checks": findings})
    else:
        output.say(f"\nMend before building: {', '.join(failed)}." if failed else "\nThis machine can build.")
    return 1 if failed else 0


@command("ui")
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True, metavar="N")
def ui(call: Invocation, port: int) -> None:
    """Serve Dagster's UI on loopback, and keep to the config's [schedule], until Ctrl-C."""
    from fixmine.config import DEFAULT
    from fixmine.pipelines._local.links import make_dagster_importable

    settings = call.settings()
    call.store().names()
    targets.check_home()
    with socket.socket() as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind(("127.0.0.1", port))
        except OSError as error:
            raise InputError(f"cannot listen on port {port}: {error.strerror}; give another --port") from None

    make_dagster_importable()
    from fixmine.pipelines._local.instance import serve_ui
    from fixmine.pipelines.graph import schedules

    schedules(settings.schedule)
    url = f"http://127.0.0.1:{port}"
    if call.as_json:
        output.print_json({"url": url})
    else:
        output.say(f"Starting the UI at {url}; Ctrl-C stops it.")
    if not settings.repositories and not settings.forges:
        output.warn("no config lists a repository, so none can be mined from the UI")
    serve_ui(settings, call.config or (DEFAULT if DEFAULT.exists() else None), port)


COMMANDS = (init, doctor, ui)
