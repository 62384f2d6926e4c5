"""Read what a call asserts, for JUnit, AssertJ, Truth and Hamcrest. A form that is not known only has to run."""

import re
from dataclasses import dataclass, replace

from tree_sitter import Node

from fixmine.languages._contract.assertions import AssertionKind
from fixmine.languages._contract.outline import field, text_of
from fixmine.languages._java.outline.nodes import arguments_of, bare, name_of, operator_of, parts_of
from fixmine.languages._java.outline.test_code.names import is_class, links_of
from fixmine.languages._java.outline.test_code.printing import on_one_line
from fixmine.languages._java.outline.types import type_of

TRUE, FALSE = "a true value", "a false value"
NOT_NULL = ("anything but", "null")
_ASSERTS = re.compile(r"assert\w*|andExpect\w*|expect(Status|Body\w*|Header|Next\w*)|verify\w*|should\w*")
# By JUnit's name, the relation and what is expected.
_OF_ONE = {
    "assertTrue": (TRUE, ""),
    "assertFalse": (FALSE, ""),
    "assertNull": ("", "null"),
    "assertNotNull": NOT_NULL,
}
_OF_TWO = dict.fromkeys(("assertEquals", "assertArrayEquals", "assertIterableEquals"), "") | {
    "assertNotEquals": "anything but",
    "assertSame": "the same object as",
    "assertNotSame": "another object than",
    "assertInstanceOf": "an instance of",
    "assertLinesMatch": "has lines that match",
}
_FLUENT = {"isEqualTo": "", "isNotEqualTo": "anything but"}
_FLUENT_ALONE = {name.replace("assert", "is"): asked for name, asked in _OF_ONE.items()}
_FRAGMENTS = {"contains": "contain", "startsWith": "start with", "endsWith": "end with"}
_DESCRIBES = ("as", "describedAs", "withFailMessage", "overridingErrorMessage")
_MESSAGE = re.compile(r"(has|with)Message(?P<part>Containing|StartingWith|EndingWith|Matching)?")
_CONSTANT = re.compile(r"""-?\d[\w.]*|"(\\.|[^"\\])*"|'.+'|true|false|null""")


@dataclass(frozen=True)
class Form:
    """`subject` is an expression, or statements of which the last is the one that matters."""

    kind: AssertionKind
    subject: tuple[Node, ...]
    relation: str = ""
    expected: str = ""
    pattern: str = ""
    is_whole_message: bool = False
    # The lambda or method reference that runs the subject.
    function: Node | None = None
    # Whether the subject is an exception, of which only the message is looked at.
    is_message: bool = False


def is_failure(statement: Node) -> bool:
    """Whether it fails the test outright."""
    call = next(iter(parts_of(statement)), None)
    if statement.type == "throw_statement":
        return name_of(call).startswith("Assertion")
    is_named = name_of(call) in ("fail", "failBecauseExceptionWasNotThrown", "shouldHaveThrown")
    return statement.type == "expression_statement" and is_named and _is_static(call)


def asserts(call: Node) -> bool:
    """Whether the name of a call in a chain says that it asserts."""
    return any(_ASSERTS.fullmatch(name_of(link)) and _is_an_assertion(link) for link in _calls(call))


def _is_an_assertion(link: Node) -> bool:
    """An object of the product may have a method `verify` or `shouldRetry`."""
    name = name_of(link)
    if name.startswith("verify"):
        return (
            _is_static(link)
            or text_of(field(link, "object")).lower() == "inorder"
            or name == "verifyComplete"
        )
    return not name.startswith("should") or name_of(field(link, "object")) == "then"


def form_of(call: Node, has_message_first: bool) -> Form:
    """JUnit 4 takes a message before an assertion's other arguments, and JUnit 5 after them."""
    first, *links = _calls(call) or [call]
    links = [link for link in links if name_of(link) not in _DESCRIBES]
    known = None
    if _is_static(first):
        known = _fluent(first, links) if links else _plain(first, has_message_first)
    return known or Form("runs", (call,))


def truth(condition: Node, holds: bool) -> Form:
    """A text is more telling than whether it has some part."""
    node = bare(condition)
    if operator_of(node) == "!" and (operand := field(node, "operand")):
        return truth(operand, not holds)
    text, name = field(node, "object"), name_of(node)
    if text and name in _FRAGMENTS and type_of(text) == "String" and len(arguments_of(node)) == 1:
        relation = _in_words(name) if holds else f"does not {_FRAGMENTS[name]}"
        if not _CONSTANT.fullmatch(text_of(text)):
            return Form("value", (text,), relation, on_one_line(arguments_of(node)))
    return Form("value", (node,), TRUE if holds else FALSE)


def type_named(literal: Node) -> str:
    return text_of(literal).removesuffix(".class")


