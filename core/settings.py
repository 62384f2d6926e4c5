"""Everything that `fixmine.toml` can say, with its defaults."""

import re
from datetime import date, datetime
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit
from zoneinfo import available_timezones

from packaging.requirements import InvalidRequirement, Requirement
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from fixmine.dates import parse_moment
from fixmine.redact import without_credentials

# A test service's password, on loopback, guards nothing.
_REMOTE_LOGIN = re.compile(r"(?i)https?://[^/\s@]+@(?!(localhost|127\.0\.0\.1|\[::1\])(?![\w.-]))")


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _start(value: object) -> datetime:
    return parse_moment(value if isinstance(value, date) else str(value))


def _end(value: object) -> datetime:
    return parse_moment(value if isinstance(value, date) else str(value), end_of_day=True)


def _python(value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"3\.\d+(\.\d+)?", value.strip()):
        raise ValueError('write a version in quotes, such as "3.10"')
    return value.strip()


def _node(value: object) -> str:
    if not re.fullmatch(r"\d+(\.\d+){0,2}", version := str(value).strip().lower().removeprefix("v")):
        raise ValueError('write a version, such as "22"')
    return version


def _requirement(text: str) -> str:
    try:
        Requirement(text)
    except InvalidRequirement:
        raise ValueError('write a requirement as pip takes it, such as "pytest-mock<4"') from None
    if without_credentials(text) != text:
        raise ValueError("the URL holds a credential; put it in ~/.netrc")
    return text


def _filled(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("it is blank or holds a NUL character; fill it in, or remove the key")
    if _REMOTE_LOGIN.search(text):
        raise ValueError("it holds a credential, and would be published in the lock; put that in ~/.netrc")
    return text


def _cron(text: str) -> str:
    text = " ".join(text.lower().split())
    if not re.fullmatch(r"@(hourly|daily|weekly|monthly)|([\w*/,#-]+ ){4}[\w*/,#-]+", text):
        raise ValueError('write five cron fields, such as "0 3 * * 1" for Mondays at 03:00')
    return text


def _timezone(text: str) -> str:
    known = {name.lower(): name for name in (*available_timezones(), "UTC")}
    if text.strip().lower() not in known:
        raise ValueError('write an IANA time zone, such as "Europe/Berlin"')
    return known[text.strip().lower()]


def _number(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("write a number")
    return value


Start = Annotated[datetime, BeforeValidator(_start)]
End = Annotated[datetime, BeforeValidator(_end)]
Filled = Annotated[str, AfterValidator(_filled)]
Count = Annotated[int, Field(gt=0), BeforeValidator(_number)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_number)]
GateMode = Annotated[Literal["reject", "flag", "off"], BeforeValidator(_lower)]


class Section(BaseModel):
    """A table of the config file."""

    model_config = ConfigDict(frozen=True, extra="forbid", validate_by_name=True)


class Service(Section):
    """Something that the tests need running, such as a database."""

    start: Filled
    ready: Filled | None = None


class Overrides(Section):
    """What a repository says in place of, or on top of, the detected environment."""

    python: Annotated[str, BeforeValidator(_python)] | None = None
    extras: tuple[str, ...] | None = None
    groups: tuple[str, ...] | None = None
    requirements: tuple[str, ...] | None = None
    packages: tuple[Annotated[str, AfterValidator(_requirement)], ...] = ()
    conda: tuple[str, ...] = ()
    variables: dict[Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], str] = {}
    test_args: tuple[str, ...] = ()
    node: Annotated[str, BeforeValidator(_node)] | None = None
    install: Filled | None = None
    build: Filled | None = None
    test: Filled | None = None
    junit: Filled | None = None
    services: tuple[Service, ...] = ()

    @model_validator(mode="after")
    def _commands_fit(self) -> Self:
        if self.junit and not self.test:
            raise ValueError("`junit` needs `test`; add the command that writes that report")
        if self.install and not self.junit:
            raise ValueError(
                "`install` needs `junit`; add `test` and the path of the JUnit XML that it writes, or remove "
                "`install`: Python and Node dependencies are installed without it"
            )
        return self


class Repository(Overrides):
    """One repository to mine."""

    url: str = Field(min_length=1)
    name: str = ""
    branch: str | None = None
    checks: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _named(cls, values: object) -> object:
        if isinstance(values, dict) and not values.get("name") and isinstance(values.get("url"), str):
            return {**values, "name": default_name(values["url"])}
        return values

    @model_validator(mode="after")
    def _has_slug(self) -> Self:
        if not slug(self.name):
            raise ValueError("give it a `name` with a letter or a digit in it")
        return self

    @property
    def overrides(self) -> Overrides:
        """The keys that shape the environment."""
        return Overrides(**{key: getattr(self, key) for key in Overrides.model_fields})


