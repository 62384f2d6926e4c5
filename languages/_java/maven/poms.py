"""Read a repository's poms as far as that needs no download: their modules, coordinates and Java versions."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from fixmine.languages._contract.ecosystem import Subject
from fixmine.languages._java.jdk import Levels, major_of
from fixmine.languages._tree_paths import above, joined

_NOT_OWN = re.compile(r"(^|/)(src/(test|it|main)|target)/")
_PROPERTY = re.compile(r"\$\{([^}]+)\}")


@lru_cache(maxsize=512)
def parsed(text: str) -> Element:
    """Without namespaces, and empty if it is malformed. The result is shared: never edit it."""
    # Maven knows the entities of HTML, which old poms have in people's names.
    plain = re.sub(r"&(?!(lt|gt|amp|quot|apos|#\w+);)\w+;", "?", text.lstrip("\ufeff \t\r\n"))
    try:
        root = ElementTree.fromstring(plain)
    except (ElementTree.ParseError, ValueError):
        return Element("project")
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


@dataclass(frozen=True, eq=False)
class Pom:
    subject: Subject
    path: str

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.path)

    @property
    def xml(self) -> Element:
        return parsed(self.subject.text(self.path))

    @property
    def name(self) -> str:
        """`group:artifact`"""
        return f"{self.text('groupId') or self.text('parent/groupId')}:{self.text('artifactId')}"

    @property
    def version(self) -> str:
        return self.text("version") or self.text("parent/version")

    def text(self, query: str) -> str:
        return next(iter(self.texts(query)), "")

    def texts(self, query: str) -> list[str]:
        """With the properties that it and its parents in the repository define."""
        found = [(each.text or "").strip() for each in self.xml.iterfind(query)]
        for _ in range(5):
            found = [
                _PROPERTY.sub(lambda name: self.value_of(name[1]) or name[0], each)[:500] for each in found
            ]
        return found

    def value_of(self, name: str) -> str:
        values = (
            each for pom in self.lineage() for each in pom.xml.iterfind("properties/*") if each.tag == name
        )
        return next(((each.text or "").strip() for each in values), "")

    def lineage(self) -> list["Pom"]:
        """It, and those of its ancestors that are in the repository."""
        found = [self]
        while (parent := found[-1].xml.find("parent")) is not None:
            pom = found[-1]._beside(parent.findtext("relativePath", "..").strip())
            if any(pom.path == each.path for each in found) or pom.xml.findtext(
                "artifactId"
            ) != parent.findtext("artifactId"):
                break
            found.append(pom)
        return found

    def with_modules(self) -> list["Pom"]:
        """It and all that it builds, in any profile."""
        found = {self.path: self}
        waiting = [self]
        while waiting:
            pom = waiting.pop()
            for query in ("modules/module", "profiles/profile/modules/module"):
                for module in map(pom._beside, pom.texts(query)):
                    if module.path not in found and module.path in self.subject.tree.entries:
                        found[module.path] = module
                        waiting.append(module)
        return list(found.values())

    def _beside(self, written: str) -> "Pom":
        path = joined(self.folder, written or ".")
        return Pom(self.subject, path if path.endswith(".xml") else joined(path, "pom.xml"))


def own_poms(subject: Subject) -> list[Pom]:
    """Without those of fixtures."""
    paths = (path for path in sorted(subject.tree.entries) if posixpath.basename(path) == "pom.xml")
    return [Pom(subject, path) for path in paths if not _NOT_OWN.search(path)]


def _around(subject: Subject, path: str) -> Iterator[Pom]:
    for folder in above(path):
        if (pom := joined(folder, "pom.xml")) in subject.tree.entries and not _NOT_OWN.search(pom):
            yield Pom(subject, pom)


def module_of(subject: Subject, path: str) -> Pom | None:
    return next(_around(subject, path), None)


def build_of(subject: Subject, path: str) -> Pom | None:
    """The topmost pom that builds the module which a file is in."""
    around = list(_around(subject, path))
    return next(
        (pom for pom in reversed(around) if any(e.path == around[0].path for e in pom.with_modules())), None
    )


def java_levels(build: Pom) -> Levels:
    """What the compiler's settings and the enforcer ask of the JDK. Profiles are passed over: most go by the JDK."""
    levels, ranges, has_release = [], [], False
    for pom in build.with_modules():
        for each in pom.lineage():
            for query in ("build/plugins", "build/pluginManagement/plugins"):
                compiler = f"{query}/plugin[artifactId='maven-compiler-plugin']//configuration"
                enforcer = f"{query}/plugin[artifactId='maven-enforcer-plugin']//requireJavaVersion/version"
                releases = [*each.texts(f"{compiler}/release"), *each.texts(f"{compiler}/testRelease")]
                has_release |= any(releases)
                levels += [
                    *releases,
                    *(text for name in ("source", "target") for text in each.texts(f"{compiler}/{name}")),
                ]
                ranges += each.texts(enforcer)
        names = ("release", "testRelease", "source", "target", "testSource")
        levels += map(pom.value_of, ("java.version", *(f"maven.compiler.{name}" for name in names)))
        has_release |= bool(pom.value_of("maven.compiler.release"))
        # Spring Boot's parent sets `java.version` itself.
        if (
            pom.text("parent/artifactId") == "spring-boot-starter-parent"
            and pom.text("parent/version")[:1] >= "3"
        ):
            levels.append("17")
    return Levels(tuple(filter(None, map(major_of, levels))), tuple(dict.fromkeys(ranges)), has_release)
