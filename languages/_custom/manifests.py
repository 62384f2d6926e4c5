"""The files in which package managers list dependencies."""

import fnmatch
import re

from fixmine.languages._contract.ecosystem import anywhere
from fixmine.snapshots import Tree

_NAMES = (
    *("go.mod", "go.sum", "go.work", "go.work.sum"),
    *("Cargo.toml", "Cargo.lock", "rust-toolchain", "rust-toolchain.toml", ".cargo/config.toml"),
    *("pom.xml", ".mvn/*", "*.gradle", "*.gradle.kts", "gradle.properties", "*.lockfile"),
    *("gradle/*.toml", "gradle/wrapper/*", "*.sbt", "project/build.properties", "deps.edn", "project.clj"),
    *("Gemfile", "Gemfile.lock", "*.gemspec", "composer.json", "composer.lock", "cpanfile", "*.rockspec"),
    *("*.csproj", "*.fsproj", "*.sln", "Directory.*.props", "packages.lock.json", "global.json"),
    *("mix.exs", "mix.lock", "rebar.config", "rebar.lock", "pubspec.yaml", "pubspec.lock"),
    *("Package.swift", "Package.resolved", "*.cabal", "cabal.project", "cabal.project.freeze", "stack.yaml"),
    *("Project.toml", "Manifest.toml", "DESCRIPTION", "renv.lock", "build.zig.zon"),
    *("conanfile.txt", "conan.lock", "vcpkg.json"),
    *("package.json", "package-lock.json", "yarn.lock", "pnpm-lock.yaml", "pnpm-workspace.yaml"),
    *("deno.json", "deno.lock", "bun.lock", "pyproject.toml", "requirements*.txt", "uv.lock", "poetry.lock"),
)
GLOBS = anywhere(_NAMES)

_MANIFEST = re.compile("|".join(map(fnmatch.translate, GLOBS)))
_NOT_OURS = re.compile(r"(^|/)(testdata|_*fixtures_*|src/test|node_modules|vendor)/")


def manifests(tree: Tree) -> list[str]:
    """The project's own manifests, without those of fixtures or vendored code."""
    return sorted(
        path
        for path, entry in tree.entries.items()
        if entry.kind in ("file", "executable") and _MANIFEST.match(path) and not _NOT_OURS.search(path)
    )
