"""Read and restore one section of a TOML, INI or JSON file, leaving the rest as it was submitted."""

import configparser
import json
import re
import tomllib
from typing import Any

from fixmine._file_kinds.packaging_files import value_at


def value(path: str, text: str, section: str) -> Any:
    """The section's content: None if it is absent, and the text itself if that does not parse."""
    try:
        if path.endswith((".toml", ".json")):
            return value_at(tomllib.loads(text) if path.endswith(".toml") else _json(text), section)
        parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
        parser.read_string(text)
        return dict(parser[section]) if parser.has_section(section) else None
    except (ValueError, AttributeError, RecursionError, configparser.Error):
        return text or None


def restore(path: str, submitted: str, reference: str, section: str) -> str:
    """The submitted file with the reference's section; or the whole reference, if they cannot be merged."""
    wanted = value(path, reference, section)
    if value(path, submitted, section) == wanted:
        return submitted
    if path.endswith(".json"):
        return _restore_json(submitted, reference, section.split("."))
    ours = re.compile(rf"\s*\[+\s*{re.escape(section)}\s*[.\]]")
    others = [part for part in _parts(submitted) if not ours.match(part)]
    merged = "".join(others) + "\n" + "".join(filter(ours.match, _parts(reference)))
    return merged if value(path, merged, section) == wanted else reference


def _json(text: str) -> Any:
    # Node and npm read past a byte order mark.
    return json.loads(text.removeprefix("\ufeff"))


def _restore_json(submitted: str, reference: str, keys: list[str]) -> str:
    try:
        merged = _merge(_json(submitted), _json(reference or "{}"), keys)
        indent = re.search(r"(?m)^[ \t]+", submitted)
        return json.dumps(merged, indent=indent[0] if indent else None, allow_nan=False) + "\n"
    except (ValueError, RecursionError):
        return reference


def _merge(submitted: Any, reference: Any, keys: list[str]) -> dict[str, Any]:
    ours, theirs = (dict(table) if isinstance(table, dict) else {} for table in (submitted, reference))
    key, *below = keys
    if below:
        ours[key] = _merge(ours.get(key), theirs.get(key), below)
    elif key in theirs:
        ours[key] = theirs[key]
    else:
        ours.pop(key, None)
    return ours


def _parts(text: str) -> list[str]:
    return re.split(r"(?m)^(?=[ \t]*\[+[\w\s.:\"'-]+\]+[ \t]*(?:[#;].*)?\r?$)", text)
