"""What a JavaScript test asserts, and how one of its assertions is shown."""

from textwrap import dedent

import pytest

from fixmine.languages._outlines import outline

ALL = range(1, 1000)


def read(text, path="a.test.ts"):
    return outline(path, dedent(text).lstrip("\n")).test_code


def asked(body, head=""):
    found = read(f"{head}\nit('a', async (done) => {{\n{body}\n}})").assertions
    return [" | ".join(filter(None, (a.kind, a.subject, a.relation, a.expected, a.pattern))) for a in found]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("expect(f(1)).toStrictEqual([2])", "value | f(1) | [2]"),
        ("expect(x, 'why').not.toBe(2)", "value | x | is not | 2"),
        ("expect(x).not.toContain('a')", "value | x | does not contain | 'a'"),
        ("expect(x).toMatchObject({ a: 1 })", "value | x | has at least | { a: 1 }"),
        ("expect(x).toHaveProperty('a', 1)", "value | x | has the property | 'a' set to 1"),
        ("expect(x).toBeNaN()", "value | x | NaN"),
        ("expect(x).not.toBeDefined()", "value | x | undefined"),
        ("expect(x).not.toBeTruthy()", "value | x | a false value"),
        ("expect(spy).toHaveBeenCalledWith(1, 2)", "value | spy | is called with | 1, 2"),
        ("expect(spy).not.toHaveBeenCalled()", "value | spy | is not called"),
        ("expect(x).toMatchInlineSnapshot(`\n  [\n    1,\n  ]\n`)", "value | x | [\n  1,\n]"),
        ("expect(x).toMatchSnapshot()", "snapshot | x"),
        ("await expect(f()).resolves.toBe(1)", "value | await f() | 1"),
        ("await expect(f()).rejects.toThrow(/no/)", "raises | await f() | /no/"),
        ("return expect(f()).rejects.toBeInstanceOf(Bad)", "raises | await f() | Bad"),
        ("expect(() => { f(1); }).toThrow(new TypeError('no'))", "raises | f(1) | TypeError | 'no'"),
        ("expect(f).not.toThrow()", "runs | f()"),
        ("expect(x).toBeShiny(1)", "runs | expect(x).toBeShiny(1)"),
        ("expect(x).to.have.lengthOf(2)", "value | x | has length | 2"),
        ("expect(x).to.be.true", "value | x | true"),
        ("expect(f).to.throw(RangeError, 'no')", "raises | f() | RangeError | 'no'"),
        ("f(1).should.not.deep.equal(2)", "value | f(1) | is not | 2"),
        ("assert(a > b, 'why')", "value | a > b | a true value"),
        ("assert.ok(!a)", "value | a | a false value"),
        ("assert.strictEqual(200, res.status)", "value | res.status | 200"),
        ("assert.doesNotMatch(x, /a/)", "value | x | does not match | /a/"),
        ("assert.throws(() => f(), TypeError, 'why')", "raises | f() | TypeError"),
        (
            "await assert.rejects(f(), { code: 1 })",
            "raises | await f() | an error that has at least | { code: 1 }",
        ),
        ("t.assert.deepEqual(x, [])", "value | x | []"),
        ("if (!r.ok) throw new Error('why')", "value | !r.ok | a false value"),
        ("request(app).get('/').expect(200, done)", "runs | await request(app).get('/').expect(200)"),
        ("request(app).get('/').expect(200).end(done)", "runs | await request(app).get('/').expect(200)"),
        ("const a = f()\ng(a)", "runs | g(a)"),
        ("f(() => {\nexpect(x).toBe(1)\ndone()\n})", "value | x | 1"),
        ("await waitFor(() => expect(x).toBe(1))", "runs | await waitFor(() => expect(x).toBe(1))"),
    ],
)
def test_an_assertion_is_read_as_a_subject_and_what_is_asked_of_it(body, expected):
    assert asked(body) == [expected]


@pytest.mark.parametrize(
    ("head", "body", "expected"),
    [
        ("import { equal } from 'node:assert/strict'", "equal(x, 1)", ["value | x | 1"]),
        ("function same(a) { expect(a).toBe(1) }", "same(f())\ndone()", ["runs | same(f())"]),
        ("function make(a) { return a }", "make(f())\ndone()", []),
        ("import { assertSorted } from './utils'", "assertSorted(x)\ndone()", ["runs | assertSorted(x)"]),
        ("", "schema.parse(1)\ndone()", ["runs | schema.parse(1)"]),
        ("", "expectTypeOf(x).toEqualTypeOf<string>()\nutil.assertEqual<A, B>(true)", []),
    ],
)
def test_only_calls_that_can_fail_a_test_are_assertions(head, body, expected):
    assert asked(body, head) == expected


