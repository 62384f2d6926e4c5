"""Write a commented config file. Its keys and defaults are read from the settings models."""

import itertools
import logging
import os
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path

from fixmine._api.output_paths import check_writable
from fixmine._text.redact import without_credentials
from fixmine._text.toml import toml_value
from fixmine.config import repository_from_argument, resolve_store
from fixmine.errors import FixmineError, InputError
from fixmine.languages._contract.ecosystem import Detected
from fixmine.languages._detection import detect
from fixmine.mining._git.mirror import Mirror
from fixmine.settings import Agent, Forge, Repository, Section, Settings, Tracker, is_remote, slug

_log = logging.getLogger(__name__)

# By table and key: what a key means, then an example if it has no default that TOML can write.
_NOTES: dict[str, dict[str, tuple[str] | tuple[str, object]]] = {
    "": {
        "store": ("where versions live: a folder or an fsspec URL",),
        "cache": ("where results are cached; unset: under $FIXMINE_HOME", "fixmine-cache"),
        "review": ("where a person accepts, rejects or restates tasks",),
    },
    "repository": {
        "url": ("a path, relative to this file, or a git URL", "../billing"),
        "name": ("starts each task's id; unset: from the URL",),
        "branch": ("unset: the default branch", "main"),
        "forge": ('the `name` or `kind` of its [[forge]], or "none"; unset: by URL', "github"),
        "project": ("its path on the forge; unset: from the URL", "acme/billing"),
        "token_env": ("the variable with a token for an https URL; unset: the forge's", "GIT_TOKEN"),
        "ssh_key": ("a private key's file; unset: your SSH agent and config", "~/.ssh/id_ed25519"),
        "checks": ("lint, type and security commands that a solution must also pass",),
        "tests": ("globs of more paths that are tests",),
        "sources": ("globs of paths that are source, whatever they look like",),
        "protected": ("globs of paths that a solution may not change",),
        "python": ("unset: what the repository asks for", "3.12"),
        "extras": ("extras to install; unset: detected", ["test"]),
        "groups": ("dependency groups to install; unset: detected", ["dev"]),
        "requirements": ("requirements files to install; unset: detected", ["requirements.txt"]),
        "packages": ("more requirements, as pip takes them",),
        "conda": ("programs and libraries from conda-forge",),
        "variables": ("environment variables for the tests; published, so no secrets",),
        "test_args": ("more arguments for the test runner",),
        "node": ("unset: what the repository asks for", "22"),
        "package_manager": ("npm, pnpm or yarn; unset: what the repository asks for", "npm@11.19.1"),
        "test": ("the test command, for Node or with `junit`; unset: detected", "vitest run"),
        "build": ("what must run before it; unset: detected", "npm run build"),
        "junit": ("for any other language: the XML report that `test` writes", "report.xml"),
        "install": ("with `junit`: fetches dependencies into $DEPENDENCIES", "go mod download"),
        "services": ('to run for the tests: [{start = "...", ready = "..."}]; unset: detected', []),
        "setup": ("commands that come before the tests; unset: detected", ["alembic upgrade head"]),
        "leave_out": ("Python: requirements that are not to be installed", ["mysqlclient"]),
        "indexes": ("private indexes that the repository may name", ["https://packages.example.com/simple"]),
        "projects": ("keys for one folder, usually as [[repository.project]] tables with a `path`", []),
    },
    "forge": {
        "kind": ('or "gitlab"', "github"),
        "url": ("unset: github.com or gitlab.com", "https://git.example.com"),
        "name": ("for `forge` in [[repository]]; unset: its kind",),
        "organisation": ("or group, whose repositories are all mined; unset: none", "acme"),
        "include": ("globs of their names",),
        "exclude": ("globs that win over `include`",),
        "archived": ("whether to mine archived repositories",),
        "forks": ("whether to mine forks",),
        "token_env": ("the variable that holds the token; unset: no login", "FORGE_TOKEN"),
        "clone": ('or "ssh"',),
        "max_wait_seconds": ("for a rate limit; unset: an hour to mine with a login, else 300", 600),
    },
    "tracker": {
        "kind": ("Cloud or Data Center", "jira"),
        "url": ("the site's address", "https://jira.example.com"),
        "projects": ('their keys, such as ["PAY"]; empty: any that a change names',),
        "email": ("of the token's account, for Cloud; unset: Data Center", "ann@example.com"),
        "token_env": ("the variable that holds the token; unset: no login", "JIRA_TOKEN"),
        "restricted": ("whether to use tickets that have a security level",),
        "max_changes": ("a ticket that more changes share is left out",),
        "max_wait_seconds": ("for a rate limit; unset: an hour to mine with a login, else 300", 600),
    },
    "agent": {
        "name": ("for `fixmine run --agent`", "ours"),
        "preset": (
            'or "claude-code", "mini-swe-agent"; for any other program, give `command` instead',
            "codex",
        ),
        "version": ("of the preset; unset: the pinned one", "0.169.0"),
        "args": ("more arguments for its program",),
        "model": ("unset: the preset's", "large-2"),
        "api": ('or "anthropic", "gemini"; unset: the preset\'s', "openai"),
        "endpoint": ("unset: the provider's", "https://gateway.example.com/v1"),
        "key_env": (
            "the variable that holds the key; unset: the usual one, or none for a gateway",
            "MODEL_KEY",
        ),
        "key_header": ("unset: the API's", "api-key"),
        "price": ("dollars for a million tokens; unset: looked up", {"input": 2.0, "output": 8.0}),
        "web_tools": ("whether the provider may search and fetch",),
        "prompt": ("unset: a few lines, then the statement", "Fix this: {statement}"),
        "files": ("to add, by their place in the checkout; unset: none", {"AGENTS.md": "notes/AGENTS.md"}),
        "variables": ("that the agent gets, so no secrets",),
    },
    "mining": {
        "since": ("unset: 180 days before the newest commit", "2025-01-01"),
        "until": ("unset: no end", "2099-12-31"),
        "long_lived_branches": ("merging one of these is not a change",),
        "bots": ("authors whose changes are skipped",),
        "max_files": ("in one change",),
        "max_lines": ("of source and tests changed",),
        "max_patch_mb": ("of one change",),
        "max_snapshot_mb": ("of the repository's files",),
    },
    "limits": {
        "memory_mb": ("all processes together",),
        "seconds": ("for each run of the tests",),
        "cpus": ("cores that the tests see",),
        "processes": ("at one time",),
        "output_mb": ("printed by the tests",),
    },
    "validation": {
        "repeats": ("runs that must agree",),
        "suspect_repeats": (
            "the same, for an unedited fail-to-pass test, or one that failed for another task",
        ),
        "suite_seconds": ("of a slower suite, the slowest tests or the unrelated ones are left out",),
    },
    "gates": {
        "weak-grader": ('wrong fixes pass; each gate is "reject", "flag" or "off"',),
        "over-strict": ("other right fixes fail",),
        "underspecified": ("the statement says too little",),
        "leak": ("the statement gives the fix away",),
        "secret": ("the task holds a credential",),
        "cosmetic": ("the change is a rename, or mostly style, types or docs",),
    },
    "strength": {
        "min_coverage": ("share of the changed lines that the tests must run",),
        "min_rejected": ("share of the wrong patches that the tests must reject",),
        "wrong_patches": ("how many are tried",),
        "seed": ("chooses among them",),
    },
    "secrets": {"allow": ("path globs, path:line, or fingerprints from `fixmine explain`",)},
    "docker": {
        "base_image": ("under the toolchain",),
        "registry": ("where `fixmine images push` sends task images", "registry.example.com/evals"),
    },
    "split": {
        "holdout": ("share of the tasks, from 0 to 1",),
        "by": ('or "time", "repository"',),
        "seed": ("another gives another division",),
        "cutoff": ('first day of the holdout, with by = "time"', "2026-01-01"),
    },
    "corpus": {
        "max_age_days": ("older tasks leave; unset: none do", 730),
        "drop_repositories": ("names of repositories whose tasks leave",),
    },
    "audit": {
        "agent": ("a preset or an [[agent]], with which a deployment audits; unset: it does not", "codex"),
        "max_cost_usd": ("for one audit as a whole; unset: no ceiling", 50.0),
        "seconds": ("for one call of the agent",),
        "solvers": ("blind attempts at each statement",),
        "rounds": ("repairs that are tried before a task is rejected",),
        "write_tests": ("whether builds keep the bug fixes that have no test, for an audit to write them",),
    },
    "schedule": {
        "cron": ("when a deployment refreshes every repository; unset: never", "0 3 * * 1"),
        "timezone": ("of `cron`",),
        "watch_minutes": ("how often it looks for new merges, to refresh at once; unset: never", 15),
        "retries": ("more tries after an error of the runtime, forge, tracker or network",),
        "batch_size": ("candidates that a worker takes at a time",),
        "stale_days": ("warn when the newest version is older",),
        "yield_drop": ("warn when a repository's yield falls by this share",),
    },
}
_HEADER = """\
# Settings for fixmine. To change a key, remove the # before it.
# Each shows its default, or an example where the note says what "unset" means.
"""