class Limits(Section):
    """The bounds on one run of the tests. They are part of a task."""

    memory_mb: Count = 4096
    seconds: Count = 600
    cpus: Count = 1
    processes: Count = 512
    output_mb: Count = 64


class Mining(Section):
    """Which changes are looked at, and which are too large to be a task."""

    since: Start | None = None
    until: End | None = None
    long_lived_branches: tuple[str, ...] = (
        "main",
        "master",
        "trunk",
        "stable",
        "develop",
        "release*",
        "[0-9]*.x",
    )
    bots: tuple[str, ...] = ("*[[]bot]*", "dependabot*", "renovate*", "pre-commit-ci*", "github-actions*")
    max_files: Count = 50
    max_lines: Count = 2000
    max_patch_mb: Count = 5
    max_snapshot_mb: Count = 500


class Validation(Section):
    """How much running it takes to trust a test."""

    repeats: Count = 3
    suspect_repeats: Count = 10
    suite_seconds: Count = 60


class Gates(Section):
    """What happens to a task that fails each check of its quality."""

    weak_grader: GateMode = Field(default="reject", alias="weak-grader")
    over_strict: GateMode = Field(default="reject", alias="over-strict")
    underspecified: GateMode = "reject"
    leak: GateMode = "reject"
    secret: GateMode = "reject"


class Strength(Section):
    """How a task's tests are measured, and the least that `weak-grader` lets through."""

    min_coverage: Share = 0.5
    min_rejected: Share = 0.5
    wrong_patches: Count = 10
    seed: Annotated[int, BeforeValidator(_number)] = 0


class Secrets(Section):
    """What looks like a secret and is none."""

    allow: tuple[str, ...] = ()


class Docker(Section):
    """The Docker runtime, and task images."""

    base_image: Annotated[str, AfterValidator(str.strip)] = "debian:bookworm-slim"
    registry: Annotated[str, AfterValidator(str.strip)] | None = None


class Split(Section):
    """How tasks are divided between working and holdout."""

    holdout: Share = 0.3
    by: Annotated[Literal["task", "time", "repository"], BeforeValidator(_lower)] = "task"
    seed: Annotated[int, BeforeValidator(_number)] = 0
    cutoff: Start | None = None


class Corpus(Section):
    """How long a task stays."""

    max_age_days: Count | None = None
    drop_repositories: tuple[str, ...] = ()


class Schedule(Section):
    """When a deployment refreshes the corpus, and when it warns."""

    cron: Annotated[str, AfterValidator(_cron)] | None = None
    timezone: Annotated[str, AfterValidator(_timezone)] = "UTC"
    watch_minutes: Annotated[float, Field(gt=0), BeforeValidator(_number)] | None = None
    retries: Annotated[int, Field(ge=0), BeforeValidator(_number)] = 2
    batch_size: Count = 4
    stale_days: Count = 30
    yield_drop: Share = 0.5


class Settings(Section):
    """The whole config file."""

    store: str = "corpus-store"
    cache: str | None = None
    review: str = "fixmine-review.toml"
    repositories: tuple[Repository, ...] = Field(default=(), alias="repository")
    mining: Mining = Mining()
    limits: Limits = Limits()
    validation: Validation = Validation()
    gates: Gates = Gates()
    strength: Strength = Strength()
    secrets: Secrets = Secrets()
    docker: Docker = Docker()
    split: Split = Split()
    corpus: Corpus = Corpus()
    schedule: Schedule = Schedule()

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        seen: dict[str, Repository] = {}
        for repository in self.repositories:
            first = seen.setdefault(slug(repository.name), repository)
            if first is not repository:
                both = without_credentials(f"{first.url} and {repository.url}")
                raise ValueError(f"{both} are both called {first.name!r}; give one of them another `name`")
        return self


def is_remote(url: str) -> bool:
    """Whether git reads this as a URL (`https://...`, `git@host:path`), not as a path."""
    return bool(re.match(r"[A-Za-z][A-Za-z0-9+.-]*://|[^/\s]+:", url))


def default_name(url: str) -> str:
    """`owner/name` for a repository on a server, and the folder's name for a local one."""
    hosted = is_remote(url) and not url.startswith("file:")
    path = urlsplit(url).path if "://" in url else url.partition(":")[2] if hosted else url
    parts = [part for part in path.rstrip("/").removesuffix(".git").split("/") if part]
    return "/".join(parts[-2 if hosted else -1 :])


def slug(name: str) -> str:
    """A repository's name as it stands in an `instance_id`: `Acme/Web App` gives `acme__web-app`."""
    return re.sub(r"[^a-z0-9_.]+", "-", name.lower().replace("/", "__")).strip("-_.")