@pytest.mark.parametrize(
    ("suite", "title", "expected"),
    [
        ("parse", "'keeps the port'", "keeps the port"),
        ("when x is set", "'should skip it'", "when x is set, should skip it"),
        ("parse", "'parseURL'", ""),
        ("parse", "`keeps the ${part} too`", ""),
    ],
)
def test_a_title_counts_if_it_is_a_sentence(suite, title, expected):
    assert read(f"describe('{suite}', () => {{ it({title}, () => f()) }})").assertions[0].title == expected


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("jest.mock('node:fs'); vi.mock(import('../src/store.js'))", ["fs", "store"]),
        ("vi.spyOn(a.b, 'c'); sinon.stub(a, 'd'); t.mock.method(a, 'e')", ["c", "d", "e"]),
        ("vi.stubGlobal('fetch', f); a.send = jest.fn().mockReturnValue(1)", ["fetch", "send"]),
        ("vi.useFakeTimers(); vi.stubEnv('A', 'b'); jest.spyOn(Date, 'now'); const f = vi.fn()", []),
        ("jest.replaceProperty(process, 'argv', []); jest.spyOn(process, 'exit')", ["exit"]),
    ],
)
def test_mocks_are_found_but_not_the_clock_or_the_environment(code, names):
    assert [mock.name for mock in read(code).mocks] == names


def test_a_test_reaches_its_hooks_and_the_helpers_that_it_uses():
    code = read("""
        const size = 1
        const make = () => size
        const unused = 2
        describe('a', () => {
          beforeEach(() => start())
          it('b', () => make())
          it('c', () => unused)
        })
        describe('d', () => { beforeEach(() => stop()) })
    """)
    assert code.reach("a > b") == {1, 2, 5, 6}


@pytest.mark.parametrize(
    ("code", "values", "expected"),
    [
        ("f(row.input).input", {"row.input": '"a"'}, 'f("a").input'),
        ("f(...(row.all as any[]))", {"row.all": "[1, 2]"}, "f(1, 2)"),
        ("{ size, n: size.toFixed() }", {"size": "1"}, "{ size: 1, n: (1).toFixed() }"),
        ("app[verb](`/${verb}`)", {"verb": '"get"'}, "app.get(`/get`)"),
        ("f(x, (x) => x, 'x')", {"x": "1"}, "f(1, (x) => x, 'x')"),
    ],
)
def test_values_take_the_place_of_parameters(code, values, expected):
    assert read("").filled(code, values) == expected


@pytest.mark.parametrize(
    ("text", "reported"),
    [
        ("it.each([[1, 2]])('a', (x, y) => { expect(f(x)).toBe(y) })", ["x", "y"]),
        (
            "for (const t of rows) it(t.name, (done) => { expect(f(t.a.b())).toBe(t.c[0]) })",
            ["t.a", "t.c[0]"],
        ),
        (
            "const out = { a: 1 }\nfor (const k in out) it(k, () => expect(f(k)).toBe(out[k]))",
            ["k", "out[k]"],
        ),
        ("it('a', () => { [1, 2].forEach((n) => expect(f(n)).toBe(1)) })", ["n"]),
        ("it('a', () => { for (const issue of f().issues) expect(issue.code).toBe(1) })", []),
    ],
)
def test_what_differs_by_case_is_reported_and_a_result_is_not(text, reported):
    listed = ", ".join(f'["{code}", () => {code}]' for code in reported)
    assert f"variables: [{listed}]" in read(text).instrumented()


CHECK = "it('a', () => expect(f(row)).toBe(1))"


@pytest.mark.parametrize(
    ("body", "parameters"),
    [
        (f"describe('s', () => {{ for (const row of rows) {CHECK} }})", "[]"),
        (f"describe('s', () => Object.entries(rows).forEach((row) => {CHECK}))", "[]"),
        (f"if (!Array.isArray(rows)) rows = Object.values(rows); for (const row of rows) {CHECK}", "[]"),
        (f"beforeEach(() => load(rows)); for (const row of rows) {CHECK}", '["rows"]'),
        (f"beforeEach(() => Object.keys(rows).forEach(add)); for (const row of rows) {CHECK}", '["rows"]'),
        (f"describe('s', () => {{ for (const row of made(rows)) {CHECK} }})", '["rows"]'),
    ],
)
def test_the_table_of_the_cases_is_a_parameter_only_if_the_set_up_uses_it(body, parameters):
    assert f"parameters: {parameters}," in read(f"function check(rows) {{ {body} }}").instrumented()


