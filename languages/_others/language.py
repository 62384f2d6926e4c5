"""Register the conventions of Rust, Ruby, C and others. A language's own package wins over them."""

from fixmine._file_kinds.conventions import Paths, Policy, Syntax
from fixmine.languages._contract.comments import c_style
from fixmine.languages._contract.language import Language
from fixmine.languages._javascript.language import TEST_CALL

LANGUAGE = Language(
    name="others",
    paths=Paths(
        code=r"[^/]*\.(rs|[ch](pp|c)?|rb|sql|lark|g4|proto)",
        test_files=r"[^/]*(_(unit)?test\.(rb|exs|dart|cc?|cpp|rs|cljs?)|_spec\.(rb|lua|cr)"
        r"|[a-z0-9]Tests\.(cs|fs|vb|swift)|\.(bats|feature))",
        test_support=r"spec/.*\.rb",
        test_folders=r"(?i:step_definitions)|(android|common|functional|integration|js|jvm|unit)Test"
        r"|\w*[a-z0-9]((UI)?Tests|Test(Cases|Data|Files|Fixtures))"
        r"|.+\.(\w*Tests|(Unit|Integration)?Test|Specs)(\.\w+)*",
    ),
    # Every file ends in the empty suffix. Dart, among others, writes tests as JavaScript does.
    syntax=Syntax(suffixes=("",), test_names=TEST_CALL),
    comments=c_style((".rs", ".c", ".cc", ".cpp", ".h", ".hc", ".hpp", ".proto")),
    policy=Policy(
        dependency_files=r"Cargo\.lock",
        dependency_sections={
            "Cargo.toml": (
                *("dependencies", "dev-dependencies", "build-dependencies", "workspace.dependencies"),
                *("target", "patch", "replace"),
            ),
        },
        lock_files=r"(Cargo|Gemfile|composer)\.lock",
        generated=r"\.DS_Store",
        environment_markers=r"conda-meta/history|CACHEDIR\.TAG",
        reads_callers=r"\bgetStackTrace\b",
    ),
    priority=-100,
)
