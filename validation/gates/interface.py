"""Add to the statement the new public names that the tests use, since no agent could guess them."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from fixmine import diffs
from fixmine.environments.lock import Lock
from fixmine.grading._harness.policy import is_dependency_file
from fixmine.languages._contract.outline import CONSTRUCTORS, Definition
from fixmine.languages._file_versions import Revision
from fixmine.languages._javascript.language import SCRIPTS
from fixmine.languages._registry import is_compiled
from fixmine.records import Demand, Task
from fixmine.validation.gates import _added
from fixmine.validation.gates.change import ParsedFix, mentions
from fixmine.validation.gates.finding import with_evidence

HEADING = _added.INTERFACE
# An option, an environment variable, or one of a few modes.
_TOKEN = re.compile(r"--[a-z][\w-]+|[A-Za-z][\w-]{1,39}")
_IMPORT = re.compile(r"""\b(?:import\b|require\(|from ["'])""")
_LOCK = re.compile(r"(?i)lock|shrinkwrap|\.sum$")


def with_interface(task: Task, change: ParsedFix, lock: Lock, gets_examples: bool = False) -> Task:
    """If the statement `gets_examples`, those show the new options and modes."""
    named = [*_definitions(task, change), *_reshaped(change)]
    values = () if gets_examples else _values(task, change)
    lines = list(dict.fromkeys([*_with_types(named, change), *_parameters(change), *values]))
    # A definition's line has named its module.
    homes = {f"the module {line.rpartition(', in ')[2]}" for line in lines if ", in " in line}
    lines = [line for line in lines if line not in homes]
    statement = task.problem_statement
    if lines:
        statement += f"\n\n{HEADING}" + "".join(f"\n- {line}" for line in lines)
        demands = (Demand(task.FAIL_TO_PASS[0], 1, "a new name", "statement", line) for line in lines)
        task = with_evidence(
            replace(task, demands=(*task.demands, *demands)),
            f"The statement gained {len(lines)} lines of interface that the tests use.",
        )
    if added := _dependencies(change, lock):
        statement += f"\n\n{_added.INSTALLED} {', '.join(added)}."
    return replace(task, problem_statement=statement)


def _definitions(task: Task, change: ParsedFix) -> Iterator[str]:
    used = change.test_words
    for file, found in change.new_definitions:
        # A private name counts as public if the statement mentions it.
        if found.name in CONSTRUCTORS and is_compiled(file.path):
            yield from [_described(file, found)] if found.reachable and _is_made(found, change) else []
            continue
        if found.name not in used or (found.private and not mentions(task.problem_statement, found.name)):
            continue
        if not found.reachable or (found.kind, found.name) == ("export", "default"):
            continue
        if found.kind == "attribute" and not _is_accessed(found, file, change):
            continue
        if found.kind == "export":
            if posixpath.basename(file.path).startswith(("__init__.", "index.")):
                yield f"`{found.name}`, importable from `{file.path}`"
        elif found.name not in CONSTRUCTORS:
            yield _described(file, found)
        if found.kind == "class" and file.new and not is_compiled(file.path):
            members = (file.new.definitions.get(f"{found.qualified}.{name}") for name in CONSTRUCTORS)
            yield from (_described(file, constructor) for constructor in members if constructor)
    for file in change.sources:
        if file.diff.old_path != file.diff.new_path and file.after and _is_imported(file.path, change):
            has_default = (
                file.path.endswith(tuple(SCRIPTS)) and file.new and "default" in file.new.definitions
            )
            yield f"the module `{file.path}`" + (", with a default export" if has_default else "")
    for moved in diffs.parse(task.patch):
        if (
            moved.new_path
            and len(moved.paths) > 1
            and not moved.edits
            and _is_imported(moved.new_path, change)
        ):
            yield f"the module `{moved.new_path}`, which was `{moved.old_path}`"


def _is_made(constructor: Definition, change: ParsedFix) -> bool:
    """Whether the tests call a constructor of its class, and do not just name the class."""
    name = re.escape(constructor.called_as)
    added = (line for file in change.tests for edit in file.diff.edits for line in edit.added)
    return any(re.search(rf"\b(new|extends) (\w+\.)*{name}\b|\b{name}::new", line) for line in added)


def _reshaped(change: ParsedFix) -> Iterator[str]:
    for file, found in change.reshaped:
        if not found.private and change.compiled_with(found.called_as):
            yield _described(file, found)


def _with_types(lines: list[str], change: ParsedFix) -> list[str]:
    """With the new types that these signatures name, and those that theirs do, where a compiler needs them."""
    more = [
        _described(file, found)
        for file, found in change.new_definitions
        if found.kind in ("class", "type") and not found.private and is_compiled(file.path)
        if _described(file, found) not in lines and any(mentions(line, found.name) for line in lines)
    ]
    return _with_types([*lines, *more], change) if more else lines


def _is_accessed(attribute: Definition, home: Revision, change: ParsedFix) -> bool:
    """Whether the tests use this attribute, and not just a key or an argument of the same name."""
    owner = attribute.qualified.rpartition(".")[0]
    constructor = home.new and home.new.definitions.get(f"{owner}.__init__")
    is_argument = constructor and attribute.name in constructor.parameters
    if (owner.rpartition(".")[2] in change.test_words and not is_argument) or home.path.endswith(
        tuple(SCRIPTS)
    ):
        return True
    added = (line for file in change.tests for edit in file.diff.edits for line in edit.added)
    return any(re.search(rf"\.{re.escape(attribute.name)}\b", line) for line in added)


def _is_imported(path: str, change: ParsedFix) -> bool:
    """A compiled language's tests use definitions and not files, and each definition's line gives its file."""
    if is_compiled(path):
        return False
    if not path.endswith(tuple(SCRIPTS)):
        return posixpath.splitext(posixpath.basename(path))[0] in change.test_words
    return _module(path) in {_module(text) for text in change.test_texts if "/" in text}


def _module(path: str) -> str:
    """The last part of a script's path, however an import spells it."""
    return posixpath.basename(re.sub(r"(/index)?(\.[cm]?[jt]sx?)?$", "", path))


def _parameters(change: ParsedFix) -> Iterator[str]:
    """A new parameter counts if the tests call its function, or name it to one that passes it on."""
    grown = [
        (file, now, added, now.called_as)
        for file, old, new in change.parsed
        for name, now in new.definitions.items()
        if (was := old.definitions.get(name)) and not now.private and not is_compiled(file.path)
        if (added := set(now.parameters) - set(was.parameters))
    ]
    direct = {name for _, _, added, called in grown if called in change.test_words for name in added}
    for file, now, added, called in grown:
        if called in change.test_words or (added - direct) & change.test_words:
            yield _described(file, now)


def _values(task: Task, change: ParsedFix) -> Iterator[str]:
    defined = {found.name for _, found in change.new_definitions}
    given = {word for text in change.test_texts for word in [text, *re.findall(r"(?<!\S)--[\w-]+", text)]}
    values = {
        text.value for _, text in change.new_texts if text.role == "plain" and _TOKEN.fullmatch(text.value)
    }
    # Nothing declares an option that is read as `options.name`.
    options = {word.name for _, word in change.new_properties if word.use != "key"} & change.test_keys
    options -= {text.value for _, text in change.new_texts if text.is_name}
    new = [value for value in sorted((values & given | options) - defined) if not change.had(value)]
    if unstated := [value for value in new if not mentions(task.problem_statement, value)]:
        yield "spelled exactly so: " + ", ".join(f'"{value}"' for value in unstated)


def _described(file: Revision, found: Definition) -> str:
    owner = found.qualified.rpartition(".")[0]
    kind = "the attribute " if found.kind == "attribute" else ""
    return f"{kind}`{found.signature}`" + (f" of `{owner}`" if owner else "") + f", in `{file.path}`"


def _dependencies(change: ParsedFix, lock: Lock) -> list[str]:
    """The locked packages that the fix adds to the project's own lists, less the tools that its code does not use."""
    listings = [
        file for file in change.files if is_dependency_file(file.path) and not _LOCK.search(file.path)
    ]

    def mentioned(text: str) -> set[str]:
        return {re.sub(r"[-_.]+", "-", name) for name in re.findall(r"[\w@][\w./-]*", text.lower())}

    added = set().union(*(mentioned(file.after) for file in listings))
    added -= set().union(*(mentioned(file.before) for file in listings))
    locked = (re.split(r"==| @ ", pin)[0] for pin in lock.packages.pins)
    names = [name for name in dict.fromkeys(locked) if mentioned(name) & added]
    written = (line for file in change.sources for edit in file.diff.edits for line in edit.added)
    imports = mentioned("\n".join(line for line in written if _IMPORT.search(line)))
    imports |= {name.partition("/")[0] for name in imports}
    # A package may be imported under another name, as PyYAML is.
    used = [name for name in names if mentioned(name) & imports] or (names if imports else [])
    return [f"`{name}`" for name in used]