@pytest.mark.parametrize("path", ["a.test.js", "a.test.ts"])
def test_an_instrumented_file_parses_and_keeps_its_lines(path):
    text = dedent("""\
        /** @jest-environment node */
        import f from './é' // Why.
        import g from './g'
        it.each([{ make: () => f(), b() {} }])('a', async ({ make }) => {
          expect.soft(await make()).toBe(1)
          if (g) throw new Error()
          g.should.equal(1)
          return request(g).expect(200, (error) => assert.ifError(error))
        })
        it('b', function* () { expect(yield f()).toBe(1) })
        // The end.
    """)
    made = read(text, path).instrumented()
    assert outline(path, made).parses
    assert made.startswith("/** @jest-environment node */\n" + "// @ts-nocheck\n" * path.endswith("ts"))
    assert [at for at, line in enumerate(made.split("\n"), 1) if "{ key: " in line] == [5, 6, 7, 8, 10]


EXAMPLES = {
    "what was done for an earlier assertion goes, unless it changes a variable that is needed": (
        """
        it('a', () => {
          const old = make(), cart = new Cart()
          const spare = parse('a')
          merge({}, spare)
          cart.fill(1)
          expect(spare.size).toBe(1)
          expect(cart.size).toBe(SHOWN)
        })
        """,
        "const old = make(), cart = new Cart()\ncart.fill(1)\ncart.size\n// Note",
    ),
    "a branch that the case takes needs no condition": (
        "it('a', () => { if (x) { expect(f(1)).toBe(1) } else { expect(f(2)).toBe(SHOWN) } })",
        "f(2)\n// Note",
    ),
    "what may set a watched variable stays": (
        """
        it('a', () => {
          let called = false
          hooks.start = () => {
            expect(1).toBe(1)
            called = true
          }
          const app = new App()
          expect(called).toBe(SHOWN)
        })
        """,
        "let called = false\nhooks.start = () => {\n  called = true\n}\nconst app = new App()\ncalled\n// Note",
    ),
    "the other calls of a function that makes tests are left out": (
        """
        function check(n) {
          it('a', function () {
            if (old) this.skip()
            expect(f(1)).toBe(SHOWN)
          })
        }
        check(3)
        check(4)
        """,
        "f(1)\n// Note",
    ),
    "other cases, comments and unused values are left out": (
        """
        import { parse } from '../src'
        it('a', () => {
          const first = parse('a'), spare = 1
          expect(first.host).toBe('a')
          // A comment.
          const second = parse(`b
            c`) // Another.
          expect(second.host).toBe(SHOWN)
          cleanUp()
        })
        """,
        "const second = parse(`b\n    c`)\nsecond.host\n// Note",
    ),
    "a request has its set-up, and no callback": (
        """
        var request = require('supertest'), express = require('..')
        describe('a', function () {
          before(function () {
            this.app = express()
            this.other = express()
          })
          it('b', function (done) {
            this.timeout(1)
            request(this.app)
              .get('/')
              .expect(SHOWN, function (err, res) {
                if (err) return done(err)
                assert.ok(res.body)
                done()
              })
          })
        })
        """,
        "this.app = express()\nawait request(this.app)\n  .get('/')\n  .expect(SHOWN)\n// Note",
    ),
    "a callback keeps what sets it off": (
        """
        it('a', (done) => {
          app.use((req, res) => {
            assert.equal(req.a, 1)
            assert.equal(req.b, SHOWN)
            res.end()
          })
          request(app).get('/').expect(200, done)
        })
        """,
        "app.use((req, res) => {\n  req.b\n  // Note\n  res.end()\n})\nawait request(app).get('/')",
    ),
    "an earlier assertion's effect stays": (
        """
        it('a', () => {
          const queue = make([1, 2])
          expect(queue.size()).toBe(2)
          expect(queue.pop()).toBe(2)
          expect(queue.size()).toBe(SHOWN)
        })
        """,
        "const queue = make([1, 2])\nqueue.pop()\nqueue.size()\n// Note",
    ),
    "whatever may call a spy stays": (
        """
        it('a', () => {
          const spy = vi.fn();
          const result = run(spy);
          expect(result).toBe(1);
          expect(spy).toHaveBeenCalledWith(SHOWN);
        })
        """,
        "const spy = vi.fn();\nconst result = run(spy);\nspy;\n// Note",
    ),
    "one case stands for a table": (
        """
        import { join as glue } from '../src'
        it('a', () => {
          const rows = [{ parts: ['a', 'b'] }, { parts: [] }]
          rows.forEach((row) => {
            const joined = glue(...row.parts)
            expect(joined).toBe(SHOWN)
          })
        })
        """,
        'import { join as glue } from \'../src\'\nglue("a", "b")\n// Note',
    ),
    "a condition stays around its assertion": (
        """
        it('a', () => {
          const result = check(1)
          if (result.ok) expect(result.value).toBe(1)
          if (!result.ok) expect(result.error).toBe(SHOWN)
        })
        """,
        "const result = check(1)\nif (!result.ok) {\n  result.error\n  // Note\n}",
    ),
}


