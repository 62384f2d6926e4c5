"""Compose the problem statement from a change's messages, changelog entries and documentation."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fixmine import diffs
from fixmine.languages._contract.outline import provides
from fixmine.languages._outlines import outline
from fixmine.languages._registry import comments_of
from fixmine.mining._history import merge_messages
from fixmine.mining._history.walk import Change
from fixmine.mining._statement import chatter, markdown, sections, sentences
from fixmine.mining._statement.changelog import Entry
from fixmine.mining._statement.clean import clean, clean_title, without_addresses
from fixmine.mining._statement.docstrings import PARAMETER, Documentation
from fixmine.mining._statement.essentials import Part, essentials, rule_in, with_content
from fixmine.mining._statement.repeats import adds_to, has_new_fact, has_new_words, is_copied, stems
from fixmine.mining._statement.specific import has_content
from fixmine.mining._statement.titles import tidy_title, without_scope
from fixmine.mining.forges._issue_text import PullRequestText

_PRIVATE = re.compile(r"[`.]_[A-Za-z]")
_NOT_FOR_USERS = re.compile(r"(?i)(?:docs?|documentation|tests?|testing|ci|contributors|new contributors)$")
_WORK_PREFIX = re.compile(r"(?i)\A(?:tests?|docs|build|ci|deps)(?:\(.*?\))?!?: ")
_WRAPPED = re.compile(r'(?i)(?:Revert "Revert |Reapply )"(.*?)"+(?: \(#\d+\))*$')
# A statement with fewer distinct words than this is filled out from the documentation.
_FEW_WORDS = 8
# With more than this, it has described the problem.
_ENOUGH_WORDS = 40
_MAX_OPTIONS, _MAX_EXCERPT_CHARACTERS = 3, 350
# A summary with no more than this share of new words repeats another.
_REWORDED = 0.4
_CAPTION = re.compile(r"\A(?:#+ )?(?i:changes|summary|description|notes?|breaking)(?: \w+){0,2}:?\n+")


class Sources(NamedTuple):
    """The parts of a statement that come from git."""

    change: Change
    entries: Sequence[Entry]
    documented: Documentation
    # The user's own test command gives no examples, whatever the language.
    has_own_command: bool = False

    def statement(self, test_patch: str, patch: str, request_text: PullRequestText | None = None) -> str:
        patches = () if self.has_own_command else (test_patch, patch)
        return statement_of(self.change, self.entries, self.documented, request_text, *patches)


def title_of(change: Change) -> str:
    """The line that names a change, as its author wrote it but for people's e-mail addresses."""
    own = merge_messages.without_merge_line(change.commit.message).partition("\n")[0].strip()
    rebased = change.inner and len(change.commit.parents) == 1
    if not change.sync and (not own or rebased):
        subjects = [commit.subject for commit in change.work]
        own = next(
            (subject for subject in subjects if not chatter.is_chore(subject)),
            own or "".join(subjects[:1]),
        )
    if change.sync or not own:
        own = change.commit.subject
    return without_addresses(own[:300]).strip()


def statement_of(
    change: Change,
    entries: Sequence[Entry],
    documented: Documentation,
    request_text: PullRequestText | None = None,
    test_patch: str = "",
    patch: str = "",
) -> str:
    """Issues, title, description and changelog entries, then what commits and documentation add to those.

    If examples will be made from the patches, all but the issues is cut to what those cannot say.
    """
    title = title_of(change)
    if wrapped := _WRAPPED.match(title):
        title = wrapped[1]
    merged = len(change.commit.parents) > 1 or not change.inner
    own = merge_messages.without_merge_line(change.commit.message).partition("\n")[2] if merged else ""
    body, *messages = _unsquash(own, change.commit.message)
    messages += [commit.message for commit in change.work if change.inner]
    reported, parts = "", []
    if request_text:
        for issue in request_text.issues:
            for text in (
                _headline(issue.title),
                sections.rewritten(clean(issue.body), chatter.without_credits),
            ):
                reported += "" if is_copied(text, reported) else f"\n\n{text}"
        parts += [_title(request_text.request.title), _description(request_text.request.body, title)]
    logged = [
        Part(text, "entry")
        for entry in entries
        if not _NOT_FOR_USERS.match(entry.section)
        and (text := _description(_unwrapped(entry.text), title).text)
    ]
    if not title.startswith("[pre-commit"):
        parts += [_title(title), _description(body, title)]
    parts += logged
    said = "\n".join(part.text for part in parts)
    whole = _whole([*parts, *_from_commits(messages, title, said, bool(logged))], reported, title)
    whole = "\n\n".join(filter(None, [whole, *_from_documentation(documented, whole, bool(logged))]))
    if not _gives_examples(test_patch, patch):
        return whole
    written = "\n".join([title, *messages, request_text.request.title if request_text else ""])
    # The other commits of a branch describe faults of its own, which the base never had.
    main = [each for each in messages if is_copied(clean_title(each.partition("\n")[0]), title)] or messages
    cut = [each if each == main[0] else each.partition("\n\n")[0] for each in messages]
    kept = essentials([*parts, *_from_commits(cut, title, said, bool(logged))], reported)
    kept[:1] = [without_scope(text, written, test_patch) for text in kept[:1]]
    statement = "\n\n".join([reported, *kept]).strip("\n")
    notes = [rule_in(note, statement) for note in _from_documentation(documented, statement, bool(logged))]
    return with_content("\n\n".join(filter(None, [statement, *notes])), whole)


