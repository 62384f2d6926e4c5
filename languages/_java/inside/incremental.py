"""Recompile the sources that have changed, and then those that name something whose signature or value has."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from . import class_files, files
from .class_files import Api
from .javac import Javac
from .plan import Compilation, is_within


class NeedsBuild(Exception):
    """Only the build tool can bring the outputs up to date."""


class DoesNotCompile(Exception):
    """The project's own source has an error, which is the message."""


@dataclass
class Unit:
    """A compilation, and what has come of it."""

    step: Compilation
    # The class files of each source.
    classes: dict[str, list[str]] = field(default_factory=dict)
    # The files of tests that are left out, each with javac's message.
    errors: dict[str, str] = field(default_factory=dict)
    # What annotation processors have written.
    generated: list[str] = field(default_factory=list)
    # Whether it took every source in its roots, and so would take a new one.
    takes_all: bool = True
    # Class files that a later plugin has edited.
    rewritten: list[str] = field(default_factory=list)
    # Whether plugins have made something from its signatures, such as an index or another language's classes.
    has_dependents: bool = False

    @property
    def sources(self) -> set[str]:
        return {*self.classes, *self.errors}

    def holds(self, path: str) -> bool:
        return path.endswith(".java") and any(is_within(path, root) for root in self.step.roots)

    def reads(self, other: "Unit") -> bool:
        step, folder = self.step, other.step.output
        return folder in (step.output, *step.class_path) or any(folder in each for each in step.options)

    def runs(self, other: "Unit") -> bool:
        """Whether the other's classes are among its annotation processors."""
        options = self.step.options
        paths = (
            options[at + 1] for at, each in enumerate(options[:-1]) if re.match(r"--?processor.*path", each)
        )
        is_processor = os.path.exists(
            f"{other.step.output}/META-INF/services/javax.annotation.processing.Processor"
        )
        return any(other.step.output in each for each in paths) or (is_processor and self.reads(other))


