"""What the gates know of Go source: statements, signatures, texts, tests' lines, and edits that compile."""

import shutil
import subprocess

import pytest
from conftest import unavailable

from fixmine.languages._contract.outline import spliced
from fixmine.languages._outlines import outline

SHOP = """\
package shop

import (
	"errors"
	"fmt"
	"log"
	"regexp"
	"strings"
	"time"
)

// ErrEmpty is for a cart with nothing in it.
var ErrEmpty = errors.New("the cart is empty")

var code = regexp.MustCompile(`^[A-Z]+(-|_)\\d$`)

type Mode int

const (
	Slow Mode = iota
	Fast
)

const Limit = 10

// Cart holds items.
//
// It keeps them in order.
type Cart[T any] struct {
	Items, spare []T `json:"items"`
	*log.Logger
}

type Pricer interface {
	// Price is in cents.
	Price(item string) (int, error)
	fmt.Stringer
}

type rate struct{ cents int }

func (r rate) String() string { return fmt.Sprint(r.cents) }

func (r rate) Doubled() rate { return rate{r.cents * 2} }

func (c *Cart[T]) Add(
	item T, // one at least
	more ...T,
) (n int) {
	c.Items = append(c.Items, item)
	return len(c.Items) + len(more)
}

func Ship(name string, weights []int, express bool) (time.Time, error) {
	name = strings.TrimSpace(name)
	known := code.MatchString(name)
	if !known ||
		len(weights) == 0 {
		log.Printf("refused %s", name)
		return time.Time{}, fmt.Errorf("cannot ship %[1]q: %w", name, ErrEmpty)
	} else if express {
		return time.Now(), nil
	}
	total := 0
next:
	for _, weight := range weights {
		if weight < 0 {
			continue next
		}
		total += weight
	}
	switch total {
	case 1, 2:
		name += "small"
	default:
		defer func() {
			total = 255
		}()
	}
	return time.Unix(int64(total), 0), nil
}

func zones(wide bool) map[string]int {
	if wide {
		return map[string]int{"north": 1, "south": 2}
	}
	panic("no zones here")
}
"""
TESTS = """\
package shop

var sizes = map[string]int{
	"very small": 1,
	"large":      9,
}

func TestShip(t *testing.T) {
	for _, tt := range []struct{ name, in string }{
		{"no name", ""},
		{name: "a/b", in: "no name"},
	} {
		t.Run(tt.name, func(t *testing.T) { Ship(tt.in) })
	}
}

func TestSizes(t *testing.T) {
	t.Run("none", func(t *testing.T) {})
	t.Run("some", func(t *testing.T) {
		for name := range sizes {
			t.Run(name, nil)
		}
	})
}

func (s *CartSuite) TestAdd() {}

func TestCart(t *testing.T) { suite.Run(t, new(CartSuite)) }
"""
EVERY_LINE = set(range(1, SHOP.count("\n") + 1))


def read(text=SHOP):
    return outline("shop.go", text)


def line_of(code):
    return SHOP[: SHOP.index(code)].count("\n") + 1


@pytest.mark.parametrize(
    ("name", "signature", "private"),
    [
        ("ErrEmpty", "var ErrEmpty error", False),
        ("code", "var code *regexp.Regexp", True),
        ("Mode", "type Mode int", False),
        ("Fast", "const Fast Mode", False),
        ("Limit", "const Limit /* untyped integer */", False),
        ("Cart", "type Cart[T any] struct", False),
        ("Cart.Items", "Items []T", False),
        ("Cart.spare", "spare []T", True),
        ("Cart.Logger", "*log.Logger", False),
        ("Cart.Add", "func (c *Cart[T]) Add(item T, more ...T) (n int)", False),
        ("Pricer", "type Pricer interface { Price(item string) (int, error); fmt.Stringer }", False),
        ("Pricer.Price", "Price(item string) (int, error)", False),
        ("rate.Doubled", "func (r rate) Doubled() rate", True),
    ],
)
def test_a_definition_has_the_signature_that_a_caller_needs(name, signature, private):
    found = read().definitions[name]
    assert (found.signature, found.private, found.is_internal) == (signature, private, private)


def test_a_method_that_the_standard_library_calls_is_not_the_authors_to_name():
    assert not read().definitions["rate.String"].is_internal


def test_a_definition_has_its_doc_comment():
    found = read().definitions
    assert (found["Cart"].summary, found["Cart"].doc) == (
        "Cart holds items.",
        "Cart holds items.\n\nIt keeps them in order.",
    )
    assert (found["Pricer.Price"].summary, found["Mode"].summary) == ("Price is in cents.", "")


