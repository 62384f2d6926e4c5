"""Gather what all of a repository's files say about one project."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from fixmine.languages._contract.declared import Declared, Server, ServerKind
from fixmine.languages._contract.ecosystem import Subject
from fixmine.languages._declared import (
    circleci,
    compose,
    conventions,
    devcontainers,
    dockerfiles,
    env_files,
    github,
    gitlab,
    project,
    steps,
    travis,
)
from fixmine.languages._declared.commands import Command
from fixmine.languages._declared.credentials import is_secret, publishable
from fixmine.languages._declared.files import Files
from fixmine.languages._declared.jobs import Job, Shell
from fixmine.languages._declared.runs import Run, ranked
from fixmine.languages._declared.servers import (
    database_kind,
    from_variables,
    is_on_sqlite,
    kind_of,
    merged,
    on_loopback,
)
from fixmine.languages._declared.variables import is_own
from fixmine.languages._projects.inside.scopes import is_within
from fixmine.languages._system_libraries import on_conda_forge
from fixmine.settings.services import Database

_CI = (github, gitlab, circleci, travis)
_IMAGES = (dockerfiles, devcontainers)


def declared(subject: Subject, folder: str, language: str) -> Declared:
    """`folder` is the project's, and `language` is the name of its ecosystem. Nothing is fetched or run."""
    files, listed = Files(subject, folder), subject.overrides.services
    if listed is None:
        return declared_for(files, language, project.clients(files, language))
    # The tests must not be sent to a server that the config leaves out.
    return declared_for(files, language, {each.kind for each in listed if isinstance(each, Database)})


def commands_that_test(subject: Subject, folder: str, language: str) -> list[Command]:
    """The commands with which CI, and then the project's own scripts, run its tests. The usual one is first."""
    files = Files(subject, folder)
    clients = project.clients(files, language)
    in_ci = ranked((variants for source in _CI for variants in source.jobs(files)), language, clients)
    scripts = ([job] for job in (conventions.own_test_script(files), *conventions.test_scripts(files)))
    return [run.test for run in (*in_ci, *ranked(scripts, language, clients)) if run.test]


def declared_for(files: Files, language: str, clients: Collection[ServerKind]) -> Declared:
    """`clients` are the kinds of server that the tests can talk to."""
    in_ci = ranked((variants for source in _CI for variants in source.jobs(files)), language, clients)
    usual = next(iter(in_ci or ranked([[conventions.own_test_script(files)]], language, clients)), Run())
    runs = [usual, *in_ci[1:], *ranked(([job] for job in conventions.test_scripts(files)), language, clients)]
    containers = compose.known_containers(files)
    own = [each for each in containers if each.folder is not None and is_within(files.folder, each.folder)]
    images = [source.job(files, path) for source in _IMAGES for path in source.paths(files)]
    for_tests, samples = env_files.for_tests(files), env_files.samples(files)

    started = [server for run in runs for server in run.started]
    started += [each.server for each in containers if each.server] + [
        s for job in images for s in job.servers
    ]
    known = sorted([*started, *map(Server, sorted(clients))], key=lambda each: each.kind not in clients)
    tested_on = _servers_in(for_tests.items(), known)
    # A program reads these files itself, so their addresses count wherever its tests run.
    read = [*tested_on, *env_files.real_servers(files, known)]
    sampled = _servers_in([*samples.items(), *((each.source, each.variables) for each in own)], known)
    others = merged([*usual.wanted, *read, *started, *sampled, *(s for run in runs for s in run.wanted)])
    # With no CI to copy, a server that `.env.test` names is the best word on what the tests need.
    implied = [] if in_ci else [each for each in others if each.kind in {s.kind for s in tested_on}]
    servers = _usual_servers(replace(usual, started=[*usual.started, *implied]), clients, read)
    versions = {each.kind: each.version for each in others}
    servers = [replace(each, version=each.version or versions[each.kind]) for each in servers]

    variables = _publishable(_usual_variables(files, usual, servers, samples.values()), servers)
    sources = (
        usual.variables,
        *for_tests.values(),
        *samples.values(),
        *(run.variables for run in runs[1:]),
        *(each.variables for each in own),
        *(job.exported for job in images),
    )
    examples = _examples(sources, others)

    given = steps.needed(files, language, usual.before, usual.variables, bool(servers))
    scripts = (*conventions.step_scripts(files), *(_started(files, each) for each in own), *images)
    commands = [command for run in runs for command in run.before]
    commands += [command for job in (*scripts, *conventions.frameworks(files)) for command in job.commands]
    packages = (package for command in commands for package in command.system_packages)
    return Declared(
        variables=variables,
        examples={name: value for name, value in examples.items() if name not in variables},
        servers=tuple(servers),
        other_servers=tuple(each for each in others if each.kind not in {s.kind for s in servers}),
        steps=given,
        other_steps=steps.possible(files, language, commands, given),
        libraries=tuple(dict.fromkeys(name for package in packages for name in on_conda_forge(package))),
    )


def _started(files: Files, container: compose.Container) -> Job:
    job = Job(files, container.source)
    job.run_in(container, container.command, Shell(container.source), {})
    return job


def _servers_in(sources: Iterable[tuple[str, Mapping[str, str]]], known: Sequence[Server]) -> list[Server]:
    return [server for path, variables in sources for server in from_variables(variables, path, known)]


def _usual_servers(run: Run, clients: Collection[ServerKind], read: Sequence[Server]) -> list[Server]:
    """Those that the job starts and the project has a client for. Of SQL servers, only one that the tests use."""
    kinds = {server.kind for server in run.started if server.kind in clients}
    sql = {server.kind for server in run.wanted} & {"postgres", "mysql"}
    if sql or is_on_sqlite(run.variables):
        kinds -= {"postgres", "mysql"} - sql
    # The user that the tests log in as counts for more than the one that the server starts with.
    users = {server.kind: server.user for server in run.wanted}
    return [
        replace(server, user=users.get(server.kind) or server.user)
        for server in merged([*run.started, *run.wanted, *read])
        if server.kind in kinds
    ]


def _usual_variables(
    files: Files, run: Run, servers: Sequence[Server], samples: Iterable[Mapping[str, str]]
) -> dict[str, str]:
    """All of a job that has servers. Otherwise, those that the project is seen to read."""
    general = database_kind(run.variables, run.started)
    absent = {server.kind for server in run.started} - {server.kind for server in servers}
    found = {k: v for k, v in run.variables.items() if is_own(k, v) and kind_of(k, v, general) not in absent}
    if servers or not found:
        return found
    read = project.settings_words(files).union(*samples, ["DJANGO_SETTINGS_MODULE"]) - {"NODE_ENV"}
    return {name: value for name, value in found.items() if name in read}


def _examples(sources: Iterable[Mapping[str, str]], servers: Sequence[Server]) -> dict[str, str]:
    """Each variable's first value that is not empty. A secret that is left empty is for the user to fill in."""
    found: dict[str, str] = {}
    for source in sources:
        found |= {name: value for name, value in _publishable(source, servers).items() if not found.get(name)}
    return {name: value for name, value in found.items() if value or not is_secret(name)}


def _publishable(variables: Mapping[str, str], servers: Sequence[Server]) -> dict[str, str]:
    values = ((name, publishable(name, value)) for name, value in variables.items() if is_own(name, value))
    return {name: on_loopback(name, value, servers) for name, value in values if value is not None}