class Compiler:
    """Keeps the units' outputs in step with their sources. `touched` has each file that it wrote or removed."""

    def __init__(self, javac: Javac, units: list[Unit]) -> None:
        self._javac, self.units = javac, units
        self.touched: set[str] = set()

    def add(self, step: Compilation) -> Unit:
        """Compile a new unit whole."""
        unit = Unit(step)
        in_roots = (path for root in step.roots for path in files.below(root) if unit.holds(path))
        unit.takes_all = all(path.endswith("-info.java") for path in set(in_roots).difference(step.sources))
        self._compile(unit, set(step.sources), is_whole=True)
        self.units.append(unit)
        return unit

    def update(self, changed: Collection[str]) -> None:
        """`changed` are the sources that are new, edited or gone."""
        # By unit, if any of it was compiled: the names that mean something else now.
        done: list[tuple[Unit, set[str]]] = []
        for unit in self.units:
            own = {path for path in changed if path in unit.sources or self._is_new_in(unit, path)}
            names = {name for other, found in done if unit.reads(other) for name in found}
            users = _naming(unit, names)
            dirty = own | users | (set(unit.errors) if own or names else set())
            is_whole = (
                any(unit.runs(other) for other, _ in done)
                or any(path.endswith("/module-info.java") for path in own)
                or bool(users and unit.generated)
            )
            if dirty or is_whole:
                done.append((unit, self._settle(unit, dirty, is_whole)))

    def _is_new_in(self, unit: Unit, path: str) -> bool:
        if (
            not unit.holds(path)
            or any(path in each.sources for each in self.units)
            or not os.path.exists(path)
        ):
            return False
        may_be_rewritten = unit.rewritten and not unit.step.is_test
        if not unit.takes_all or may_be_rewritten or path.endswith("/module-info.java"):
            raise NeedsBuild
        return True

    def _settle(self, unit: Unit, dirty: set[str], is_whole: bool) -> set[str]:
        """Compile until nothing more is affected. Returns the names that have changed."""
        all_names: set[str] = set()
        is_whole |= any(each.startswith("--patch-module") for each in unit.step.options)
        while dirty or is_whole:
            if is_whole:
                dirty |= unit.sources
            elif descriptors := {path for path in unit.sources if path.endswith("/module-info.java")}:
                # With it, javac checks the others against the module's requirements.
                dirty |= descriptors
            old = [path for source in dirty for path in unit.classes.get(source, ())]
            if not set(unit.rewritten).isdisjoint(old):
                raise NeedsBuild
            before = _apis(old)
            new = self._compile(unit, dirty, is_whole)
            names = self._changed_names(before, _apis(new))
            if names and unit.has_dependents:
                raise NeedsBuild
            all_names |= names
            if is_whole:
                break
            # A processor may gather from every source, so it must then see them all.
            is_whole = bool(names and unit.generated)
            dirty = _naming(unit, names) - dirty - unit.errors.keys()
        return all_names

    def _compile(self, unit: Unit, dirty: set[str], is_whole: bool) -> list[str]:
        """Returns the new class files. Tests that do not compile are left out, and the rest are tried again."""
        step = unit.step
        sources = {path for path in dirty.difference(unit.generated) if os.path.exists(path)}
        stale = [path for source in dirty for path in unit.classes.pop(source, ())]
        stale += unit.generated if is_whole else []
        unit.errors = {path: error for path, error in unit.errors.items() if path not in dirty}
        # A processor that sees only some sources would write a partial list of them.
        kept = (
            {}
            if is_whole
            else {path: files.read(path) for path in unit.generated if not path.endswith(".java")}
        )
        files.remove(stale)
        self.touched.update(stale)
        before = files.stamps(step.output, step.generated)
        classes: dict[str, list[str]] = {}
        written: set[str] = set()
        while sources:
            result = self._javac.compile(step, sources, finds_sources=is_whole and not step.is_test)
            now = files.stamps(step.output, step.generated)
            written = {path for path, stamp in now.items() if before.get(path) != stamp}
            self.touched |= written
            if not result.errors:
                classes = {source: [] for source in sources} | result.classes
                break
            first = next(iter(result.errors.values()))
            if not step.is_test:
                raise DoesNotCompile(first)
            bad = {path: error for path, error in result.errors.items() if path in sources}
            unit.errors |= bad or dict.fromkeys(sources, first)
            sources -= unit.errors.keys()
            files.remove(written - before.keys())
            written = set()
        for path, data in kept.items():
            files.write(path, data)
        new = [path for paths in classes.values() for path in paths]
        unit.classes |= classes
        unit.generated = sorted(written.difference(new).union(() if is_whole else unit.generated))
        return new

    def _changed_names(self, before: dict[str, Api], after: dict[str, Api]) -> set[str]:
        names: set[str] = set()
        whole: dict[str, Api] = {}
        for path in before.keys() | after.keys():
            members, is_changed = class_files.differences(before.get(path), after.get(path))
            names |= members
            if is_changed:
                api = after.get(path) or before[path]
                whole[api.name] = api
        return names | {each.simple_name for each in self._with_subclasses(whole)}

    def _with_subclasses(self, classes: dict[str, Api]) -> Iterator[Api]:
        paths = [path for unit in self.units for paths in unit.classes.values() for path in paths]
        contents = list(map(files.read, paths if classes else ()))
        seen = set(classes)
        while classes:
            yield from classes.values()
            named = re.compile(b"|".join(re.escape(name.encode()) for name in classes))
            users = (class_files.api_of(data) for data in contents if named.search(data))
            classes = {
                each.name: each
                for each in users
                if each.name not in seen and not seen.isdisjoint(each.parents)
            }
            seen.update(classes)


def _apis(paths: Iterable[str]) -> dict[str, Api]:
    contents = ((path, files.read(path)) for path in paths)
    return {path: class_files.api_of(data) for path, data in contents if data}


def _naming(unit: Unit, names: Collection[str]) -> set[str]:
    """The sources that have one of these words. Their classes show the types and methods that they use unnamed."""
    if not names:
        return set()
    either = b"|".join(re.escape(name.encode()) for name in names)
    word = re.compile(rb"(?:%s)(?!\w)" % either)

    def has_word(paths: Sequence[str]) -> bool:
        return any(word.search(files.read(path)) for path in paths)

    return {source for source, classes in unit.classes.items() if has_word([source, *classes])}