def write_config(
    path: Path, repos: Sequence[str], store: str | None, *, read_repositories: bool
) -> tuple[list[dict[str, str]], dict[str, Detected]]:
    """Write a new config file. Returns its repositories, and what was detected in each."""
    folder = path.absolute().parent
    repositories = list(_name_repositories(repos, folder))
    if store is not None:
        store = _as_written(store, resolve_store(store, Path.cwd()), folder)
    detected = (
        dict(_detect_environments(repositories, folder)) if read_repositories and not path.exists() else {}
    )
    try:
        data = config_text(repositories, store, detected).encode()
    except UnicodeEncodeError:
        raise InputError("a path is not UTF-8, so TOML cannot hold it; rename it or link to it") from None
    check_writable(folder, "the config's folder", "give --config another place")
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
    return repositories, detected


def _detect_environments(entries: Sequence[dict[str, str]], folder: Path) -> Iterator[tuple[str, Detected]]:
    for entry in entries:
        url = entry["url"] if is_remote(entry["url"]) else os.path.abspath(folder / entry["url"])
        try:
            with Mirror.sync(Repository(url=url, name=entry["name"])) as mirror:
                yield entry["name"], detect(mirror.tree(mirror.head), mirror.date_of(mirror.head))
        except (FixmineError, OSError) as error:
            _log.warning(str(error))


