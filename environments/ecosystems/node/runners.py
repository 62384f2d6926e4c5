"""Read from a package's scripts which runner its tests use, how it starts, and what is built first."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any

from fixmine.environments.ecosystems.contract import Subject
from fixmine.errors import Dropped

_RUNNERS = {"vitest": "vitest", "jest": "jest", "mocha": "mocha", "_mocha": "mocha", "ts-mocha": "mocha"}
# Programs whose `test` command makes a config and hands the rest of its arguments to Jest.
_JEST_WRAPPERS = ("react-scripts", "craco", "react-app-rewired", "rescripts", "tsdx", "dts", "kcd-scripts")
_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_MANY_SCRIPTS = ("run-s", "run-p", "npm-run-all", "npm-run-all2", "concurrently")
_CONFIGS = {
    "vitest": r"vitest\.(config|workspace)\..*",
    "jest": r"jest\.config\..*",
    "mocha": r"\.mocharc.*",
}
_COMMAND = re.compile(r"""(?:\\.|"(?:\\.|[^"\\])*"|'[^']*'|\$\([^)]*\)|[<>]&|[^;&|()\n])+""")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.S)
_COMPILERS = re.compile(
    r"(tsc|ttsc|tspc|babel|swc|tsup|tsdown|tshy|zshy|rollup|esbuild|unbuild|webpack|microbundle|peggy|pegjs)\b"
    r"|(vite|nest|tsdx|bob) build|(prisma|buf) generate|(svelte-kit sync|nux[ti] prepare)"
)
_BUILD_SCRIPT = re.compile(r"(pre|post)?(build|compile|generate|codegen|transpile|bundle)\b.*")
_CHECKERS = re.compile(
    r"\b(eslint|tslint|oxlint|xo|standard|prettier|biome|tsd|attw|publint|size-limit|typedoc|automd)\b"
    r"|--noEmit(?! false|OnError)|--watch\b"
)
# Options that take the next word. Any other word that is no option names tests.
_TAKES_VALUE = re.compile(
    r"-[cfgjOprRstuw]|--(config|root|rootDir|dir|project|projects|selectProjects|environment|env|mode|pool|exclude"
    r"|reporters?|reporter-options?|outputFile|maxWorkers|minWorkers|shard|retry|retries|require|import|loader"
    r"|experimental-loader|conditions|env-file|ui|timeout|slow|grep|fgrep|file|ignore|extension|compilers|opts"
    r"|globals?|jobs|package|node-option|spec|preset|roots|seed|coverage(Directory|Reporters|Provider|Threshold)"
    r"|coverage\.(provider|reporter|include|exclude)|collectCoverageFrom|setupFiles\w*|globalSetup|cacheDirectory"
    r"|(test|hook)(Timeout|Environment|Match|Regex|Runner|\w+Patterns?)|disable-warning"
    r"|test-(reporter[\w-]*|concurrency|timeout|\w+-pattern|coverage-\w+))"
)
_FLAGS = {"vitest": ("-u", "-w"), "jest": ("-u", "-f"), "mocha": ("-c", "-w", "-p"), "node": ()}
# How tests are reported, repeated and spread over processes is the driver's to say.
_OURS = re.compile(
    r"--(no-)?(coverage.*|collectCoverage.*|watch.*|reporters?|reporter-options?|outputFile.*|json|bail|retry|retries"
    r"|update(Snapshot)?|typecheck.*|run|ci|runInBand|m(ax|in)Workers|parallel|jobs|shard|changed|onlyChanged"
    r"|forbid-(only|pending)|forceExit|detectOpenHandles|cache(Directory)?|passWithNoTests|colors?|inspect.*|notify"
    r"|test(-(reporter.*|concurrency|coverage.*|only|update-snapshots))?|experimental-test-coverage|verbose)"
)
_OURS_TOO = {
    "vitest": ("-u", "-w", "--ui"),
    "jest": ("-u", "-w", "-i", "-b", "-o", "-f"),
    "mocha": ("-R", "-O", "-b", "-w", "-p", "-j", "-c"),
    "node": (),
}


@dataclass(frozen=True)
class _Step:
    """One simple command of a script. `scripts` are the names of those that led to it."""

    directory: str
    text: str
    words: tuple[str, ...]
    variables: dict[str, str]
    scripts: tuple[str, ...]


@dataclass(frozen=True)
class _Suite:
    """One start of a runner. `patterns` are the words that name its tests."""

    runner: str
    directory: str
    arguments: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)
    node_arguments: tuple[str, ...] = ()
    wrapper: str | None = None


