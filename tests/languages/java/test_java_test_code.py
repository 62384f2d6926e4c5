"""What a Java test asserts, and how one of its assertions is shown."""

from textwrap import dedent

import pytest

from fixmine.languages._outlines import outline

ALL = range(1, 1000)
JUNIT_4 = "import static org.junit.Assert.*; import org.junit.rules.ExpectedException;"


def read(members, head=""):
    return outline("ATest.java", f"{head} class ATest {{\n{dedent(members)}\n}}").test_code


def asked(body, head="", mark="@Test"):
    found = read(
        f"{mark} void a() {{\n{body}\n}}\nvoid same(int a) {{ assertTrue(a > 0); }}", head
    ).assertions
    return [" | ".join(filter(None, (a.kind, a.subject, a.relation, a.expected, a.pattern))) for a in found]


def example(members, values=None, new=ALL, acting=(), others=()):
    """That of the last assertion."""
    code = read(members)
    last = code.assertions[-1]
    note = f"Expected: {code.filled(last.expected, values or {})}".strip()
    return code.example({last: [note]}, values or {}, new, others, [code.assertions[at].key for at in acting])


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('assertEquals(2, f(1), "why");', "value | f(1) | 2"),
        ('Assertions.assertEquals(f(1), "a");', 'value | f(1) | "a"'),
        ('assertEquals("a" +\n "b", f());', 'value | f() | "ab"'),
        ("assertEquals(2.0, f(), 0.1);", "value | f() | within 0.1 of | 2.0"),
        ("assertFalse(!a.isEmpty());", "value | a.isEmpty() | a true value"),
        ('assertFalse(e.getMessage().contains("a"));', 'value | e.getMessage() | does not contain | "a"'),
        ("assertNotNull(a);", "value | a | anything but | null"),
        ("assertInstanceOf(B.class, a);", "value | a | an instance of | B"),
        ("assertThrows(Bad.class, () -> f(1));", "raises | f(1) | Bad"),
        ("var e = assertThrows(Bad.class, a::next);", "raises | a.next() | Bad"),
        ("assertDoesNotThrow(() -> { f(1); });", "runs | f(1)"),
        ('assertAll("x", () -> assertNull(a));', "value | a | null"),
        ('assertThat(a).as("why").isEqualTo(1);', "value | a | 1"),
        ("assertThat(a).isNotNull().containsExactly(1, 2);", "value | a | contains exactly | 1, 2"),
        ("assertThat(a).hasSize(1).contains(2);", "value | a | satisfies | hasSize(1).contains(2)"),
        ('assertThat(e).hasMessageThat().contains("a");', 'value | e.getMessage() | contains | "a"'),
        (
            'assertThatThrownBy(() -> f()).isInstanceOf(Bad.class).hasMessage("a");',
            'raises | f() | Bad | "a"',
        ),
        ("assertThatIOException().isThrownBy(() -> f());", "raises | f() | IOException"),
        ("assertThatThrownBy(() -> f()).hasNoCause();", "runs | assertThatThrownBy(() -> f()).hasNoCause()"),
        ("assertThat(a, is(equalTo(1)));", "value | a | 1"),
        ('assertThat("why", a, hasSize(1));', "value | a | satisfies | hasSize(1)"),
        ("verify(a).save(1); int b;", "runs | verify(a).save(1)"),
        ("mvc.perform(a).andExpect(b); int c;", "runs | mvc.perform(a).andExpect(b)"),
        ("same(1); int b;", "runs | same(1)"),
        ('if (a.size() > 1) fail("why");', "value | a.size() > 1 | a false value"),
        ("try { f(); fail(); } catch (Bad | Worse e) {}", "raises | f() | Bad or Worse"),
        ("try { f(); } catch (Bad e) { fail(); }", "runs | f()"),
        ("signer.verify(a); assertNull(a); a.close();", "value | a | null"),
    ],
)
def test_forms(body, expected):
    assert asked(body) == [expected]


@pytest.mark.parametrize(
    ("body", "mark", "expected"),
    [
        ('assertEquals("why", a, f());', "@Test", "value | f() | a"),
        ("assertEquals(a, f(), DELTA);", "@Test", "value | f() | within DELTA of | a"),
        ('assertTrue("why", f());', "@Test", "value | f() | a true value"),
        ("g(); f();", "@Test(expected = Bad.class)", "raises | f() | Bad"),
        ('rule.expect(Bad.class); rule.expectMessage("a"); f();', "@Test", 'raises | f() | Bad | "a"'),
    ],
)
def test_forms_of_junit_4(body, mark, expected):
    assert asked(body, JUNIT_4, mark) == [expected]


def test_a_check_for_null_is_set_up_if_the_test_goes_on_to_use_the_object():
    found = read(
        "@Test void a() { assertNotNull(a); assertNotNull(b); assertEquals(1, a.size()); }"
    ).assertions
    assert [each.is_set_up for each in found] == [True, False, False]


def test_an_example_has_only_what_its_assertion_depends_on():
    members = """
        @Test void a() {
            final Cart cart = new Cart(); // Empty.
            Cart other = new Cart();
            other.add(1);
            assertEquals(0, cart.total());
            assertEquals(5, cart.charge(5));
            cart.add(2);
            System.out.println(cart);
            int total = cart.total();
            assertEquals(7, total, "why");
        }"""
    assert example(members, acting=[1]).code == (
        "Cart cart = new Cart();\ncart.charge(5);\ncart.add(2);\ncart.total();\n// Expected: 7"
    )


