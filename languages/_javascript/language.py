"""Register JavaScript and TypeScript."""

from fixmine._file_kinds.conventions import QUOTED, Hook, Paths, Policy, Syntax
from fixmine.languages._contract.comments import c_style
from fixmine.languages._contract.language import Language, late

TEST_CALL = r"""(?m:^)[ \t]*(?:await )?(?:it|test|specify)(?:\.\w+)*\(\s*["'`](.*?)["'`]\s*,"""

_SCRIPT = r"[cm]?[jt]sx?"
_SUFFIXES = tuple(f".{module}{kind}" for module in ("", "c", "m") for kind in ("js", "jsx", "ts", "tsx"))
_READER = "fixmine.languages._javascript.outline.reader"
_LOCK_FILES = r"package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|yarn\.lock"

SCRIPTS = {
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), late(f"{_READER}:javascript")),
    **dict.fromkeys((".ts", ".mts", ".cts"), late(f"{_READER}:typescript")),
    ".tsx": late(f"{_READER}:tsx"),
}

LANGUAGE = Language(
    name="node",
    ecosystem=late("fixmine.languages._javascript.ecosystem:Node"),
    paths=Paths(
        code=rf"[^/]*\.({_SCRIPT}|vue|svelte)",
        test_files=rf"([^/]*([._-]test|[._]spec|\.(e2e-spec|e2e|cy|test-d))|test|__tests__/.*)\.{_SCRIPT}",
        test_support=rf"[^/]*\.snap|(setupTests|(jest|vitest)\.setup)\.{_SCRIPT}",
        test_folders=r"(?i:__(tests?|specs?|mocks|snapshots|fixtures|testfixtures)__|cypress)",
        tooling=r"bun\.lockb|npm-shrinkwrap\.json|package\.json|[jt]sconfig[^/]*\.json|pnpm-workspace\.yaml"
        rf"|(jest|vitest|eslint|prettier|playwright|karma)\.conf(ig)?\.({_SCRIPT}|json)"
        rf"|[^/]*\.bench(mark)?\.{_SCRIPT}",
        top_tooling=rf"[^/]*\.config\.{_SCRIPT}",
        other_folders="node_modules",
    ),
    syntax=Syntax(
        suffixes=(*_SUFFIXES, ".vue", ".svelte"),
        comments=r"(?<![\\:])//[^\n]*|(?<!\\)/\*.*?(?:\*/|\Z)",
        strings=rf"(?<!\\)`(?:[^`\\]|\\.)*`|{QUOTED}",
        imports=r"""\b(?:from|import|require)\s*(?:\(\s*)?["'`]([^"'`\n]+)["'`]""",
        test_names=TEST_CALL,
        runners=r"(vitest|mocha|jest|chai|ava|tape?|uvu|expect|node:test|bun:test|@jest|@testing-library"
        r"|@playwright/test)(/|$)",
        test_code=TEST_CALL,
    ),
    comments=c_style(_SUFFIXES),
    outlines=SCRIPTS | dict.fromkeys((".d.ts", ".d.mts", ".d.cts"), late(f"{_READER}:declarations")),
    policy=Policy(
        dependency_files=rf"{_LOCK_FILES}|pnpm-workspace\.yaml",
        dependency_sections={
            "package.json": (
                *("dependencies", "devDependencies", "peerDependencies", "optionalDependencies"),
                *("overrides", "resolutions", "pnpm"),
            ),
        },
        run_first=r"\.(pnp\.(c?js|loader\.mjs)|pnpmfile\.[cm]js)",
        hooks=(
            Hook(
                files=r"\.npmrc",
                code=r"""(?im:^[ \t"'\ufeff]*node[-_]options\b.*)""",
                message="it sets node-options in {path}, which can run code before the tests",
            ),
        ),
        package_folders="node_modules",
        lock_files=rf"{_LOCK_FILES}|(bun|deno)\.lock|bun\.lockb",
        generated=r"\.nyc_output",
        installed=r"node_modules|\.pnpm-store",
        detects_tests=r"NODE_TEST_\w+|JEST_WORKER_ID|VITEST\w*|MOCHA_\w+|import\.meta\.vitest"
        r"""|(["'`]|\(/)-*(vitest|jest|mocha|node:test)\b|["'`]--test\b"""
        r"""|(NODE_ENV|env\.MODE|npm_lifecycle_event)\W{1,12}test["'`]|["'`]test["'`]\s*[=!]==? ?process\.env"""
        r"|\b(process\.(argv|execArgv)|require\.main|module\.parent)\b.{0,80}[\"'`/.](test|spec)s?[\W_]"
        r"|\b(typeof |global(This)?\.)(jest|vi|describe|it|expect)\b",
        reads_callers=r"\b(prepareStackTrace|getCallSites?|callee\.caller)\b"
        # The stack of an error that is made here, and not of one that was caught.
        r"|Error\([^()]*\)\)?\.stack\b|\{ ?stack ?\} = new Error\b"
        r"|\b(?:(?P<made>\w+) = new Error|captureStackTrace\((?P<given>\w+))\b[\s\S]{0,200}?"
        r"\b(?:(?P=made)|(?P=given))\.stack\b(?! =[^=])",
        equals_anything=r"\basymmetricMatch\b"
        r"|\b(equals|isEqual|eq)(: ?| = )?\(\w*\) (=> true\b|\{\s*return true;?\s*\})",
    ),
)
