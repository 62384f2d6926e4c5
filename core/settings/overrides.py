"""The config keys that replace or extend a detected environment."""

import posixpath
import re
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from fixmine.settings.services import Services
from fixmine.settings.values import (
    Filled,
    IndexUrl,
    NodeVersion,
    OneOrMore,
    PipRequirement,
    PythonVersion,
    Section,
)

# Overrides are hashed into each task's recipe. Unless these are set they stay out of it, so that no task is remade.
_LATER_KEYS = ("package_manager", "setup", "leave_out", "indexes", "projects")


def _package_manager(text: str) -> str:
    """As `packageManager` in package.json spells it."""
    found = re.fullmatch(
        r"(npm|pnpm|yarn)(?:(?:@| +)v?((\d+)(?:\.\d+\.\d+(?:-[\w.]+)?)?)(?:\+\S+)?)?", text.strip().lower()
    )
    if not found:
        raise ValueError('write npm, pnpm or yarn with a release or a major version, such as "npm@11.19.1"')
    if found[1] == "npm" and found[3] and int(found[3]) < 7:
        raise ValueError("npm 7 is the oldest that is supported, and it reads older lock files")
    return f"{found[1]}@{found[2]}" if found[2] else found[1]


def _folder(text: str) -> str:
    path = posixpath.normpath(text.strip().replace("\\", "/"))
    if path.startswith("/") or ".." in path.split("/") or "\0" in path:
        raise ValueError('write a folder from the repository\'s root, such as "backend", or "." for the root')
    return "" if path == "." else path


class ProjectKeys(Section):
    """The keys that a repository and each of its projects can set."""

    python: PythonVersion | None = None
    extras: tuple[str, ...] | None = None
    groups: tuple[str, ...] | None = None
    requirements: tuple[str, ...] | None = None
    packages: tuple[PipRequirement, ...] = ()
    conda: tuple[str, ...] = ()
    variables: dict[Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], str] = Field(default={})
    test_args: tuple[str, ...] = ()
    node: NodeVersion | None = None
    package_manager: Annotated[str, AfterValidator(_package_manager)] | None = None
    install: Filled | None = None
    build: Filled | None = None
    test: Filled | None = None
    junit: Filled | None = None
    services: Services | None = None
    setup: Annotated[tuple[Filled, ...], OneOrMore] | None = None
    leave_out: tuple[Filled, ...] | None = None
    indexes: tuple[IndexUrl, ...] | None = None

    @model_serializer(mode="wrap")
    def _omit_unset_later_keys(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        dumped: dict[str, Any] = serialize(self)
        return {key: value for key, value in dumped.items() if value is not None or key not in _LATER_KEYS}

    def check_commands(self) -> None:
        if self.junit and not self.test:
            raise ValueError("`junit` needs `test`; add the command that writes that report")
        if self.install and not self.junit:
            raise ValueError(
                "`install` needs `junit`; add `test` and the path of the JUnit XML that it writes, or remove "
                "`install`: the dependencies of the languages that fixmine reads are installed without it"
            )


class Project(ProjectKeys):
    """The keys of one folder of a repository."""

    path: Annotated[str, AfterValidator(_folder)]


class Overrides(ProjectKeys):
    """A repository's keys that replace or extend the detected environment."""

    projects: tuple[Project, ...] | None = None

    @model_validator(mode="after")
    def _check_projects(self) -> Self:
        paths = [project.path for project in self.projects or ()]
        if twice := [path for path in paths if paths.count(path) > 1]:
            raise ValueError(
                f"two [[repository.project]] tables have the path {twice[0] or '.'!r}; join them"
            )
        self.check_commands()
        for path in paths:
            self.at(path).check_commands()
        return self

    def at(self, folder: str) -> "Overrides":
        """The keys of the project in this folder: those of the repository, and then of each table that holds it."""
        found = Overrides.model_construct(**{key: getattr(self, key) for key in ProjectKeys.model_fields})
        for project in sorted(self.projects or (), key=lambda each: len(each.path)):
            if f"{folder}/".startswith(f"{project.path}/") or project.path == folder:
                found = found.updated(
                    {key: getattr(project, key) for key in project.model_fields_set - {"path"}}
                )
        return found

    def updated(self, keys: dict[str, Any]) -> Self:
        """With these keys in place of its own. Variables are added to those that it has."""
        return self.model_copy(update=keys | {"variables": self.variables | keys.get("variables", {})})