def _plain(call: Node, has_message_first: bool) -> Form | None:
    name, given = name_of(call), arguments_of(call)
    if name in _OF_ONE and given:
        subject = given[-1 if has_message_first else 0]
        is_truth = name in ("assertTrue", "assertFalse")
        return truth(subject, name == "assertTrue") if is_truth else Form("value", (subject,), *_OF_ONE[name])
    if name == "assertDoesNotThrow" and given:
        return replace(_running("runs", given[0]), function=None)
    if name == "assertThat" and len(given) > 1:
        return _matched(*given[-2:])
    if name in ("assertThrows", "assertThrowsExactly") and len(given) > 1:
        error, function = given[-2:] if has_message_first else given[:2]
        return replace(_running("raises", function), expected=type_named(error))
    if name not in _OF_TWO or len(given) < 2:
        return None
    if has_message_first and (len(given) == 4 or (len(given) == 3 and not _ends_with_tolerance(given))):
        given = given[1:]
    expected, subject = given[:2]
    # The two are often given the wrong way round.
    if _CONSTANT.fullmatch(text_of(subject)) or text_of(subject).lower().startswith("expected"):
        expected, subject = subject, expected
    is_near = (
        len(given) > 2 and name in ("assertEquals", "assertArrayEquals") and _ends_with_tolerance(given[:3])
    )
    is_near = is_near and not re.fullmatch(r"0[.0]*[dfDF]?", text_of(given[2]))
    relation = f"within {text_of(given[2])} of" if is_near else _OF_TWO[name]
    return Form(
        "value", (subject,), relation, on_one_line([expected]).removesuffix(".class" * ("Instance" in name))
    )


def _ends_with_tolerance(given: list[Node]) -> bool:
    is_named = re.search(r"(?i)delta|eps|toler|precision|accura", text_of(given[2]))
    is_number = given[2].type.endswith(("point_literal", "integer_literal")) or type_of(given[2]) in (
        "double",
        "float",
    )
    return "String" not in (type_of(given[0]), type_of(given[2])) and bool(is_named or is_number)


def _matched(subject: Node, matcher: Node) -> Form:
    while name_of(matcher) in ("is", "equalTo") and len(inner := arguments_of(matcher)) == 1:
        is_value, matcher = name_of(matcher) == "equalTo", inner[0]
        if is_value or matcher.type != "method_invocation" or field(matcher, "object"):
            return Form("value", (subject,), "", on_one_line([matcher]))
    return Form("value", (subject,), "satisfies", on_one_line([matcher]))


def _fluent(first: Node, links: list[Node]) -> Form | None:
    if name_of(first) == "assertWithMessage" and name_of(links[0]) == "that":
        first, *links = links
    elif raised := _raising(first, links):
        return raised
    elif name_of(first) not in ("assertThat", "then") or any(
        name_of(link).startswith("should") for link in links
    ):
        return None
    if len(subject := tuple(arguments_of(first))) != 1 or not links:
        return None
    links = links[1:] if links[1:] and name_of(links[0]) == "isNotNull" else links
    if links[1:] and name_of(links[0]) == "hasMessageThat":
        return replace(_asked(subject, links[1:]), is_message=True)
    return _asked(subject, links)


def _asked(subject: tuple[Node, ...], links: list[Node]) -> Form:
    name, given = name_of(links[0]), on_one_line(arguments_of(links[0]))
    if links[1:] or "->" in given:
        chain = ".".join(f"{name_of(link)}({on_one_line(arguments_of(link))})" for link in links)
        return Form("value", subject, "satisfies", chain)
    return Form("value", subject, *_FLUENT_ALONE.get(name, (_FLUENT.get(name, _in_words(name)), given)))


def _raising(first: Node, links: list[Node]) -> Form | None:
    """None if any link asks for something that a form cannot hold."""
    form = Form("raises", ())
    for link in (first, *links):
        name, given = name_of(link), arguments_of(link)
        if given and name in ("assertThatThrownBy", "thenThrownBy", "assertThatCode", "isThrownBy"):
            running = _running("raises", given[0])
            form = replace(form, subject=running.subject, function=running.function)
        elif given and name in ("assertThatExceptionOfType", "isInstanceOf", "isExactlyInstanceOf"):
            form = replace(form, expected=type_named(given[0]))
        elif name in ("assertThatNoException", "doesNotThrowAnyException"):
            form = replace(form, kind="runs")
        elif re.fullmatch(r"assertThat\w*Exception", name):
            form = replace(form, expected=name.removeprefix("assertThat"))
        elif len(given) == 1 and not form.pattern and (message := _MESSAGE.fullmatch(name)):
            form = replace(form, pattern=on_one_line(given), is_whole_message=not message["part"])
        else:
            return None
    return form if form.subject else None


def _running(kind: AssertionKind, function: Node) -> Form:
    body = field(function, "body") if function.type == "lambda_expression" else None
    subject = [function] if body is None else parts_of(body) if body.type == "block" else [body]
    is_written = function.type in ("lambda_expression", "method_reference")
    return Form(kind, tuple(subject or [function]), function=function if is_written else None)


def _calls(expression: Node) -> list[Node]:
    return [link for link in links_of(expression) if link.type == "method_invocation"]


def _is_static(call: Node | None) -> bool:
    """Not so the calls of a soft assertion, which fail later."""
    return field(call, "object") is None or is_class(field(call, "object"))


def _in_words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