def plan(subject: Subject, root: str, tested: Sequence[str], workspaces: Sequence[str]) -> dict[str, Any]:
    """The runners to start for these packages, and the commands that come first. Folders are from the top."""
    found = [_for_package(subject, root, package) for package in tested or [root]]
    suites = [suite for suite, _ in filter(None, found)]
    if not suites:
        said = subject.overrides.test or _scripts(subject, (tested or [root])[0]).get("test")
        raise Dropped(
            "environment",
            (f"its test command, `{said}`, starts" if said else "it has no test script, and depends on")
            + " none of Vitest, Jest, Mocha and node:test; set `test` to a command that starts one, "
            "or set `test` and `junit` for any other runner",
        )
    if subject.overrides.build is not None:
        steps = [_Step(root, subject.overrides.build, (), {}, ())] if subject.overrides.build else []
    else:
        scripted = [step for _, before in filter(None, found) for step in before]
        built = {step.directory for step in scripted}
        needed = [each for each in _unbuilt(subject, tested or [root], workspaces) if each not in built]
        steps = [step for each in needed for step in _script(subject, each, "build", {}, ())] + scripted
        steps = [step for step in steps if _builds(subject, step)]
    build = [{"directory": s.directory, "command": s.text, "variables": s.variables} for s in steps]
    whole = {"suites": _distinct([asdict(suite) for suite in suites]), "build": _distinct(build)}
    # As it will be read back from a lock.
    return dict(json.loads(json.dumps(whole)))


def summary(plan: Mapping[str, Any]) -> str:
    """The test command that was detected, in the form that the `test` setting takes."""
    suite = plan["suites"][0]
    start = {"vitest": "vitest run", "node": "node --test"}.get(suite["runner"], suite["runner"])
    words = [f"{name}={shlex.quote(value)}" for name, value in suite["variables"].items()]
    words += ["node", *suite["node_arguments"]] if suite["node_arguments"] else []
    words.append(f"{suite['wrapper']} test" if suite["wrapper"] else start)
    return " ".join([*words, *map(shlex.quote, [*suite["arguments"], *suite["patterns"]])])


def _for_package(subject: Subject, root: str, package: str) -> tuple[_Suite, list[_Step]] | None:
    if command := subject.overrides.test:
        folder = package if _runner_config(subject, package) and not _has_projects(subject, root) else root
        return _chosen(list(_steps(subject, folder, command, {}, ())))
    folders = [root, package] if _has_projects(subject, root) else [package, root]
    for folder in folders:
        others = sorted(name for name in _scripts(subject, folder) if re.match(r"(tests?|unit)\b", name))
        for name in ("test", "test:unit", *(name for name in others if "watch" not in name)):
            if found := _chosen(list(_script(subject, folder, name, {}, ()))):
                return found
    if any(re.search(r"""["']node:test["']""", subject.text(path)) for path in subject.tests):
        typed = any(path.endswith("ts") for path in subject.tests)
        has_tsx = any("tsx" in _dependencies(subject, folder) for folder in folders)
        return _Suite("node", package, ("--import=tsx",) if typed and has_tsx else ()), []
    for folder in folders:
        named = [runner for runner in _CONFIGS if runner in _dependencies(subject, folder)]
        if runner := _runner_config(subject, folder) or next(iter(named), None):
            return _Suite(runner, folder), []
    return None


def _chosen(steps: list[_Step]) -> tuple[_Suite, list[_Step]] | None:
    """The first runner's widest start: scripts run a few files again under other settings."""
    starts = [(number, suite) for number, step in enumerate(steps) if (suite := _suite(step))]
    if not starts:
        return None
    starts = [(number, suite) for number, suite in starts if suite.runner == starts[0][1].runner]
    number, suite = next((start for start in starts if not start[1].patterns), starts[0])
    if suite.patterns:
        alike = [other for _, other in starts if other.arguments == suite.arguments]
        suite = replace(suite, patterns=tuple(dict.fromkeys(p for other in alike for p in other.patterns)))
    return suite, [step for step in steps[:number] if not _suite(step)]


