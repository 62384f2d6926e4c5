"""Register Java."""

from fixmine._file_kinds.conventions import QUOTED, Paths, Policy, Syntax
from fixmine.languages._contract.comments import by_patterns
from fixmine.languages._contract.language import Language, late

_COMMENTS = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_STRINGS = rf'"""(?:[^\\]|\\.)*?"""|{QUOTED}'
_TEST_ANNOTATION = r"@(?:[\w.]+\.)?(?:Test|ParameterizedTest|RepeatedTest|TestFactory|TestTemplate|Theory)\b"
_TEST_NAME = r"(?:Test[^/]*|[^/]*(?:Test|Tests|TestCase))\.java"
# A package may be called `target` too, so only what Maven writes in that folder counts.
_BUILT = (
    r"target/((test-)?classes|generated-(test-)?sources|(surefire|failsafe)(-reports)?|maven-[\w-]+|site|antrun"
    r"|[^/]*\.(jar|war|exec))"
)
_BUILT_BY_GRADLE = (
    r"\.gradle|\.kotlin|build/(classes/(java|groovy|kotlin)|resources/(main|test\w*)|generated/sources|test-results"
    r"|reports/(tests|problems|jacoco)|tmp/(compile\w+|jar|test|\.cache)|(libs|distributions)/[^/]*\.(jar|war|zip|tar))"
)
# A library's or a plugin's coordinates, or a catalog's name for one.
_IN_SCRIPT = (
    r"""["'][\w.-]+:[\w.-]+(:[^"'\s]+)?["']|\bgroup\s*[:=]\s*["'][^"']+["']\s*,\s*name\b.*|\blibs\.[\w.]+"""
    r"""|\bid\b.*\bversion\b.*"""
)

LANGUAGE = Language(
    name="java",
    ecosystem=late("fixmine.languages._java.ecosystem:Java"),
    priority=-1,
    is_compiled=True,
    project_of=late("fixmine.languages._java.ecosystem:project_of"),
    paths=Paths(
        code=r"[^/]*\.java",
        test_files=rf"(src/(test|[a-z]+Test)|^tests?)/(.*/)?{_TEST_NAME}",
        tooling=r"[^/]*\.gradle(\.kts)?|gradle\.properties|gradlew(\.bat)?|gradle/(wrapper/.*|[^/]*\.(toml|xml))"
        r"|[^/]*gradle\.lockfile|(buildSrc|build-logic)/.*"
        r"|pom\.xml|mvnw(\.cmd)?|lombok\.config|src/changes/changes\.xml|src/site/(site\.xml|(xdoc|apt)/.*)",
    ),
    syntax=Syntax(
        suffixes=(".java",),
        comments=_COMMENTS,
        strings=_STRINGS,
        imports=r"(?m:^)[ \t]*import\s+(?:static\s+)?([\w.]+\w)",
        test_names=rf"{_TEST_ANNOTATION}[\s\S]{{0,2000}}?\b(?:void|\w+<Dynamic\w+>)\s+([\w$]+)\s*\(",
        runners=r"(org\.junit|junit\.framework|org\.testng)(\.|$)",
        test_code=_TEST_ANNOTATION,
    ),
    comments=by_patterns((".java",), _COMMENTS, _STRINGS, comment_line=r"//|/\*(?!.*\*/\s*\S)|\*(/?\s*$| )"),
    outlines={".java": late("fixmine.languages._java.outline.reader:JavaOutline")},
    policy=Policy(
        dependency_patterns={
            "pom.xml": r"(?s:<dependency>.*?</dependency>|<parent>.*?</parent>)",
            **dict.fromkeys(("build.gradle", "build.gradle.kts"), _IN_SCRIPT),
            "libs.versions.toml": r"(?m)^[ \t]*[\w.-]+[ \t]*=.*",
        },
        # The project's classes come before its libraries, and JUnit looks for these files among them all.
        run_first=r"src/main/java/(org/(junit|opentest4j|assertj|hamcrest|mockito)|junit|com/google/common/truth)/.*"
        r"|src/main/resources/(junit-platform\.properties|META-INF/services/org\.junit\.[^/]*|mockito-extensions/.*)",
        generated=rf"{_BUILT}|{_BUILT_BY_GRADLE}|[^/]*\.class|\.flattened-pom\.xml",
        detects_tests=r"""["'](org\.junit|junit\.framework|org\.apache\.maven\.surefire|surefire\.|org\.gradle\.test)"""
        r"""|["']sun\.java\.command["']""",
        reads_callers=r"\b(getStackTrace|getAllStackTraces|StackWalker|getCallerClass)\b",
        equals_anything=r"\bequals\((final )?Object \w+\)\s*\{\s*return true;",
    ),
)
