"""Statements, definitions, texts and mutants of Java."""

import pytest

from fixmine.languages._contract.outline import spliced
from fixmine.languages._outlines import outline

ALL = set(range(100))


def read(members):
    return outline("A.java", f"public class A {{ {members} }}")


def edited(members, kind):
    """The members with each edit of a kind."""
    text, parsed = f"public class A {{ {members} }}", read(members)
    edits = (
        [each.splices for each in parsed.shortcuts(ALL, ())]
        if kind == "shortcuts"
        else [[each] for each in getattr(parsed, kind)(ALL)]
    )
    return {spliced(text, splices).removeprefix("public class A { ")[:-2] for splices in edits}


@pytest.mark.parametrize(
    ("members", "lines"),
    [
        ("int a;\nint b = 1;\nstatic final int C = 2;\nstatic final String D = f();", [(2,), (4,)]),
        ("@Override\nvoid f() {\nint a;\nif (b)\ng();\nelse\nh();\n}", [(4,), (5,), (7,)]),
        ("void f() {\ntry {\ng();\n} catch (E e) {\nh();\n} finally {\ni();\n}\n}", [(3,), (5,), (7,)]),
        ("void f() {\nswitch (a) {\ncase 1:\ng();\nbreak;\ndefault:\nh();\n}\n}", [(2,), (4,), (7,)]),
        ("void f() {\nrun(x -> {\ng();\n});\nwhile (true)\nh();\n}", [(2,), (3,), (6,)]),
        ("void f() {\ndo {\ng();\n} while (a);\n}", [(4,), (3,)]),
    ],
)
def test_a_statement_has_only_the_lines_with_its_own_code(members, lines):
    assert [each.lines for each in read(members).statements if each.lines] == lines


def test_comments_and_remarks_are_no_code_but_types_and_other_annotations_are():
    def code(members):
        return [each.code for each in read(members).statements]

    plain = code("int f(int a) { return a; }")
    assert code("/** Why. */ @Override int f(final int a) {\n return a; // So.\n}") == plain
    assert code("long f(int a) { return a; }") != plain != code("@Transactional int f(int a) { return a; }")


@pytest.mark.parametrize(
    ("members", "name", "signature"),
    [
        (
            "public static final <T extends B<T>> List<T> f(\n  final @Nullable T a, // A\n  int... b\n) throws E {}",
            "A.f",
            "public static <T extends B<T>> List<T> f(T a, int... b) throws E",
        ),
        ("protected A(Map<String,int[]> a) {}", "A.constructor", "protected A(Map<String, int[]> a)"),
        ("public static final long X = 1, Y[] = {};", "A.Y", "public static final long[] Y"),
        ("public enum E implements I { ONE(1), TWO; }", "A.E", "public enum E implements I"),
        ("public enum E { ONE(1), TWO; }", "A.E.ONE", "ONE"),
        ("public record P(int x) {}", "A.P.x", "public int x()"),
        ("public record P(int x) { P {} }", "A.P.constructor", "public P(int x)"),
        ("public interface I<T> { void on(T t); }", "A.I", "public interface I<T> { void on(T t); }"),
    ],
)
def test_a_signature_is_what_a_caller_compiles_against(members, name, signature):
    found = read(members).definitions[name]
    assert (found.signature, found.private) == (signature, False)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("public void f(long a) {}", "public void f(int a) {}"),
        ("", "public void f(int a, int b) {}"),
        ("public int g() {}", "public long g() {}"),
        ("public void g() {}", "public void g() throws E {}"),
        ("private void g() {}", "public void g() {}"),
    ],
)
def test_an_overload_or_another_type_is_a_new_definition(before, after):
    old, new = (read(f"{each} public void f() {{}}").definitions for each in (before, after))
    assert {new[key].signature for key in new.keys() - old.keys()} == {after.removesuffix(" {}")}


def test_renaming_a_parameter_defines_nothing():
    assert read("void f(int a) {}").definitions.keys() == read("void f(int b) {}").definitions.keys()


def test_only_a_name_that_a_test_could_use_and_a_fix_could_change_is_internal():
    found = read(
        "void a() {} private void b() {} protected void c() {} A() {} public interface I { void d(); }"
        "static class B { public void e() {} @Override public void f() {} }"
    ).definitions.values()
    assert {each.name for each in found if each.is_internal} == {"a", "B", "e"}
    assert {each.name for each in found if not each.private} == {"A", "c", "I", "d"}


