"""Compile our own Java programs, once for each JDK, and say where a runtime has them."""

import shutil
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from fixmine.cache import digest
from fixmine.environments._driver_files import driver_id
from fixmine.environments.folders import scratch
from fixmine.environments.installer import Access, Installer
from fixmine.environments.lock import Toolchain
from fixmine.environments.runtimes._base import DEPENDENCIES, DRIVER, TOOLS, Mount
from fixmine.languages._java import jdk
from fixmine.languages._java.inside.jvm import ARCHIVE
from fixmine.languages._java.inside.maven.artifacts import path_of
from fixmine.languages._java.inside.settings import Settings
from fixmine.languages._java.libraries import LIBRARIES, PLACES

INSIDE = Path(__file__).with_name("inside")
SOURCES = INSIDE / "java"
RUNNER, REPOSITORY = f"{DEPENDENCIES}/runner", f"{DEPENDENCIES}/repository"

# Each jar, and the folders of `SOURCES` that it is made of.
_JARS = {
    "compiler.jar": ("base", "compiler"),
    "runner.jar": ("base", "runner"),
    "tracer/tracer.jar": ("base", "tracer"),
}
_OUT = "/opt/fixmine/out"


def command(module: str, settings: Settings) -> tuple[str, ...]:
    """Starts a module of `inside`."""
    return (f"{TOOLS}/bin/python", "-ESB", "-Xutf8", f"{DRIVER}/start.py", module, settings.to_json())


def key_for(name: str, toolchain: Toolchain, *tools: str) -> str:
    """Of a folder that is compiled from `SOURCES`, against the JDK and these `tools`."""
    return digest(
        name, [each for each in toolchain if each.name in ("openjdk", *tools)], driver_id(SOURCES), LIBRARIES
    )


def runner(
    toolchain: Toolchain, installer: Installer, fetch: Callable[[Mapping[str, str], Path], None]
) -> Mount:
    """`fetch` puts artifacts with these hashes into a folder, in a Maven repository's layout."""

    def make(folder: Path) -> None:
        with scratch() as libraries, scratch() as classes:
            fetch(LIBRARIES, libraries)
            class_path = [f"{REPOSITORY}/{path_of(name)}" for name in LIBRARIES]
            class_path.append(f"{jdk.home(toolchain)}/lib/tools.jar")
            parts = sorted({part for each in _JARS.values() for part in each} | {"planted"})
            compile_sources(parts, class_path, classes, toolchain, installer, Mount(libraries, REPOSITORY))
            (folder / "tracer").mkdir()
            for name in LIBRARIES:
                if place := PLACES.get(name.split(":")[1]):
                    shutil.copyfile(libraries / path_of(name), folder / place)
            for name, own in (_JARS | {"planted.jar": ("planted",)}).items():
                _pack(folder / name, classes, own)
            if jdk.major_in(toolchain) >= 11:
                _archive(classes, folder, toolchain, installer)

    return Mount(installer.installed(key_for("java runner", toolchain), make), RUNNER)


def compile_sources(
    parts: Sequence[str],
    class_path: Sequence[str],
    into: Path,
    toolchain: Toolchain,
    installer: Installer,
    *mounts: Mount,
) -> None:
    """`parts` are folders of `SOURCES`. The JDK's classes that javac loads are listed in `loaded`."""
    sources = [
        f"{DRIVER}/{path.relative_to(INSIDE)}"
        for part in parts
        for path in sorted((SOURCES / part).glob("*.java"))
    ]
    argv = [f"{jdk.home(toolchain)}/bin/javac", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"]
    argv += [f"-J-XX:DumpLoadedClassList={_OUT}/loaded", "-nowarn", "-encoding", "UTF-8", "-g"]
    # Newer JDKs join strings in a way that is slow the first time.
    argv += ["-XDstringConcat=inline", "-proc:none", "-cp", ":".join(class_path), "-d", _OUT, *sources]
    access = Access(mounts=(Mount(INSIDE, DRIVER), Mount(into, _OUT, "write"), *mounts))
    installer.run("compile the test runner", argv, toolchain, access)


def _pack(jar: Path, classes: Path, parts: Sequence[str]) -> None:
    names = {path.stem for part in parts for path in (SOURCES / part).glob("*.java")}
    with zipfile.ZipFile(jar, "w") as archive:
        archive.writestr("META-INF/MANIFEST.MF", "Manifest-Version: 1.0\nPremain-Class: fixmine.Tracing\n")
        for path in sorted(classes.rglob("*.class")):
            if path.stem.partition("$")[0] in names:
                archive.writestr(path.relative_to(classes).as_posix(), path.read_bytes())


def _archive(classes: Path, folder: Path, toolchain: Toolchain, installer: Installer) -> None:
    """With the JDK's own classes alone, it suits any class path. A JVM that cannot use it does without."""
    home = jdk.home(toolchain)
    script = (
        f'grep -hv "^#" "$1/lib/classlist" {_OUT}/loaded | sed "s/ id: .*//" > /tmp/classes; shift; exec "$@"'
    )
    argv = ["sh", "-c", script, "sh", home, f"{home}/bin/java", "-Xshare:dump", "-XX:+UseG1GC", "-Xmx512m"]
    argv += ["-XX:SharedClassListFile=/tmp/classes", f"-XX:SharedArchiveFile={RUNNER}/{ARCHIVE}"]
    access = Access(mounts=(Mount(classes, _OUT), Mount(folder, RUNNER, "write")))
    installer.run("archive the JDK's classes", argv, toolchain, access)
