"""Turn the servers that a repository's GitHub workflows start into services for its tests."""

import re
import shlex
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import yaml

from fixmine.environments.lock import Service
from fixmine.languages._contract.ecosystem import Subject
from fixmine.languages._documents import strings, table

_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_PLAIN = re.compile(r"[\w.:/@?=&+-]{1,200}")
_SECRET = re.compile(r"PASS|PWD|SECRET|TOKEN")
_OTHER_DATABASE = re.compile(r"(?i)(django\.db\.backends\.)?(mysql|mariadb|mssql|oracle|mongodb)\b")


@dataclass(frozen=True)
class Wanted:
    """Packages from conda-forge, the services to start from them, and how the tests find those."""

    conda: tuple[str, ...] = ()
    services: tuple[Service, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Server:
    image: str
    conda: str
    port: str
    # Only tests that have one of these packages can talk to it.
    clients: str
    variables: str
    service: Callable[[str, Mapping[str, str]], Service]
    # The placeholder for a password. A Redis that has none refuses a client that sends one.
    password: str = ""


def _postgres(port: str, settings: Mapping[str, str]) -> Service:
    user = settings.get("POSTGRES_USER", "postgres")
    steps = [f'initdb --no-sync -A trust -E UTF8 -U {shlex.quote(user)} "$SERVICE_DIR"']
    if (database := settings.get("POSTGRES_DB", user)) != "postgres":
        create = shlex.quote(f'CREATE DATABASE "{database}"')
        steps.append(f'echo {create} | postgres --single -F -D "$SERVICE_DIR" postgres')
    steps.append(f'postgres -F -D "$SERVICE_DIR" -k /tmp -p {port}')
    return Service(" && ".join(steps), f"pg_isready -h 127.0.0.1 -p {port}")


def _redis(port: str, settings: Mapping[str, str]) -> Service:
    return Service(f'redis-server --port {port} --dir "$SERVICE_DIR" --save ""')


_SERVERS = (
    _Server(
        "postgres",
        "postgresql",
        "5432",
        r"psycopg.*|asyncpg|pg8000",
        r"(TEST_)?(POSTGRES(QL)?_|PG|DB_|DATABASE_)\w+",
        _postgres,
        "unused",
    ),
    _Server("redis", "redis-server", "6379", r"(aio|django-)?redis", r"(TEST_)?REDIS_\w+", _redis),
)


def wanted(subject: Subject, packages: Collection[str]) -> Wanted:
    """The first server of each kind that a job starts, if one of these packages is its client."""
    found = Wanted()
    for server in _SERVERS:
        if not any(re.fullmatch(server.clients, name) for name in packages):
            continue
        for host, container, told in _containers(subject):
            # Only strings: YAML's aliases can make anything deeper too large to write out.
            image = " ".join(strings(container.get("image")))
            if image.partition(":")[0].rpartition("/")[2] != server.image:
                continue
            published = " ".join(strings(container.get("ports")))
            ports = re.findall(rf"\b(\d{{4,5}}):{server.port}\b", published)
            service = server.service([*ports, server.port][0], told | _literals(container))
            own = {
                k: _local(k, v, host, server.password)
                for k, v in told.items()
                if re.fullmatch(server.variables, k)
            }
            found = Wanted((*found.conda, server.conda), (*found.services, service), found.variables | own)
            break
    return found


def _containers(subject: Subject) -> Iterator[tuple[str, dict[str, Any], dict[str, str]]]:
    """Each service's host name and settings, with the variables that its job's steps get."""
    for path in sorted(filter(_WORKFLOW.fullmatch, subject.tree.entries)):
        text = subject.text(path)
        try:
            workflow = table(yaml.load(text, yaml.BaseLoader) if "services:" in text else {})
        except (yaml.YAMLError, RecursionError):
            continue
        for job in map(table, table(workflow.get("jobs")).values()):
            steps = job["steps"] if isinstance(job.get("steps"), list) else []
            # A job may run its tests once for each database, and we start only some kinds.
            parts = [_literals(workflow), _literals(job), *filter(_is_for_ours, map(_literals, steps))]
            told = {name: value for part in parts for name, value in part.items()}
            for host, container in table(job.get("services")).items():
                yield host, table(container), told


def _literals(part: object) -> dict[str, str]:
    """Its variables, except those that are GitHub expressions."""
    given = table(table(part).get("env"))
    return {
        name: value for name, value in given.items() if isinstance(value, str) and _PLAIN.fullmatch(value)
    }


def _is_for_ours(variables: Mapping[str, str]) -> bool:
    return not any(map(_OTHER_DATABASE.match, variables.values()))


def _local(name: str, value: str, host: str, password: str) -> str:
    """Our servers are on loopback and trust everyone, so no password has to go into a lock."""
    if _SECRET.search(name):
        return password
    if "HOST" in name and value == host:
        return "localhost"
    value = re.sub(r"(://[^:/@]*):[^/]*@", rf"\1:{password}@", value)
    value = re.sub(r"([?&]password=)[^&]*", rf"\1{password}", value)
    return re.sub(rf"(://(?:[^/]*@)?){re.escape(host)}(?=[:/]|$)", r"\1localhost", value)