def _suite(step: _Step) -> _Suite | None:
    """Whatever stands before the runner's name only wraps it: coverage, npx, dotenv."""
    names = [re.sub(r"\.[cm]?js$", "", posixpath.basename(word)) for word in step.words]
    if names[0] in ("echo", "rm", "rimraf", "mkdir", "cp") or _CHECKERS.match(names[0]):
        return None
    node = next((at for at, name in enumerate(names) if name in ("node", "tsx", "ts-node")), None)
    loader = {"tsx": ["--import=tsx"], "ts-node": ["--require=ts-node/register"]}.get(names[node or 0], [])
    for at, name in enumerate(names):
        rest = list(step.words[at + 1 :])
        wrapper = name if name in _JEST_WRAPPERS and rest[:1] == ["test"] else None
        if not wrapper and (name not in _RUNNERS or (at and names[at - 1] in ("-c", "--config"))):
            continue
        runner = _RUNNERS.get(name, "jest")
        if wrapper or (runner == "vitest" and rest[:1] in (["run"], ["watch"], ["dev"])):
            rest = rest[1:]
        elif runner == "vitest" and rest[:1] in (["bench"], ["typecheck"]):
            return None
        variables = step.variables
        if name == "ts-mocha":
            project = re.search(r"(?:-p|--project)[ =](\S+)", " ".join(rest))
            rest = [
                "--require=ts-node/register",
                *shlex.split(shlex.join(rest).replace(project[0], "") if project else shlex.join(rest)),
            ]
            variables = {
                "TS_NODE_TRANSPILE_ONLY": "true",
                **({"TS_NODE_PROJECT": project[1]} if project else {}),
                **variables,
            }
        flags = () if node is None or node > at else _split("node", [*loader, *step.words[node + 1 : at]])[0]
        return _Suite(runner, step.directory, *_split(runner, rest), variables, flags, wrapper)
    if node is not None and "--test" in step.words:
        return _Suite(
            "node", step.directory, *_split("node", [*loader, *step.words[node + 1 :]]), step.variables
        )
    return None


