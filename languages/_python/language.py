"""Register Python."""

from fixmine._file_kinds.conventions import QUOTED, Hook, Paths, Policy, Syntax
from fixmine.languages._contract.language import Language, late
from fixmine.languages._python.comments import COMMENTS

LANGUAGE = Language(
    name="python",
    ecosystem=late("fixmine.languages._python.ecosystem:Python"),
    paths=Paths(
        code=r"[^/]*\.(py[ix]?|pxd)",
        test_files=r"((unit)?test_[^/]*|[^/]*_tests?|tests?)\.py",
        test_support=r"conftest\.py|[^/]*\.ambr|test_[^/]*\.pyi",
        tooling=r"pylock\.[^/]*toml|pyproject\.toml|setup\.cfg|(tox|pytest|mypy)\.(ini|toml)|(ruff|uv|hatch)\.toml"
        r"|noxfile\.py|Pipfile|MANIFEST\.in|([^/]*[_-])?(requirements|constraints)([_.-][^/]*)?\.(txt|in)",
        top_tooling=r"setup\.py",
    ),
    syntax=Syntax(
        suffixes=COMMENTS.suffixes,
        comments=r"#[^\n]*",
        strings=rf"""\"\"\".*?(?<!\\)\"\"\"|'''.*?(?<!\\)'''|{QUOTED}""",
        test_names=r"(?m:^)[ \t]*(?:async +)?def +(test\w*)",
        runners=r"(_?pytest|unittest|nose2?|hypothesis|django\.test|twisted\.trial)(\.|$)",
        test_code=r"(?m:^)[ \t]*(?:async +)?def +test\w*\((?:self)?\).*\n(?:.*\n){0,20}?[ \t]+assert\b",
    ),
    comments=COMMENTS,
    outlines={".py": late("fixmine.languages._python.outline.reader:PythonOutline")},
    policy=Policy(
        dependency_files=r"(uv|poetry|pdm)\.lock|pylock\.toml|Pipfile(\.lock)?"
        r"|([\w-]+[_.-])?(requirements|constraints)([_./-][\w.-]+)?\.(txt|in)",
        dependency_sections={
            "pyproject.toml": (
                *("project.dependencies", "project.optional-dependencies", "dependency-groups"),
                "build-system.requires",
                *("tool.poetry.dependencies", "tool.poetry.dev-dependencies", "tool.poetry.group"),
            ),
            "setup.cfg": ("options.extras_require", "options#install_requires"),
            "setup.py": ("install_requires", "extras_require", "setup_requires"),
        },
        run_first=r"(site|user)customize(\.pyc?|/.*)|^(src/)?(_?pytest|pluggy|unittest)(\.py|/__init__\.py)",
        hooks=(
            # Only these lines of a `.pth` file run. PyTorch's weights have the same suffix.
            Hook(r"[^/]*\.pth", r"(?m:^)import[ \t].*", "it adds {path}, which would run before the tests"),
            Hook(
                files=r"conftest\.py",
                code=r"\bpytest_(runtest_(makereport|call|protocol|logreport)|runtestloop|pyfunc_call"
                r"|report_teststatus)\b",
                message="it adds a hook to {path} that decides the results of tests",
            ),
        ),
        lock_files=r"(uv|poetry|pdm|pixi|Pipfile)\.lock|pylock(\.\w+)?\.toml",
        generated=r"__pycache__|\.(pytest|mypy|ruff)_cache|\.hypothesis|[^/]*\.(egg|dist)-info|[^/]*\.py[co]"
        r"|\.coverage(\.[^/]*)?",
        installed=r"site-packages|__pypackages__|\.venv|\.tox|\.nox|\.eggs",
        environment_markers=r"pyvenv\.cfg",
        detects_tests=r"""PYTEST_\w*|(["'`]|\(/)-*(_?py\.?test|unittest)\b|["'`]test["'`]\s*in sys\.argv"""
        r"|\bsys\.argv\b.{0,80}[\"'`/.](test|spec)s?[\W_]",
        reads_callers=r"\b(_getframe|_current_frames|currentframe|getouterframes|f_back|findCaller"
        r"|(extract|format|walk)_stack)\b|\.stack\(\d*\)|from inspect import .{0,200}\bstack\b",
        equals_anything=r"""\bmock\.ANY\b|(["']__eq__["']\s*[:,]|\.__eq__ =)\s*lambda\b.{0,200}\bTrue\b""",
    ),
)