def _whole(parts: Sequence[Part], reported: str, title: str) -> str:
    """All that the parts say, once."""
    statement = "\n\n".join([reported, *_without_repeats(_fullest(parts), reported)]).strip("\n")
    # A list of one item is no title.
    statement = re.sub(r"\A[-*+] (?=.*(?:\n\n|\Z))", "", _CAPTION.sub("", statement)) or _headline(title)
    is_order = chatter.CHANGES_BEHAVIOUR.match(statement) or chatter.EDITS_CODE.match(statement)
    return sentences.capitalized(statement) if is_order else statement


def _gives_examples(*patches: str) -> bool:
    """Whether the first patch that has any code has some in a language whose tests can be read."""
    for patch in patches:
        if code := [outline(file.path, "") for file in diffs.parse(patch) if comments_of(file.path)]:
            return any(each and provides(each, "test_code") for each in code)
    return False


def _unsquash(body: str, message: str) -> list[str]:
    """A squash lists its commits as starred paragraphs. Gives the text before them, then each message."""
    is_listed = body.lstrip().startswith("* ") or body.count("\n\n* ") > 2
    if not merge_messages.pull_request(message) or not is_listed:
        return [body]
    return re.split(r"(?:\A\s*|\n\n)\* ", body)


def _unwrapped(entry: str) -> str:
    """With its first paragraph on one line."""
    first = next(markdown.blocks(entry), None)
    if first is None or first.kind != "paragraph":
        return entry
    return entry.replace(first.text, re.sub(r"\n(?!\s)", " ", first.text), 1)


def _headline(title: str) -> str:
    return chatter.without_asides(_WORK_PREFIX.sub("", clean_title(title))).strip()


def _title(title: str) -> Part:
    """Empty if it would fit any change, so that the first sentence that says something takes its place."""
    text = tidy_title(_headline(title))
    return Part(text if has_content(text) or "`" in text or "_" in text.strip("_") else "", "subject")


def _description(text: str, title: str) -> Part:
    def product_only(sentence: str) -> str:
        sentence = chatter.without_asides(sentence)
        # Such as "blocks", once the link after it is gone.
        is_fragment = re.fullmatch(r"[a-z][a-z\s]*", sentence) and not has_content(sentence)
        return "" if is_fragment or chatter.is_about_work(sentence, title) else sentence

    text = sections.rewritten(clean(text), product_only, with_sequels=True)
    blocks = list(markdown.blocks(text))
    if [block.level > 0 for block in blocks] == [True] + [False] * (len(blocks) - 1) and _CAPTION.match(text):
        # A form's only heading.
        return _description(_CAPTION.sub("", text), title)
    if any(block.level for block in blocks):
        return Part(text, "description")
    # A long message turns from the problem to the design, so its later paragraphs must show a symptom.
    said, kept = "", []
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        is_plain = not any(each and (each.is_code or each.nested) for each in (block, following))
        if is_plain and len(stems(said)) > _ENOUGH_WORDS and not sentences.SYMPTOM.search(block.text):
            block = block._replace(text="")
        said += "" if block.is_code else f"\n{block.text}"
        kept.append(block)
    return Part(text if kept == blocks else sections.joined(kept), "description")


def _from_commits(messages: Sequence[str], title: str, said: str, is_logged: bool) -> Iterator[Part]:
    """What a branch's commits say of the product. Once enough is said, most of them mend the branch's own work."""
    for message in messages:
        # A long subject is sometimes wrapped.
        subject, _, rest = re.sub(r"\A(.{50,})\n(?=[a-z])", r"\1 ", message).partition("\n")
        is_main = is_copied(clean_title(subject), title)
        if not is_main and chatter.is_step(subject, title):
            continue
        headline, description = _title(subject), _description(rest, title)
        is_main = is_main or not said.strip() or not adds_to(_headline(title), headline.text, _REWORDED)
        is_wanted = chatter.is_wanted(headline.text)
        # A changelog sums up the commits better than they do.
        found = [headline] if is_main or (is_wanted and not is_logged) else []
        has_room = not is_logged and len(stems(said)) <= _ENOUGH_WORDS
        if is_main or (has_room and (is_wanted or chatter.tells_behaviour(rest))):
            found.append(description)
        said += "".join(f"\n{part.text}" for part in found)
        yield from found