@pytest.mark.parametrize(
    "body",
    [
        'Bad e = assertThrows(Bad.class, () -> f(1)); assertEquals("a", e.getMessage());',
        'try { f(1); fail(); } catch (Bad e) { assertEquals("a", e.getMessage()); }',
    ],
)
def test_an_example_says_where_an_exception_comes_from(body):
    assert example(f"@Test void a() {{ {body} }}").code == (
        'f(1);\n// This raises Bad, caught as e\ne.getMessage();\n// Expected: "a"'
    )


def test_a_case_is_filled_in_and_an_object_is_made_once():
    members = """@ParameterizedTest @MethodSource void a(int[] items, String how, int first) {
        sort(items, how); assertEquals(first, top(items)); }"""
    assert example(members, {"items": "new int[] {2, 1}", "how": '"up"', "first": "1"}).code == (
        'int[] items = new int[] {2, 1};\nsort(items, "up");\ntop(items);\n// Expected: 1'
    )


def test_a_loop_over_a_table_is_shown_by_one_turn():
    members = (
        "@Test void a() { int[][] rows = {{1, 2}}; for (int[] row : rows) assertEquals(row[1], f(row[0])); }"
    )
    assert example(members, {"row": "new int[] {1, 2}"}).code == "f(1);\n// Expected: 2"


def test_a_loop_whose_turns_build_on_each_other_stays():
    members = """
        @Test void a() {
            Iterator<Integer> items = f();
            for (int i = 0; i < 2; i++) {
                assertTrue(items.hasNext());
                assertEquals(i, items.next());
            }
        }"""
    assert example(members, {"i": "1"}).code.splitlines()[1:] == [
        "for (int i = 0; i < 2; i++) {",
        "    items.next();",
        "    // Expected: 1",
        "    // That is when i is 1",
        "}",
    ]


def test_a_resource_that_is_closed_before_the_assertion_keeps_its_block():
    members = """@Test void a() { Writer out = w();
        try (Printer p = new Printer(out)) { p.print(1); } assertEquals("1", out.toString()); }"""
    assert "try (Printer p = new Printer(out)) { p.print(1); }" in example(members).code


SET_UP = """\
    @Mock Prices prices;
    @InjectMocks Till till;
    private Cart cart;
    private Cart unused = new Cart();
    @BeforeEach void prepare() { cart = new Cart(); when(prices.of(1)).thenReturn(2); }
    private static int twice(int n) { return 2 * n; }
    @Test void a() { assertEquals(4, twice(till.due(cart))); }"""


def test_new_set_up_and_helpers_are_shown():
    found = example(SET_UP)
    assert found.code.splitlines()[:-2] == [
        "static int twice(int n) { return 2 * n; }",
        "@Mock Prices prices;",
        "@InjectMocks Till till;",
        "Cart cart = new Cart();",
        "when(prices.of(1)).thenReturn(2);",
    ]
    assert (found.borrowed, found.helpers) == ((), ("static int twice(int n) { return 2 * n; }",))


def test_old_set_up_and_helpers_are_named():
    found = example(SET_UP, new={8})
    assert (found.code, found.borrowed) == (
        "twice(till.due(cart));\n// Expected: 4",
        ("cart", "till", "twice"),
    )


def test_a_new_helper_of_another_file_is_shown():
    other = outline("Carts.java", "class Carts {\nstatic int old() {}\nstatic Cart full() {}\n}").test_code
    found = example("@Test void a() { assertNull(Carts.full()); }", others=[(other, {3})])
    assert found.code == "static Cart full() {}\nCarts.full();\n// Expected: null"


def test_a_static_import_is_shown_unless_it_is_of_a_library_for_tests():
    imports = "import static a.Size.BIG; import static a.Size.SMALL; import static org.mockito.Mockito.mock;"
    code = read("@Test void a() { f(BIG, mock()); }", imports)
    found = code.example({code.assertions[0]: []}, {}, ())
    assert found.code == "import static a.Size.BIG;\nf(BIG, mock());"


@pytest.mark.parametrize(("call", "head"), [("f(BIG);", "import static a.Size.*;\n"), ("Cart.of(1);", "")])
def test_an_import_of_all_members_is_shown_if_a_name_may_be_from_it(call, head):
    code = read(f"@Test void a() {{ {call} }}", "import static a.Size.*;")
    assert code.example({code.assertions[0]: []}, {}, ()).code == head + call


def test_a_test_reaches_its_set_up_and_the_members_that_it_uses():
    assert read(SET_UP).reach("ATest::a") == {2, 3, 4, 6, 7, 8}


def test_mocks_are_the_methods_that_are_stubbed_verified_or_reflected_on():
    code = read(
        """void a() { when(a.one()).thenReturn(1); verify(a, never()).two(); doThrow(e).when(a).three();
        then(a).should().four(); mockStatic(Five.class); A.class.getDeclaredField("six"); a.seven(); }"""
    )
    assert {each.name for each in code.mocks} == {"one", "two", "three", "four", "Five", "six"}


@pytest.mark.parametrize(
    ("value", "is_code"), [('"a"', True), ("new int[] {1}", True), ("<Cart 1>", False), ('"a…', False)]
)
def test_only_some_values_are_code(value, is_code):
    assert read("").is_code(value) == is_code