def _name_repositories(repos: Sequence[str], folder: Path) -> Iterator[dict[str, str]]:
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
    if not os.path.isabs(place):
        public = without_credentials(place).partition("?")[0]
        if public != place:
            _log.warning(f"{public} is written without the credential or query it had")
        return public
    if os.path.isabs(os.path.expanduser(typed)):
        return place
    relative = os.path.relpath(place, folder)
    # With ./ before it, no folder's name can be taken for a host or a home.
    return relative if relative.split("/")[0] in (".", "..") else f"./{relative}"


def config_text(
    repositories: Sequence[Mapping[str, str]], store: str | None, detected: Mapping[str, Detected]
) -> str:
    """A config with these repositories (each a `url` and a `name`) and this store, and all else commented out.

    `detected` is by repository name.
    """
    lines = [_HEADER, *_keys("", Settings, {"store": store} if store else {})]
    for number, repository in enumerate(repositories):
        found = detected.get(repository["name"], Detected())
        keys = list(_keys("repository", Repository, repository, leave_out=found.keys))
        lines += [
            "",
            "[[repository]]",
            *(key for key in keys if not key.startswith("#")),
            *_comment_on_detected(found),
        ]
        lines += [key for key in keys if key.startswith("#") and number == 0]
        for folder, values in found.projects.items():
            lines += [
                "",
                "# [[repository.project]]",
                f"# path = {toml_value(folder)}",
                *_detected_keys(values),
            ]
    if not repositories:
        lines += ["", "# [[repository]]", *_keys("repository", Repository, {})]
    lines += ["", f"# {Forge.__doc__}", "# [[forge]]", *_keys("forge", Forge, {})]
    lines += ["# For a GitHub App, give app_id, installation_id and private_key_env in place of token_env."]
    lines += ["", f"# {Tracker.__doc__}", "# [[tracker]]", *_keys("tracker", Tracker, {})]
    lines += ["", f"# {Agent.__doc__}", "# [[agent]]", *_keys("agent", Agent, {})]
    for name, field in Settings.model_fields.items():
        if isinstance(field.default, Section):
            model = type(field.default)
            lines += ["", f"# {model.__doc__}", f"[{name}]", *_keys(name, model, {})]
    return "\n".join(lines) + "\n"


def _comment_on_detected(found: Detected) -> Iterator[str]:
    if found.facts:
        yield "# Detected at the newest commit. Each change gets what its own commit asks for, unless a key is set."
    yield from (f"#   {toml_value(fact)[1:-1]}." for fact in found.facts)
    yield from _detected_keys(found.keys)


def _detected_keys(keys: Mapping[str, object]) -> Iterator[str]:
    return (f"{f'# {key} = {toml_value(value)}':<38}  # detected" for key, value in keys.items())


def _keys(
    table: str, model: type[Section], given: Mapping[str, str], leave_out: Container[str] = ()
) -> Iterator[str]:
    notes = _NOTES.get(table, {})
    defaults = {field.alias or name: field for name, field in model.model_fields.items()}
    for key in dict.fromkeys([*notes, *defaults]):
        note, *example = notes.get(key, ("",))
        value = None if defaults[key].is_required() else defaults[key].default
        if (
            isinstance(value, Section)
            or (not table and key in ("repository", "forge", "tracker", "agent"))
            or key in leave_out
        ):
            continue
        if key in given:
            yield f"{key} = {toml_value(given[key])}"
        elif value is not None or example:
            line = f"# {key} = {toml_value(example[0] if value is None else value)}"
            yield f"{line:<38}  # {note}" if note else line
