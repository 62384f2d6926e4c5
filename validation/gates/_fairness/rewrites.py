"""Find the fix's arbitrary choices (private names, keys, messages, exception types), and rewrite each."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fixmine.languages._contract.outline import Definition, Splice, Text, is_private, provides
from fixmine.languages._file_versions import Revision
from fixmine.languages._registry import is_compiled
from fixmine.validation.gates.change import ParsedFix, mentions

_PLACEHOLDER = r"\$?\{[^{}]*\}|%(?:\(\w+\))?[-+#0.\d]*[a-zA-Z]|\\(?:N\{[^}]*\}|[xuU0-9][0-9a-fA-F]*|.)"
# A test's string may itself be a template or a pattern. Braces around a value, as in `{'a': 1}`, are neither.
_TEMPLATE = re.compile(r"\$\{|\{(?:[A-Za-z_][^{}]*|\d?)\}|%(?:\(\w+\))?[sdrf]\b|\\[dswSW]|\.[*+]")
_MAX_MESSAGE = 400


@dataclass(frozen=True)
class Choice:
    """One choice, with the edits that make it differently.

    `need` is the line that would tell it to an agent. A `private` one is told only if its tests cannot be dropped.
    """

    what: str
    rewriting: tuple[tuple[Revision, Splice], ...]
    need: str | None
    private: bool = False


def choices(change: ParsedFix, statement: str) -> list[Choice]:
    """The fix's choices that the statement does not specify."""
    kinds = (_private_names, _keys, _messages, _exceptions)
    return [choice for kind in kinds for choice in kind(change, statement)]


def _private_names(change: ParsedFix, statement: str) -> Iterator[Choice]:
    found = {d.name: (file, d) for file, d in change.new_definitions if d.private and d.kind != "export"}
    for name, (home, definition) in found.items():
        # A private class's methods are not renamed: they may implement a protocol.
        if not definition.is_internal:
            continue
        # A compiler needs the exact signature, whatever else has had the name, and whatever the prose calls it.
        if change.compiled_with(name):
            if f"`{definition.signature}`" in statement:
                continue
        elif change.had(name) or mentions(statement, name):
            continue
        # If no test spells it, only the fix itself can depend on it, as by a naming convention.
        is_spelled = name in change.test_words or any(mentions(text, name) for text in change.test_texts)
        if not (is_spelled and home.new and provides(home.new, "words")):
            continue
        other = f"{name}_alt"
        rewriting = [
            (f, word.becomes(other))
            for f, _, new in change.parsed
            for word in new.words
            if word.name == name and word.line in f.added_lines
        ]
        rewriting += [
            (f, _as(text, other))
            for f, text in change.new_texts
            if text.value == name and text.parts and not text.is_name
        ]
        # A name alone does not tell what a function must do.
        described = definition.summary or definition.kind in ("value", "attribute", "type")
        need = need_for(home, definition) if described else None
        yield Choice(f"the private name `{name}`", tuple(rewriting), need, private=True)


def need_for(home: Revision, definition: Definition) -> str:
    owner = definition.qualified.rpartition(".")[0]
    place = f"of `{owner}`, in" if owner and is_compiled(home.path) else "in"
    return f"`{definition.signature}` {place} `{home.path}`. {definition.summary}".strip()


def _keys(change: ParsedFix, statement: str) -> Iterator[Choice]:
    old = {(text.scope, text.value) for _, before, _ in change.parsed for text in before.texts}
    by_key: dict[str, Text] = {}
    for _, text in change.new_texts:
        # The keys of an object that is passed to other code are dictated by it, unless they are new to the project.
        is_chosen = text.role == "key" or (text.role == "field" and not change.had(text.value))
        # An old name that a private function hands to its caller cannot be renamed in both places.
        is_chosen = is_chosen and not (is_private(text.scope.rpartition(".")[2]) and change.had(text.value))
        if is_chosen and len(text.parts) == 1 and (text.scope, text.value) not in old:
            by_key.setdefault(text.value, text)
    for key, first in by_key.items():
        quoted = re.search(rf"""["']{re.escape(key)}["']""", statement) or (
            mentions(statement, key) and (first.is_name or "key" in statement)
        )
        # One with a sign in it, such as `%Y`, cannot be there by chance.
        quoted = quoted or (not key.replace("-", "_").isidentifier() and key in statement)
        if not quoted and (
            key in change.test_words or any(mentions(text, key) for text in change.test_texts)
        ):
            rewriting = tuple(_with_another_key(change, key))
            where = f" in `{first.scope}`" if first.scope else ""
            yield Choice(f"the key `{key}`", rewriting, f'The key "{key}"{where}.')


def _with_another_key(change: ParsedFix, key: str) -> Iterator[tuple[Revision, Splice]]:
    for file, text in change.new_texts:
        if text.value == key and text.parts and not text.is_name:
            yield file, _as(text, f"{key}_alt")
    for file, word in change.new_properties:
        # An old name after a dot may be another object's, as in `{size: map.size}`.
        if word.name == key and not (word.use == "member" and change.had(key)):
            yield file, word.becomes_key(f"{key}_alt")