def _fullest(parts: Sequence[Part]) -> list[str]:
    """Where a subject or an entry of one sentence says what another says, the fuller takes the earlier place."""
    kept = [part for part in parts if part.text]
    for part in sorted(kept, key=lambda part: len(stems(part.text))):
        if part.kind != "description" and part in kept and len(sentences.split(part.text)) == 1:
            index = kept.index(part)
            others = (n for n, other in enumerate(kept) if n != index and _restates(other, part))
            if (found := next(others, None)) is not None:
                if len(stems(kept[found].text)) > len(stems(part.text)):
                    kept[min(index, found)] = kept[found]
                del kept[max(index, found)]
    return [part.text for part in kept]


def _restates(other: Part, part: Part) -> bool:
    opening = other.text.partition("\n\n")[0]
    if other.kind != "entry":
        opening = sentences.split(opening)[0]
        is_summary = other.kind == "subject" or chatter.CHANGES_BEHAVIOUR.match(opening)
        # A much longer sentence with the same words is more likely about a detail.
        if not is_summary or len(stems(opening)) > 2 * len(stems(part.text)) + 1:
            return False
    # An account of the edit replaces nothing, since the `leak` gate may remove it.
    if len(stems(opening)) < len(stems(part.text)) or (
        chatter.EDITS_CODE.match(opening) and not chatter.EDITS_CODE.match(part.text)
    ):
        return False
    # A title and an entry describe one change, so on the same subject they differ only in wording.
    is_same_subject = (part.kind, other.kind) == ("subject", "entry") and len(
        stems(part.text) & stems(opening)
    ) > 1
    return not (
        has_new_fact(part.text, opening) if is_same_subject else adds_to(part.text, opening, _REWORDED)
    )


def _without_repeats(texts: Sequence[str], reported: str) -> Iterator[str]:
    """Each text without the paragraphs that an earlier one has, in the same words or nearly."""
    said = reported.split("\n\n")
    for text in texts:
        # Code may repeat a line on purpose, so a text that holds some is kept or dropped whole.
        if markdown.has_code(text):
            kept = [] if is_copied(text, " ".join(said)) else [text]
        else:
            kept = [each for each in text.split("\n\n") if _is_news(each, said)]
        if kept and (text := sections.joined(list(markdown.blocks("\n\n".join(kept))))):
            said += text.split("\n\n")
            yield text


def _is_news(paragraph: str, said: Sequence[str]) -> bool:
    if is_copied(paragraph, " ".join(said)):
        return False
    # A heading or a short answer has too few words to compare.
    if len(stems(paragraph)) < 2 or has_new_fact(paragraph, " ".join(said)):
        return True
    return all(has_new_words(paragraph, each) for each in said)


def _from_documentation(documented: Documentation, statement: str, is_logged: bool) -> Iterator[str]:
    """What each new option means, and then one excerpt on the subject if only a short title describes the change."""
    names = set(re.findall(r"\w+", statement))
    quoted = set(re.findall(r"\w+", " ".join(re.findall(r"`[^`]+`|\w+\(|\b[A-Z][a-z]+[A-Z]\w*", statement))))
    notes = [
        note
        for note in documented.notes
        if not note.in_private_module or note.name.partition(".")[0] in quoted
    ]
    options = [
        (found[1], f"`{found[1]}` of `{note.name}`: {text[found.end() :]}")
        for note in notes
        for text in note.options
        if (found := PARAMETER.match(text))
    ]
    for name, text in list(dict(options[::-1]).items())[::-1][:_MAX_OPTIONS]:
        if (text := _excerpt(text)) and (
            name not in names or adds_to(text.partition(": ")[2], statement, 1 / 2)
        ):
            statement += f"\n{text}"
            yield text
    subject = stems(statement)
    if len(subject) >= _FEW_WORDS or (is_logged and has_content(statement)):
        return
    candidates = [
        (stems(note.name.rpartition(".")[2]) <= subject, f"`{note.name}`: ", _excerpt(text))
        for note in notes
        for text in note.paragraphs
        if not PARAMETER.match(text)
    ]
    candidates += [(False, "", _excerpt(text)) for text in documented.pages]
    useful = [
        (shared, label + text)
        for is_named, label, text in candidates
        if (shared := is_named + len(subject & stems(text))) >= 2 and adds_to(text, statement, _REWORDED)
    ]
    if useful:
        yield max(useful, key=lambda each: each[0])[1]


def _excerpt(paragraph: str) -> str:
    """As many of its first sentences as fit, up to one that names something private."""
    text = ""
    for sentence in sentences.split(clean(paragraph)):
        if len(text + sentence) > _MAX_EXCERPT_CHARACTERS or _PRIVATE.search(sentence):
            break
        text += sentence
    return text.rstrip()