def test_lombok_defines_members():
    text = """import lombok.*;
    @Data @Builder public class A { private final int id; private boolean open; @Getter(AccessLevel.NONE) int x; }"""
    found = {each.signature for each in outline("A.java", text).definitions.values() if not each.private}
    assert found >= {"public int getId()", "public boolean isOpen()", "public void setOpen(boolean open)"}
    assert found >= {"public A(int id)", "public static ABuilder builder()", "public ABuilder id(int id)"}
    assert not found & {"public void setId(int id)", "public int getX()"}


def test_javadoc_becomes_plain_prose():
    found = read("/**\n * Adds {@code n}\n * items.\n * <p>In order.\n * @param n how many\n */ void f() {}")
    assert (found.definitions["A.f"].summary, found.definitions["A.f"].doc[-9:]) == (
        "Adds `n` items.",
        "In order.",
    )


def test_texts_have_roles():
    parsed = read(
        'void f() { m.put("k", "v"); s.split(","); Objects.requireNonNull(a, "a is null");'
        'throw new X("bad " + a + " at " + b.c()); }'
    )
    assert {each.value: each.role for each in parsed.texts} == {
        "k": "field",
        "v": "plain",
        ",": "code",
        "a is null": "message",
        "bad {a} at {...}": "message",
    }


def test_an_exception_counts_if_another_could_take_its_arguments():
    parsed = read('void f() { throw new a.BadException("x"); throw new ParseException("x", 1); }')
    assert [each.name for each in parsed.raised] == ["a.BadException"]


@pytest.mark.parametrize(
    ("kind", "members", "part", "others"),
    [
        ("mutations", "int f(int a) { return a + 1; }", "a + 1", ["a - 1", "a + 2", "0"]),
        ("mutations", "String f(int a) { return a + s(); } String s();", "a + s()", ["null"]),
        ("mutations", "int f() { throw new XException(1); }", "", []),
        (
            "mutations",
            "void f() { if (a == b) return; }",
            "a == b) return;",
            ["a != b) return;", "a == b) {}"],
        ),
        ("mutations", "final int a; A(int b) { this.a = b; }", "= b", ["= 0"]),
        ("mutations", "void f() { if (!(a instanceof B b)) return; }", "", []),
        ("mutations", "void f() { while (true) {} }", "", []),
        ("mutations", "void f() { try { g(); } catch (IOException e) {} }", "g();", ["{ if (false) g(); }"]),
        ("mutations", 'Pattern p = Pattern.compile("\\\\d+");', "d+", ["d"]),
        ("mutations", 'void f() { LOG.info("a", 1); }', "", []),
        ("shortcuts", "long f() { return g(); }", "g()", ["0"]),
        ("shortcuts", "boolean f() { return g(); }", "g()", ["true", "false"]),
        ("shortcuts", "B f() { g(); return b; }", "g(); return b;", ["return null;"]),
        ("shortcuts", 'Set<String> s = Set.of("a", "b");', '"a", "b"', ['"a"', '"b"']),
        ("shortcuts", 'B s = f("a", "b");', "", []),
        ("simplifications", "B s = List.of(a, b);", "a, b", ["a", "b"]),
        ("simplifications", "B f(String s) { return s.trim(); }", "s.trim()", ["s"]),
        ("simplifications", "B f(String s) { return s.length(); }", "", []),
        ("simplifications", "boolean b = c || d;", "c || d", ["(c)", "(d)"]),
        ("simplifications", "boolean b = c instanceof D d && d.e;", "", []),
    ],
)
def test_only_edits_that_compile_are_made(kind, members, part, others):
    assert edited(members, kind) == {members.replace(part, other) for other in others}


TESTS = """class CartTest {
    @Test
    void adds() {}
    static Stream<Integer> sizes() {}
    @Nested class WhenEmpty {
        @ParameterizedTest @MethodSource("sizes") void adds(int size) {}
    }
}"""


@pytest.mark.parametrize(
    ("name", "lines"),
    [("CartTest::adds", {2, 3}), ("CartTest::WhenEmpty::adds[2]", {4, 6}), ("CartTest::sizes", None)],
)
def test_a_test_has_its_own_lines_and_those_of_its_cases(name, lines):
    assert outline("CartTest.java", TESTS).test_lines(name) == lines


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        (TESTS, True),
        ("class A extends TestCase { public void testAdds() {} }", True),
        ("class A { public void testConnection() {} }", False),
    ],
)
def test_a_file_holds_tests_if_junit_would_run_one(text, holds):
    assert outline("A.java", text).holds_tests == holds