def _messages(change: ParsedFix, statement: str) -> Iterator[Choice]:
    # Reusing an old message in another function is a choice too.
    old = {(text.scope, _fixed_words(text.value)) for _, before, _ in change.parsed for text in before.texts}
    by_value: dict[str, list[tuple[Revision, Text]]] = defaultdict(list)
    for file, text in change.new_texts:
        if text.role in ("message", "plain") and _is_prose(text):
            by_value[text.value].append((file, text))
    for value, places in by_value.items():
        asserted = {literal: run for literal in sorted(change.test_texts) if (run := _shared(value, literal))}
        # An old message is a new choice if the tests now expect other values in its placeholders.
        refilled = any(_shared(value, literal) for literal in change.former_test_texts)
        example = _example(value, asserted)
        needed = [*asserted.values(), example] if asserted else [_fixed_words(value)]
        is_old = all((text.scope, _fixed_words(value)) in old for _, text in places)
        if all(words in statement for words in needed) or (is_old and not (refilled and example)):
            continue
        # Any other string might be a query or a format, which no right fix may reword.
        if asserted or places[0][1].role == "message":
            rewriting = tuple((file, _reworded(part)) for file, text in places for part in text.parts)
            # Only what the tests ask for: the template is a line of the fix.
            pieces = [example] if example else asserted.values() or re.split(_PLACEHOLDER, value)
            if quoted := " and ".join(f"`{piece}`" for piece in _unsaid(pieces, statement)):
                yield Choice(f"the wording `{value}`", rewriting, f"The wording {quoted}")


def _unsaid(pieces: Iterable[str], statement: str) -> list[str]:
    """The pieces of a message that have a word, and that neither the statement nor a longer piece has."""
    found = list(dict.fromkeys(piece.strip() for piece in pieces if re.search(r"\w", piece)))
    return [piece for piece in found if piece not in statement and sum(piece in each for each in found) == 1]


def _example(message: str, asserted: Iterable[str]) -> str:
    """A test's string that is the message with its placeholders filled, to show how they are formatted."""
    pieces = re.split(_PLACEHOLDER, message)
    filled = re.compile(".+?".join(map(re.escape, pieces)))
    plain = (literal for literal in asserted if not _TEMPLATE.search(literal))
    return min(filter(filled.fullmatch, plain), key=len, default="") if pieces[1:] else ""


def _exceptions(change: ParsedFix, statement: str) -> Iterator[Choice]:
    by_type: dict[str, list[tuple[Revision, Splice]]] = defaultdict(list)
    scopes: dict[str, set[str]] = defaultdict(set)
    for file, old, new in change.parsed:
        # One that only moved, or got another message, was not chosen by this fix.
        moved = [word.name for word in old.raised if word.line in file.removed_lines]
        for word in (each for each in new.raised if each.line in file.added_lines):
            if word.name in moved:
                moved.remove(word.name)
            elif provides(new, "another_exception"):
                by_type[word.name.rpartition(".")[2]].append(
                    (file, word.becomes(new.another_exception(word.name)))
                )
                scopes[word.name.rpartition(".")[2]].add(word.scope)
    for name, rewriting in by_type.items():
        if not mentions(statement, name) and (
            name in change.test_words or any(mentions(t, name) for t in change.test_texts)
        ):
            public = sorted(scope for scope in scopes[name] if scope and not re.search(r"(^|\.)_[^_]", scope))
            where = f", from {', '.join(f'`{scope}`' for scope in public)}" if public else ""
            yield Choice(f"the exception type `{name}`", tuple(rewriting), f"The exception `{name}`{where}.")


def _as(text: Text, value: str) -> Splice:
    return Splice(text.parts[0].start, text.parts[-1].end, value)


def _fixed_words(value: str) -> str:
    return " ".join(re.sub(_PLACEHOLDER, " ", value).split())


def _is_prose(text: Text) -> bool:
    fixed = _fixed_words(text.value)
    words = re.findall(r"[^\W\d_]{2,}", fixed)
    is_query = re.match(r"(SELECT|INSERT|UPDATE|DELETE|CREATE|WITH) ", fixed)
    enough = len(words) >= 2 and " " in fixed if text.role == "plain" else bool(words)
    return (
        enough and not is_query and len(text.value) <= _MAX_MESSAGE and 2 * len("".join(words)) >= len(fixed)
    )


def _shared(message: str, literal: str) -> str:
    """The longest run of a message's words that a test's string has: two or more, or all that the test says."""
    best = ""
    literal = literal.replace("\\", "")
    for piece in re.split(_PLACEHOLDER, message):
        words = list(re.finditer(r"[^\W_]+", piece))
        for first, start in enumerate(words):
            for count, end in enumerate(words[first:], 1):
                run = piece[start.start() : end.end()]
                if not mentions(literal, run):
                    break
                if len(run) > len(best) and (count > 1 or run == literal.strip(" .:^$")):
                    best = run
    return best


def _reworded(part: Splice) -> Splice:
    """The text with its words changed, and its placeholders and escapes intact."""
    text = re.sub(rf"({_PLACEHOLDER})|[^\W\d_]+", lambda found: found[1] or f"{found[0][::-1]}o", part.text)
    return Splice(part.start, part.end, text)
