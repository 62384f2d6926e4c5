"""Load `fixmine.toml`, and turn validation errors into readable messages."""

import difflib
import os
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from fixmine._text.decoding import decode
from fixmine._text.redact import without_credentials
from fixmine.errors import InputError
from fixmine.settings import Gates, Repository, Settings, is_remote

DEFAULT = Path("fixmine.toml")
Model = TypeVar("Model", bound=BaseModel)


def load_settings(
    config: Path | None = None, store: str | None = None, repos: Sequence[str] = ()
) -> Settings:
    """Load the config, if there is one, and apply the command line's overrides. Paths become absolute.

    `repos` replaces the config's list. One that the config also has, by name or URL, keeps its settings.
    """
    path = config or DEFAULT
    written = read_toml(path) if config or path.exists() else {}
    beside = path.absolute().parent
    for entry in _tables(written, "repository"):
        if isinstance(entry.get("url"), str) and entry["url"].strip():
            entry["url"] = _resolve_repository(entry["url"].strip(), beside)
    defaults = [forge.get("defaults") for forge in _tables(written, "forge")]
    for table in (*_tables(written, "repository"), *defaults):
        if isinstance(table, dict) and isinstance(key := table.get("ssh_key"), str) and key.strip():
            if "\n" in key.strip():
                raise InputError(f"{path}: `ssh_key` holds several lines; give the path of the key's file")
            table["ssh_key"] = _absolute(key.strip(), beside)
    for files in (agent.get("files") for agent in _tables(written, "agent")):
        if isinstance(files, dict):
            files |= {
                place: _absolute(each, beside)
                for place, each in files.items()
                if isinstance(each, str) and each.strip()
            }
    settings = parse_model(Settings, written, str(path))
    places = {
        "store": resolve_store(store, Path.cwd())
        if store is not None
        else resolve_store(settings.store.strip(), beside if "store" in written else Path.cwd()),
        "cache": resolve_store(cache, beside) if (cache := (settings.cache or "").strip()) else None,
        "review": _absolute(settings.review.strip() or Settings().review, beside),
    }
    named = {
        chosen.url + chosen.name: chosen for chosen in (_find_repository(repo, settings) for repo in repos)
    }
    listed = {"repository": tuple(map(_normalize_name, named.values() or settings.repositories))}
    others = {field.alias or name: getattr(settings, name) for name, field in Settings.model_fields.items()}
    return parse_model(Settings, others | places | listed, "the command line")


def resolve_store(place: str, folder: Path) -> str:
    """Make a store's path absolute, relative to `folder`. A URL is unchanged."""
    if not place.strip():
        raise InputError(
            "the store has no address; give --store, or `store` in the config, a folder or a URL"
        )
    return place if "://" in place else _absolute(place, folder)


def repository_from_argument(repo: str) -> Repository:
    """A repository from a path or a URL on the command line."""
    if not repo.strip():
        raise InputError("a repository's path is empty; give a path or a git URL")
    return parse_model(Repository, {"url": _resolve_repository(repo, Path.cwd())}, f"the repository {repo}")


def read_text(path: Path) -> str:
    """Read a hand-written file, with or without a byte order mark."""
    try:
        return decode(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: the text is not UTF-8; save the file as UTF-8") from None


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_text(path), path)


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = 'text goes in straight quotes, with / in paths: url = "../billing"'
        if at := re.search(r"line (\d+), column (\d+)", str(error)):
            found = text.split("\n")[int(at[1]) - 1][int(at[2]) - 1 :][:1]
            if re.search(r"=\s*\d+[-/. ]\w+[-/. ]\d", text.split("\n")[int(at[1]) - 1]):
                hint = "write a date as 2026-04-01, or put it in quotes"
            if not found.isascii():
                hint = f"retype the {unicodedata.name(found, 'character').lower()} there; {hint}"
        raise InputError(f"{path} is not valid TOML: {error}; {hint}") from None


