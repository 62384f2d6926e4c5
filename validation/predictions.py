"""Read a file of predictions: JSON Lines, a list or a map, as SWE-bench has them."""

import difflib
import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fixmine.config import read_text
from fixmine.errors import InputError
from fixmine.validation import spending
from fixmine.validation.keys import field, has

MAX_FILE_MB = 1024
MAX_PATCH_MB = 20
_BETWEEN = re.compile(r"[\s,\ufeff]*")
_NEEDED = ("instance_id", "model_patch")
_COLON = re.compile(r"\s*:\s*")


@dataclass(frozen=True)
class Prediction:
    """One attempt at one task. Attempts count from 1."""

    instance_id: str
    model: str
    attempt: int
    patch: str
    cost_usd: float | None = None
    seconds: float | None = None


def read_predictions(
    path: Path, known: Collection[str], warn: Callable[[str], None] = lambda warning: None
) -> list[Prediction]:
    """A model's repeated id is another attempt, and a null patch is an empty one. `known` are the task ids.

    A cost or a time that cannot be read stops no grading: it is left out, and `warn` is told.
    """
    if path.is_char_device() or path.is_block_device():
        raise InputError(f"{path} is a device; give --predictions a file")
    if path.is_file() and path.stat().st_size > MAX_FILE_MB << 20:
        raise InputError(f"{path} is larger than {MAX_FILE_MB} MB; grade it in parts")
    text = read_text(path)
    found: dict[tuple[str, str, int], Prediction] = {}
    attempts: Counter[tuple[str, str]] = Counter()
    unread: list[tuple[int, str]] = []
    position = 0
    try:
        for position, fields in _records(text):
            prediction = _prediction(fields, known, attempts, path.stem)
            prediction, faults = _with_spending(prediction, fields)
            unread += [(position, fault) for fault in faults]
            key = (prediction.model, prediction.instance_id, prediction.attempt)
            if found.setdefault(key, prediction) is not prediction:
                raise ValueError(f"attempt {key[2]} of {key[0]} at {key[1]} is there twice; renumber one")
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}: not valid JSON ({error.msg}); mend that line"
        ) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}, line {_line(text, position)}: {error}") from None
    if not found:
        raise InputError(f"{path} holds no prediction; each needs `instance_id` and `model_patch`")
    if unread:
        others = f", as are {len(unread) - 1} more" if len(unread) > 1 else ""
        warn(f"{path}, line {_line(text, unread[0][0])}: {unread[0][1]}; it is left out{others}")
    return list(found.values())


def _line(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _with_spending(prediction: Prediction, fields: dict[str, Any]) -> tuple[Prediction, list[str]]:
    faults = []

    def read(reader: Callable[[dict[str, Any]], float | None]) -> float | None:
        try:
            return reader(fields)
        except ValueError as error:
            faults.append(str(error))
            return None

    return replace(prediction, cost_usd=read(spending.dollars), seconds=read(spending.seconds)), faults


def _records(text: str) -> Iterator[tuple[int, Any]]:
    """Each prediction, with where it starts."""
    decode = json.JSONDecoder().raw_decode

    def next_at(position: int, pattern: re.Pattern[str] = _BETWEEN) -> int:
        found = pattern.match(text, position)
        return found.end() if found else position

    position = next_at(0)
    while position < len(text):
        value, end = decode(text, position)
        is_map = _is_map(value)
        if not is_map and not isinstance(value, list):
            yield position, value
        else:
            # Read again, piece by piece: for the lines, and as a map may repeat a key.
            inner = next_at(position + 1)
            while inner < end - 1:
                item, after = decode(text, inner)
                if is_map:
                    name, (item, after) = item, decode(text, next_at(after, _COLON))
                    for each in item if isinstance(item, list) else [item]:
                        yield (
                            inner,
                            {
                                "instance_id": name,
                                **(each if isinstance(each, dict) else {"model_patch": each}),
                            },
                        )
                else:
                    yield inner, item
                inner = next_at(after)
        position = next_at(end)


def _is_map(value: object) -> bool:
    """Whether this is a map from ids, and not one prediction, whose keys may be the wrong ones."""
    if not isinstance(value, dict) or any(has(value, name) for name in _NEEDED):
        return False
    # Every id has a hyphen in it.
    return any("-" in name for name in value) or any(
        isinstance(each, dict) and has(each, "model_patch")
        for item in value.values()
        for each in (item if isinstance(item, list) else [item])
    )


def _prediction(
    fields: Any, known: Collection[str], attempts: Counter[tuple[str, str]], model: str
) -> Prediction:
    if not isinstance(fields, dict):
        raise ValueError("a prediction is an object with `instance_id` and `model_patch`")
    for name in _NEEDED:
        if not has(fields, name):
            raise ValueError(
                f"`{name}` is missing; this prediction has {', '.join(fields)[:200] or 'no key'}"
            )
    task = str(field(fields, "instance_id")).strip().lower()
    if task not in known:
        near = difflib.get_close_matches(task, known, n=1, cutoff=0.9)
        hint = f"did you mean {near[0]}?" if near else "check the version, or remove the prediction"
        raise ValueError(f"this version has no task {task[:100]!r}; {hint}")
    patch = "" if (given := field(fields, "model_patch")) is None else given
    if not isinstance(patch, str):
        raise ValueError("`model_patch` must be the text of a diff, or null")
    if len(patch.encode(errors="replace")) > MAX_PATCH_MB << 20:
        raise ValueError(f"the patch is larger than {MAX_PATCH_MB} MB; leave generated files out of it")
    model = str(field(fields, "model_name_or_path") or "").strip() or model
    # JSON can spell half of a surrogate pair, which Parquet cannot hold.
    model = model.encode(errors="replace").decode()
    attempts[model, task] += 1
    attempt = attempts[model, task] if (given := field(fields, "attempt")) is None else str(given).strip()
    if not re.fullmatch(r"\d{1,9}(\.0+)?", str(attempt)):
        raise ValueError(f"`attempt` is {attempt!r}; write a whole number")
    return Prediction(task, model, int(float(attempt)), patch)
