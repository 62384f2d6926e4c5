"""Register Go."""

from fixmine._file_kinds.conventions import QUOTED, Paths, Policy, Syntax
from fixmine.languages._contract.comments import by_patterns
from fixmine.languages._contract.language import Language, late

_COMMENTS = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
# Directives, and the C above `import "C"`, look like comments and are code.
_DIRECTIVES = (
    r"""//(?:go:|export | ?\+build )[^\n]*|(?:/\*(?:(?!\*/).)*\*/|(?<![^\n])(?://[^\n]*\n)+)\s*import "C\""""
)
_STRINGS = rf"`[^`]*`|{QUOTED}"

LANGUAGE = Language(
    name="go",
    ecosystem=late("fixmine.languages._go.ecosystem:Go"),
    priority=-1,
    is_compiled=True,
    project_of=late("fixmine.languages._go.ecosystem:project_of"),
    paths=Paths(
        code=r"[^/]*\.go",
        test_files=r"[^/]*_test\.go",
        tooling=r"go\.(mod|sum|work(\.sum)?)|vendor/(modules\.txt|.*\.go)",
    ),
    syntax=Syntax(
        suffixes=(".go",),
        comments=rf"(?!//go:embed )(?:{_COMMENTS})",
        strings=_STRINGS,
        test_names=r"(?m:^)func ((?:Test|Fuzz)\w*)\(\w* ?\*testing\.[TF]\)",
    ),
    comments=by_patterns(
        (".go",),
        comments=_COMMENTS,
        strings=f"{_STRINGS}|{_DIRECTIVES}",
        comment_line=r"//(?!go:|export | ?\+build | ?#)|/\*(?!.*\*/\s*\S)|\*(/?\s*$| )",
    ),
    outlines={".go": late("fixmine.languages._go.outline.reader:GoOutline")},
    policy=Policy(
        dependency_files=r"go\.(mod|sum|work(\.sum)?)",
        lock_files=r"go(\.work)?\.sum",
        detects_tests=r"""\btesting\.Testing\(|["`]-*test\.(v|run|timeout|paniconexit0)\b"""
        r"""|\bos\.(Args|Executable)\b.{0,80}\.test["`]|\bgo:linkname \w+ testing\.""",
        reads_callers=r"\b(runtime\.(Callers?|Stack)|debug\.Stack)\(",
    ),
)