def _split(runner: str, words: list[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The options that bear on results, and the words that name tests."""
    options: list[str] = []
    patterns: list[str] = []
    while words:
        word, *words = words
        if re.match(r"\d?[<>]", word):
            break
        if not word.startswith("-"):
            patterns += [] if "$" in word.rstrip("$") else [word]
            continue
        name, option = word.partition("=")[0], [word]
        takes = _TAKES_VALUE.fullmatch(word) and word not in _FLAGS[runner]
        if words and not words[0].startswith("-") and (takes or re.fullmatch(r"true|false|\d+%?", words[0])):
            option.append(words.pop(0))
        if word != "--" and not _OURS.fullmatch(name) and name not in _OURS_TOO[runner]:
            options += option
    return tuple(options), tuple(patterns)


def _script(
    subject: Subject,
    folder: str,
    name: str,
    variables: dict[str, str],
    above: tuple[str, ...],
    more: str = "",
) -> Iterator[_Step]:
    scripts = _scripts(subject, folder)
    if name in scripts and name not in above:
        for each, tail in ((f"pre{name}", ""), (name, more), (f"post{name}", "")):
            yield from _steps(subject, folder, f"{scripts.get(each, '')} {tail}", variables, (*above, each))


def _steps(
    subject: Subject, folder: str, command: str, inherited: dict[str, str], above: tuple[str, ...]
) -> Iterator[_Step]:
    """A command's simple commands, with the scripts that it calls written out."""
    for text in map(str.strip, _COMMAND.findall(command)):
        words, variables = _words(text), dict(inherited)
        exported = words[:1] == ["export"]
        while words and (_ASSIGNMENT.fullmatch(words[0]) or words[0] in ("cross-env", "env", "export", "do")):
            if (assigned := _ASSIGNMENT.fullmatch(words.pop(0))) and (
                value := re.sub(r"\$\{?\w+\}?", "", assigned[2]).strip()
            ):
                variables[assigned[1]] = value
        inherited = variables if exported else inherited
        if not words:
            continue
        if words[0] == "cd" and words[1:]:
            folder = _joined(folder, words[1])
        elif words[0] == "cross-env-shell" or words[:2] in (["sh", "-c"], ["bash", "-c"]):
            yield from _steps(subject, folder, " ".join(words[1:]).removeprefix("-c"), variables, above)
        elif called := _called(words, _scripts(subject, folder), above):
            for name, more in called:
                yield from _script(subject, folder, name, variables, above, more)
        else:
            yield _Step(folder, text, tuple(words), variables, above)


def _called(words: list[str], scripts: dict[str, str], above: tuple[str, ...]) -> list[tuple[str, str]]:
    """The package's own scripts that a command runs, each with the arguments that it adds."""
    if words[0] in _MANY_SCRIPTS:
        globs = [re.sub(r"^(npm|pnpm|yarn)(:| run | )", "", word) for word in words[1:]]
        return [(name, "") for glob in globs for name in scripts if fnmatchcase(name, glob)]
    start = next((at for at, word in enumerate(words) if word in _MANAGERS), None)
    if words[:2] == ["node", "--run"]:
        start = 1
    if start is None or re.search(r" (-r|--recursive|--workspaces?|-ws|--filter)\b", " ".join(words)):
        return []
    rest = [word for word in words[start + 1 :] if word not in ("-s", "--silent", "--if-present", "--")]
    name, *more = (rest[1:] if rest[:1] in (["run"], ["run-script"]) else rest) or [""]
    name = "test" if name == "t" else name
    return [(name, shlex.join(more))] if name in scripts and name not in above else []


def _builds(subject: Subject, step: _Step) -> bool:
    command = re.sub(r"^(npx|(pnpm|yarn)( exec)?) ", "", " ".join(step.words))
    if _CHECKERS.search(command):
        return False
    if command == "tsc":
        return not re.search(
            r'(?m)^[^/]*"noEmit":\s*true', subject.text(_joined(step.directory, "tsconfig.json"))
        )
    scripted = any(map(_BUILD_SCRIPT.fullmatch, step.scripts))
    return scripted or bool(_COMPILERS.match(command) or re.search(r"\b(build|compile)\b", command))


def _unbuilt(subject: Subject, tested: Sequence[str], workspaces: Sequence[str]) -> list[str]:
    """Packages whose built output the tests import, each after those that it depends on."""
    folders = {_manifest(subject, folder).get("name"): folder for folder in workspaces}
    order: dict[str, None] = {}

    def visit(folder: str, path: tuple[str, ...]) -> None:
        for name in _dependencies(subject, folder):
            if (sibling := folders.get(name)) is not None and sibling not in (*path, *order):
                visit(sibling, (*path, sibling))
                order[sibling] = None

    for package in tested:
        visit(package, (package,))
    siblings = [folder for folder in order if _lacks_entry(subject, folder)]
    return siblings + [package for package in tested if _imports_output(subject, package)]


def _lacks_entry(subject: Subject, folder: str) -> bool:
    manifest = _manifest(subject, folder)
    entry = manifest.get("exports") or manifest.get("main") or {}
    entry = entry.get(".", entry) if isinstance(entry, dict) else entry
    files = re.findall(r'(?<!"types": )"([^"]+)"(?!:)', json.dumps(entry))
    return bool(files) and not any(_exists(subject, _joined(folder, file)) for file in files)


def _imports_output(subject: Subject, package: str) -> bool:
    name = _manifest(subject, package).get("name")
    for path in subject.tests:
        for target in re.findall(r"""(?:from|require\(|import\()\s*["']([^"']+)""", subject.text(path)):
            place = _joined(posixpath.dirname(path), target) if target.startswith(".") else None
            if (target == name or place == package) and _lacks_entry(subject, package):
                return True
            output = re.match(
                r"(dist|lib|build|out|cjs|esm)\b", (place or "").removeprefix(package).lstrip("/")
            )
            if output and not _exists(subject, _joined(package, output[0])):
                return True
    return False


def _exists(subject: Subject, stem: str) -> bool:
    return any(path == stem or path.startswith((f"{stem}/", f"{stem}.")) for path in subject.tree.entries)


def _runner_config(subject: Subject, folder: str) -> str | None:
    manifest = _manifest(subject, folder)
    return next((name for name in _CONFIGS if name in manifest or _configs(subject, folder, name)), None)


def _configs(subject: Subject, folder: str, runner: str) -> list[str]:
    pattern = re.compile(re.escape(f"{folder}/" if folder else "") + _CONFIGS[runner])
    return list(filter(pattern.fullmatch, subject.tree.entries))


def _has_projects(subject: Subject, root: str) -> bool:
    """Whether the runner's config at the top takes in the packages, whose own may not work alone."""
    paths = [*_configs(subject, root, "vitest"), *_configs(subject, root, "jest")]
    texts = [*map(subject.text, paths), json.dumps(_manifest(subject, root).get("jest"))]
    listed = any(re.search(r"""\b(projects|workspace)["']?\s*:""", text) for text in texts)
    return listed or any("vitest.workspace" in path for path in paths)


def _manifest(subject: Subject, folder: str) -> dict[str, Any]:
    with suppress(ValueError, TypeError):
        return dict(json.loads(subject.text(_joined(folder, "package.json"))))
    return {}


def _scripts(subject: Subject, folder: str, table: str = "scripts") -> dict[str, str]:
    found = _manifest(subject, folder).get(table)
    return {name: str(text) for name, text in found.items()} if isinstance(found, dict) else {}


def _dependencies(subject: Subject, folder: str) -> list[str]:
    tables = ("dependencies", "devDependencies", "peerDependencies")
    return [name for table in tables for name in _scripts(subject, folder, table)]


def _words(text: str) -> list[str]:
    with suppress(ValueError):
        return shlex.split(re.sub(r"\$\([^)]*\)|`[^`]*`", "", text))
    return text.split()


def _joined(folder: str, path: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined


def _distinct(items: list[Any]) -> list[Any]:
    return [item for number, item in enumerate(items) if item not in items[:number]]