def shown(code, new_lines=ALL, others=()):
    chosen = next(each for each in code.assertions if "SHOWN" in each.expected + each.subject)
    return code.example({chosen: ["Note"]}, {"row.parts": '["a", "b"]'}, new_lines, others)


@pytest.mark.parametrize(("text", "expected"), EXAMPLES.values(), ids=EXAMPLES)
def test_an_example_has_one_assertion_and_what_it_needs(text, expected):
    assert shown(read(text)).code == expected


@pytest.mark.parametrize(
    ("new_lines", "code", "borrowed"),
    [
        (ALL, "const size = 2\nfunction make() {\n  return box(size)\n}\nmake().fits(size)\n// Note", ()),
        ([2], "const size = 2\nmake().fits(size)\n// Note", ("make",)),
    ],
)
def test_a_long_helper_is_shown_only_if_it_is_new(new_lines, code, borrowed):
    text = """
        const size = 2
        it('a', () => expect(make().fits(size)).toBe(SHOWN))
        function make() {
          return box(size)
        }
    """
    example = shown(read(text), new_lines)
    assert (example.code, example.borrowed) == (code, borrowed)


def test_a_variable_that_a_note_names_is_defined():
    code = read("it('a', () => { const data = [1]; expect(f()).toEqual(data) })")
    [assertion] = code.assertions
    assert code.example({assertion: ["data"]}, {}, ALL).code == "const data = [1];\nf()\n// data"
    assert code.example({assertion: ["[1]"]}, {}, ALL).code == "f()\n// [1]"


def test_a_new_helper_in_another_file_is_shown():
    code = read("import { make, old } from './helpers'\nit('a', () => expect(make(old)).toBe(SHOWN))")
    helpers = read("export const old = 1\nexport const make = (n) => box(n)")
    example = shown(code, new_lines=(), others=[(helpers, [2])])
    assert (example.code, example.borrowed) == ("const make = (n) => box(n)\nmake(old)\n// Note", ("old",))
    assert "import { make, old } from './helpers'" in shown(code, others=[(helpers, [2])]).code


def test_what_a_harness_makes_of_a_row_is_reported_in_place_of_how_it_does():
    code = read("""
        function run(rows) {
          if (!Array.isArray(rows)) {
            rows = Object.entries(rows)
          }
          for (const row of rows) {
            const expected = row.pop()
            const given = row
            it('a', () => {
              expect(join(...given)).toBe(expected)
            })
          }
        }
    """)
    assert '["expected", () => expected], ["given", () => given]' in code.instrumented()
    values = {"rows": '[["a"]]', "row": '["a"]', "given": '["a"]', "expected": '"b"'}
    assert code.example({code.assertions[0]: ["Note"]}, values, ALL).code == 'join("a")\n// Note'


@pytest.mark.parametrize(
    ("head", "inside"),
    [
        ("import { suite } from 'vitest'", ""),
        ("import { suite } from './support'", "// Inside suite('admin', …)\n"),
        ("function suite(role, tests) { tests() }", "// Inside suite('admin', …)\n"),
    ],
)
def test_an_example_names_a_helper_around_its_test_but_not_the_runner_s_own(head, inside):
    code = read(f"{head}\nsuite('admin', () => {{\nit('a', () => {{\nexpect(f()).toBe(SHOWN)\n}})\n}})")
    assert shown(code).code == f"{inside}f()\n// Note"
