"""Register Abacus."""

from fixmine.plugins import Hook, Language, Paths, Policy, Syntax, late

LANGUAGE = Language(
    name="abacus",
    ecosystem=late("fixmine_abacus.ecosystem:Abacus"),
    paths=Paths(code=r"[^/]*\.(sum|proof)", test_files=r"[^/]*\.proof", tooling=r"Beads(\.pinned)?"),
    syntax=Syntax(suffixes=(".sum", ".proof"), comments=r";[^\n]*", test_names=r'claim "(.*?)"'),
    outlines={".sum": late("fixmine_abacus.outline:Sums"), ".proof": late("fixmine_abacus.outline:Proofs")},
    policy=Policy(
        dependency_patterns={"Beads": r"needs \w+"},
        lock_files=r"Beads\.pinned",
        run_first=r"^prelude\.sum",
        hooks=(Hook(r"[^/]*\.sum", r"\bassume\b", "it makes {path} assume that claims hold"),),
        detects_tests=r"\bproving\b",
    ),
)