@pytest.mark.parametrize(
    ("code", "scope", "starts", "length"),
    [
        ("if ! known || len ( weights ) == 0", "Ship", "if !known", 2),
        ("if express", "Ship", "} else if", 1),
        ("case 1 2 :", "Ship", "case 1", 1),
        ("c . Items = append ( c . Items item )", "Cart.Add", "c.Items =", 1),
        ("const Limit = 10", "", "const Limit", 1),
        ("default :", "Ship", "default", 0),
        ("func zones ( wide bool ) map [ string ] int", "", "func zones", 0),
        ('Items spare [ ] T json:"items"', "", "Items, spare", 0),
    ],
)
def test_a_statement_has_the_lines_that_coverage_can_report(code, scope, starts, length):
    [found] = [each for each in read().statements if each.code == code]
    assert (found.scope, list(found.lines)) == (scope, list(range(line_of(starts), line_of(starts) + length)))


def test_a_text_has_its_role():
    roles = {text.value: text.role for text in read().texts}
    assert [value for value, role in roles.items() if role == "message"] == [
        "the cart is empty",
        "refused %s",
        "cannot ship %[1]q: %w",
        "no zones here",
    ]
    assert [roles[each] for each in ("errors", r"^[A-Z]+(-|_)\d$", "north", "small")] == [
        "code",
        "code",
        "key",
        "plain",
    ]


def test_the_verbs_of_a_message_are_no_part_of_its_wording():
    [text] = [each for each in read().texts if each.value.startswith("cannot")]
    assert [part.text for part in text.parts] == ["cannot ship ", ": "]


@pytest.mark.parametrize(
    ("text", "parses"),
    [
        ("package a\nconst A = 1", True),
        ("package a\nvar a = new(5)\n", True),
        ("package a\nfunc f( {\n", False),
    ],
)
def test_only_a_syntax_error_does_not_parse(text, parses):
    assert read(text).parses is parses


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("TestShip", {*range(8, 16)}),
        ("TestShip/no_name", {*range(8, 16)} - {11}),
        ("TestShip/a/b#01", {*range(8, 16)} - {10}),
        ("TestShip/made_at_run_time", {*range(8, 16)}),
        ("TestSizes/some/very_small", {3, 4, 6, 17, *range(19, 25)}),
        ("TestSizes/none", {17, 18, 24}),
        ("TestCart/TestAdd", {26}),
        ("TestCart", {26, 28}),
        ("TestGone", None),
    ],
)
def test_a_subtest_has_its_own_row_and_the_code_that_it_shares(name, lines):
    assert read(TESTS).test_lines(name) == lines


@pytest.mark.parametrize(
    ("code", "holds"),
    [
        ("func TestA(t *testing.T) {}", True),
        ("func FuzzA(f *testing.F) {}", True),
        ("func ExampleA() {\n// Output: a\n}", True),
        ("func ExampleA() {}", False),
        ("func TestMain(m *testing.M) {}", False),
        ("func Testify(t *testing.T) {}", False),
    ],
)
def test_a_file_holds_what_go_test_would_run(code, holds):
    assert read(f"package a\n{code}\n").holds_tests is holds


@pytest.mark.parametrize(
    ("code", "mutated"),
    [
        ("total += weight", ["total -= weight", "{}"]),
        ('name += "small"', ['name += "Xsmall"', "{}"]),
        ("continue next", ["if false { continue next }"]),
        ("total = 255", ["total = 254", "{}"]),
        ("case 1, 2:", ["case 1, 3:"]),
        ('log.Printf("refused %s", name)', []),
        ('panic("no zones here")', []),
    ],
)
def test_the_mutants_of_a_line(code, mutated):
    line = line_of(code)
    found = [spliced(SHOP, [each]).split("\n")[line - 1].strip() for each in read().mutations({line})]
    assert sorted(found) == mutated


def test_shortcuts_say_what_they_leave_out():
    assert {each.says for each in read().shortcuts(EVERY_LINE, ())} >= {
        "`Add` always returns 0",
        "`Ship` always returns *new(time.Time), nil",
        "`express` is taken to be true",
        "the loop over `weights` stops after one item",
        "a collection has `north` but not `south`",
    }


@pytest.mark.slow
def test_every_edit_compiles(tmp_path):
    if not shutil.which("go"):
        unavailable("Go is not installed")
    parsed = read()
    edits = [[each] for each in (*parsed.mutations(EVERY_LINE), *parsed.simplifications(EVERY_LINE))]
    edits += (each.splices for each in parsed.shortcuts(EVERY_LINE, ()))
    (tmp_path / "go.mod").write_text("module shop\n\ngo 1.18\n")
    for number, splices in enumerate(edits):
        (tmp_path / f"p{number}").mkdir()
        (tmp_path / f"p{number}" / "shop.go").write_text(spliced(SHOP, splices))
    built = subprocess.run(["go", "build", "./..."], cwd=tmp_path, capture_output=True, text=True)
    assert len(edits) > 60
    assert built.stderr == ""
