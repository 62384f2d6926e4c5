"""From a test's id to the lines where it is written."""

import pytest

from fixmine.languages._outlines import outline


@pytest.mark.parametrize(
    ("code", "name", "lines"),
    [
        ("describe('a', () => {\nsuite.skip('b', () => {\nit.only('c', () => {\n})})})", "a > b > c", {3, 4}),
        ("describe('a', () => {it('c', f)})\ndescribe('b', () => {\nit('c', f)})", "b > c", {3}),
        ("it('a', f)\nit('a', g)", "a", {1}),
        ("it('a', f)\nit('a', g)", "a #2", {2}),
        ("it('a', f)\nit('a #2', g)\nit('a', h)", "a #2", {2}),
        ("it('a > b', f)\nit('it\\'s \\u00e9 ' + 'too', f)", "it's é too", {2}),
        ("test.concurrent.each([\n[1],\n])('adds %i', () => {})\nit('b', f)", "adds 1", {1, 2, 3}),
        ("const rows = [\n1]\n\nit.each(rows)('is $name.first', () => {})", "is x", {1, 2, 4}),
        ("describe.each`\na\n${1}`('with $a', () => {\n\nit('b', f)})", "with 1 > b", {1, 2, 3, 5}),
        ("const rows = [1]\n\nfor (const r of rows) {\ntest(`is ${r}`, () => {})}", "is 1 #2", {1, 3, 4}),
        ("[1,\n2].forEach((n) => {\n\nit(String(n), () => {})})", "2", {1, 2, 4}),
        ("it(`a ${x}`, () => {})\nit(name, () => {})", "a 1", {1}),
        ("test('a', async (t) => {\nawait t.test('b', () => {})\n})", "a > b", {2}),
        ("function shared() {\nit('b', () => {})}\ndescribe('a', () => { shared() })", "a > b", {2}),
        (
            "const maybe = on ? describe : describe.skip\nmaybe('a', () => {\nit.skipIf(x)('b', f)})",
            "a > b",
            {3},
        ),
        ("it('a', f)", "b", None),
    ],
)
def test_the_lines_of_a_test(code, name, lines):
    assert outline("m.test.ts", code).test_lines(name) == lines


@pytest.mark.parametrize(
    ("path", "code", "holds"),
    [
        ("m.js", "describe('a', function () { it('b', function () {}) })", True),
        ("m.mjs", "import { test as check } from 'node:test'\ncheck('a', () => {})", True),
        ("m.js", "describe('a', () => {})\n// it('b', () => {})", False),
        ("m.js", "if (/a/.test('b')) test(app, 1)\ntest.beforeEach(() => {})", False),
        ("m.py", "class TestA:\n    def test_a(self): ...\n", True),
        ("m.py", "def fixture(): ...\n", False),
    ],
)
def test_whether_a_file_holds_tests(path, code, holds):
    assert outline(path, code).holds_tests is holds
