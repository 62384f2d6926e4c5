"""What can be told from a Gradle build's files without running them."""

import re

from fixmine.errors import Dropped
from fixmine.languages._contract.ecosystem import Subject
from fixmine.languages._java import jdk
from fixmine.languages._java.inside.gradle.record import BUILD_FILES
from fixmine.languages._tree_paths import above, joined

# The series on conda-forge that our init script suits, each with the oldest and newest JDK that runs it.
_SERIES = {
    (6, 8): (8, 15),
    (7, 4): (8, 17),
    (8, 9): (8, 22),
    (8, 10): (8, 22),
    (8, 11): (8, 22),
    (9, 0): (17, 24),
    (9, 2): (17, 24),
    (9, 3): (17, 25),
}
_WITHOUT_WRAPPER = (8, 11)
_LEVEL = re.compile(
    r"""(?:(?:source|target)Compatibility|\brelease)(?:\s*=\s*|\.set\(|[ (])"""
    r"""(?:JavaVersion\.(?:VERSION_|toVersion\())?["']?(?:1[._])?(\d{1,2})(?![\d.])"""
    r"""|(?:JavaLanguageVersion\.of|jvmToolchain)\(\s*["']?(\d+)"""
)


def build_of(subject: Subject, path: str) -> str | None:
    """The nearest folder with a settings script, or else with a build script."""
    for stem in ("settings.gradle", "build.gradle"):
        for folder in above(path):
            if any(joined(folder, name) in subject.tree.entries for name in (stem, f"{stem}.kts")):
                return folder
    return None


def build_files(subject: Subject) -> dict[str, str]:
    """An included build or an applied script can be anywhere in the repository."""
    return {path: subject.text(path) for path in subject.tree.entries if BUILD_FILES.fullmatch(path)}


def wrapper_version(subject: Subject, folder: str) -> tuple[int, int] | None:
    text = subject.text(joined(folder, "gradle/wrapper/gradle-wrapper.properties"))
    found = re.search(r"(?m)^distributionUrl\s*=.*gradle-(\d+)\.(\d+)", text)
    return (int(found[1]), int(found[2])) if found else None


def java_levels(subject: Subject, folder: str) -> jdk.Levels:
    """The JDK must also run the Gradle that is nearest to the wrapper's."""
    own = (text for path, text in build_files(subject).items() if folder in above(path))
    code = re.sub(r"(?m)^\s*//.*", "", "\n".join(own))
    levels = {int(level or toolchain) for level, toolchain in _LEVEL.findall(code)}
    oldest, newest = _SERIES[_nearest(wrapper_version(subject, folder), list(_SERIES))]
    return jdk.Levels(tuple(sorted(each for each in levels if each >= 5)), (f"[{oldest},{newest}]",))


def gradle_spec(subject: Subject, folder: str, java: int) -> list[str]:
    """For conda-forge. Nothing, if the config names a version."""
    if any(re.match(r"gradle\b", each) for each in subject.overrides.conda):
        return []
    if not (able := [series for series, (oldest, newest) in _SERIES.items() if oldest <= java <= newest]):
        raise Dropped("environment", f"no known Gradle runs on Java {java}; name one in `conda`")
    major, minor = _nearest(wrapper_version(subject, folder), able)
    return [f"gradle {major}.{minor}.*"]


def _nearest(wanted: tuple[int, int] | None, series: list[tuple[int, int]]) -> tuple[int, int]:
    """Within a major version, a later one has all that the build may use."""
    major, minor = wanted or _WITHOUT_WRAPPER

    def distance(each: tuple[int, int]) -> tuple[int, bool, int]:
        is_older = each < (major, minor)
        return abs(each[0] - major), is_older, -each[1] if is_older else each[1]

    return min(series, key=distance)