def parse_model(model: type[Model], written: dict[str, Any], source: str) -> Model:
    """Validate hand-written data. Raises InputError for the first problem, and names `source` in it."""
    try:
        return model.model_validate(written, by_name=False)
    except ValidationError as error:
        # A mistyped key also makes the right one missing, and is the cause.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise InputError(without_credentials(f"{source}: {_explain(model, first)}")) from None


def _tables(written: dict[str, Any], name: str) -> list[dict[str, Any]]:
    entries = written.get(name)
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []


def _normalize_name(repository: Repository) -> Repository:
    """An accent can be stored in two ways, which must give the same task ids."""
    return repository.model_copy(update={"name": unicodedata.normalize("NFC", repository.name)})


def _absolute(place: str, folder: Path) -> str:
    if "\0" in place:
        raise InputError(f"the path {place!r} holds a NUL character; remove it")
    return os.path.abspath(folder / os.path.expanduser(place))


def _resolve_repository(place: str, folder: Path) -> str:
    # As for git, a folder that is there is not `host:path`.
    remote = is_remote(place) and ("://" in place or not os.path.isdir(folder / place))
    return place if remote else _absolute(place, folder)


def _find_repository(repo: str, settings: Settings) -> Repository:
    url = _resolve_repository(repo, Path.cwd()) if repo.strip() else None
    known = [each for each in settings.repositories if url == each.url or repo == each.name]
    return known[0] if known else repository_from_argument(repo)


def _explain(model: type[BaseModel], error: ErrorDetails) -> str:
    path = [part for part in error["loc"] if isinstance(part, str) and part != "[key]"]
    numbers = [part + 1 for part in error["loc"][:2] if isinstance(part, int)]
    table = f"[[{path[0]}]] number {numbers[0]}" if numbers else f"[{path[0]}]" if len(path) > 1 else ""
    key = ".".join(path[1:] if table else path)
    where = " in ".join(filter(None, [key and f"`{key}`", table]))
    if error["type"] == "extra_forbidden":
        return f"unknown key {where}; {_suggest_key(model, path)}"
    if error["type"] == "missing":
        return f"{where} is missing; add it"
    if error["type"] == "tuple_type":
        form = f"write each as a [[{key}]] table" if not table else f"write it as a list: {path[-1]} = [...]"
        return f"{where} is not a list; {form}"
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if error["type"] == "model_type":
        message = "it should be a table of keys"
    if key == "repository" and error["type"] == "value_error":
        return message
    # A user may have pasted a secret where a variable's name or a server's address belongs.
    private = key.endswith("_env") or (
        path[:1] in (["forge"], ["tracker"], ["agent"]) and key.endswith(("url", "email", "endpoint"))
    )
    shown = "" if private or isinstance(error["input"], dict) else f" is {error['input']!r}"
    return f"{where}{shown}: {message}" if where else message


def _suggest_key(model: type[BaseModel], path: list[str]) -> str:
    keys = list(_keys(model))
    here = [key[-1] for key in keys if list(key[:-1]) == path[:-1]]
    typed = path[-1].lower()
    elsewhere = [key for key in keys if key[-1] == typed and len(key) == 2 and typed not in here]
    if (*path[:-1], "defaults", typed) in keys:
        return f"it belongs in [{path[0]}.defaults]"
    if elsewhere:
        return f"it belongs in [{elsewhere[0][0]}]"
    nearest = difflib.get_close_matches(typed, here, n=1, cutoff=0)[0]
    return f"did you mean `{nearest}`? The keys here are {', '.join(here)}"


def _keys(model: type[BaseModel]) -> Iterator[tuple[str, ...]]:
    if model is Gates:
        yield from ((name,) for name in Gates.names())
        return
    for name, field in model.model_fields.items():
        yield (field.alias or name,)
        for inner in _models(field.annotation):
            yield from ((field.alias or name, *key) for key in _keys(inner))


def _models(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _models(inner)
