"""Read and restore one section of a TOML, INI or JSON file, leaving the rest as it was submitted."""

import configparser
import json
import re
import tomllib
from typing import Any


def value(path: str, text: str, section: str) -> Any:
    """The section's content: None if it is absent, and the text itself if that does not parse."""
    try:
        if path.endswith((".toml", ".json")):
            table: Any = (tomllib if path.endswith(".toml") else json).loads(text)
            for key in section.split("."):
                table = table.get(key) if isinstance(table, dict) else None
            return table
        parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
        parser.read_string(text)
        return dict(parser[section]) if parser.has_section(section) else None
    except (ValueError, AttributeError, configparser.Error):
        return text or None


def restore(path: str, submitted: str, reference: str, section: str) -> str:
    """The submitted file with the reference's section; or the whole reference, where they cannot be joined."""
    wanted = value(path, reference, section)
    if value(path, submitted, section) == wanted:
        return submitted
    ours = re.compile(rf"\s*\[+\s*{re.escape(section)}\s*[.\]]")
    kept = [part for part in _parts(submitted) if not ours.match(part)]
    joined = "".join(kept) + "\n" + "".join(filter(ours.match, _parts(reference)))
    return joined if value(path, joined, section) == wanted else reference


def _parts(text: str) -> list[str]:
    return re.split(r"(?m)^(?=[ \t]*\[+[\w\s.:\"'-]+\]+[ \t]*(?:[#;].*)?\r?$)", text)
