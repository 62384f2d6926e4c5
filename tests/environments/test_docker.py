"""What is particular to the Docker runtime. The contract that it shares is in test_runtimes.py."""

import io
import os
import signal
import subprocess
import sys
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from demo.history import generate
from fixmine import settings
from fixmine.cache import Cache
from fixmine.environments.runtimes import RUNTIMES, open_runtime
from fixmine.environments.runtimes._base import Command, Mount
from fixmine.environments.runtimes.docker import archives, ssh
from fixmine.errors import FixmineError
from fixmine.grading._grader import Grader
from fixmine.mining._git.mirror import Mirror
from fixmine.mining.candidates import mine
from fixmine.records import Window
from support.single_fix import published, run_stages

slow = pytest.mark.slow
# A shell starts a background job with Ctrl-C ignored, and children inherit that.
SLEEPER = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
from fixmine.cache import Cache
from fixmine.environments.runtimes import open_runtime
from fixmine.environments.runtimes._base import Command
open_runtime("docker", Cache()).run(Command(("sleep", "600")))
"""


def containers_of(engine, pid, **options):
    return engine.containers(filters={"name": f"^fixmine-.*-{pid}-"}, **options)


def started(engine, pid):
    deadline = time.monotonic() + 120
    while not (found := containers_of(engine, pid)):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return engine.inspect_container(found[0]["Id"])


@pytest.fixture(scope="module")
def docker(engine, module_home):
    return open_runtime("docker", Cache())


@slow
def test_auto_prefers_an_engine_that_answers(docker, engine):
    runtime = open_runtime("auto", Cache())
    assert runtime.name == "docker"
    assert runtime.enforced["base_image"] == engine.inspect_image(settings.Docker().base_image)["Id"]


@slow
def test_without_an_engine_auto_is_the_sandbox_and_docker_says_why(warm_home, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/socket")
    assert open_runtime("auto", Cache()).name == "sandbox"
    with pytest.raises(FixmineError, match=r"no Docker engine answers \(No such file.*DOCKER_HOST"):
        open_runtime("docker", Cache())


@slow
def test_a_base_image_that_cannot_be_had_names_the_setting(engine):
    with pytest.raises(FixmineError, match=r"cannot get the base image Not A Name.*`base_image`"):
        open_runtime("docker", Cache(), settings.Docker(base_image="Not A Name"))


@slow
def test_a_container_has_limits_and_shows_no_variable(docker, engine):
    command = Command(("sleep", "600"), variables={"TOKEN": "hunter2"}, cpus=1, memory_mb=256, processes=10)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(docker.run, command)
        seen = started(engine, os.getpid())
        with docker.interrupted():
            assert isinstance(running.exception(timeout=60), KeyboardInterrupt)
    host = seen["HostConfig"]
    assert (host["NetworkMode"], host["Memory"] >> 20, host["PidsLimit"]) == ("none", 768, 160)
    assert (host["Privileged"], host["CapAdd"], host["Binds"]) == (False, None, None)
    assert host["CpusetCpus"].isdigit()
    assert "hunter2" not in str(seen)
    assert not containers_of(engine, os.getpid(), all=True)


@slow
def test_the_kernel_stops_a_program_that_fills_memory(docker):
    assert docker.run(Command(("tail", "/dev/zero"), memory_mb=16)).status == 128 + signal.SIGKILL


@slow
def test_a_large_folder_is_shared_and_not_copied(docker, tmp_path):
    (wheels := tmp_path / "wheels").mkdir()
    (wheels / "file").touch()
    command = Command(("sh", "-c", "stat -c %i /w/file; touch /w/new"), (Mount(wheels, "/w", large=True),))
    finished = docker.run(command)
    assert int(finished.stdout) == (wheels / "file").stat().st_ino
    assert "Read-only" in finished.stderr


@slow
def test_a_failure_of_ours_leaves_no_container(docker, engine, tmp_path):
    finished = docker.run(Command(("true",), (Mount(tmp_path / "absent", "/data"),)))
    assert (finished.status, finished.stderr[:7]) == (125, "docker:")
    assert not containers_of(engine, os.getpid(), all=True)


@slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_process_leaves_no_container(docker, engine, how):
    with subprocess.Popen([sys.executable, "-c", SLEEPER], stderr=subprocess.DEVNULL) as process:
        started(engine, process.pid)
        process.send_signal(how)
    if how == signal.SIGKILL:
        open_runtime("docker", Cache())
    assert not containers_of(engine, process.pid, all=True)


@pytest.fixture
def over_ssh(tmp_path, monkeypatch):
    """A function that installs a script as `ssh`, and names an engine behind it."""

    def install(script):
        (tmp_path / "ssh").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "ssh").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
        monkeypatch.setenv("DOCKER_HOST", "ssh://ci@engine.invalid:2222")
        ssh.forwarded.cache_clear()

    return install


@slow
def test_an_engine_is_reached_over_ssh(docker, over_ssh, tmp_path):
    far_side = f'DOCKER_HOST={os.environ["DOCKER_HOST"]} exec sh -c "$last"'
    over_ssh(f'echo "$@" >{tmp_path}/asked; for last; do :; done; {far_side}')
    finished = open_runtime("docker", Cache()).run(Command(("cat",), stdin=b"there and back"))
    assert (finished.status, finished.stdout) == (0, b"there and back")
    assert "-l ci -p 2222 -- engine.invalid docker system dial-stdio" in (tmp_path / "asked").read_text()


def test_a_refused_ssh_login_is_reported_with_its_message(over_ssh):
    over_ssh("echo 'Permission denied (publickey).' >&2; exit 255")
    with pytest.raises(FixmineError, match=r"no Docker engine answers \(Permission denied \(publickey"):
        open_runtime("docker", Cache())


@slow
def test_an_engine_that_refuses_the_limits_is_found_before_any_work(docker, tmp_path, monkeypatch):
    # Docker refuses Podman's options for a tmpfs, as Podman does Docker's.
    monkeypatch.setattr("fixmine.environments.runtimes.docker.engine.is_podman", lambda api: True)
    with pytest.raises(FixmineError, match=r"cannot hold a container to a task's limits.*tmpfs"):
        open_runtime("docker", Cache(str(tmp_path)))


def test_an_archive_writes_nothing_outside_its_folder(tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (folder := tmp_path / "folder").mkdir()
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        link = tarfile.TarInfo("top/link")
        link.type, link.linkname = tarfile.SYMTYPE, str(outside)
        privileged = tarfile.TarInfo("top/program")
        privileged.mode = 0o6777
        for member in (link, privileged, *map(tarfile.TarInfo, ["top/../outside/a", "top/link/b"])):
            archive.addfile(member)
    packed.seek(0)
    with pytest.raises(FileNotFoundError):
        archives.unpack(packed, folder)
    assert not any(outside.iterdir())
    assert (folder / "program").stat().st_mode & 0o7777 == 0o755


@slow
@pytest.mark.parametrize("name", ["bookings", "paging"])
def test_both_runtimes_derive_the_same_tests_and_give_the_same_verdicts(docker, tmp_path, name):
    [path] = [each for each in generate(tmp_path) if each.name == name]
    repository = settings.Repository(url=str(path))
    with Mirror.sync(repository) as mirror:
        commit = mine(mirror, repository, Window(limit=1), settings.Mining()).candidates[0].fix_commit
    both = [run_stages(SimpleNamespace(path=path), commit, "derive", runtime=each) for each in RUNTIMES]
    assert [planted.stage_runner.enforced["runtime"] for planted in both] == ["docker", "sandbox"]
    first, second = map(published, both)
    assert first.FAIL_TO_PASS
    assert first.task_hash == second.task_hash
    for planted in both:
        with planted.workspace() as workspace:
            verdicts = [Grader(first, workspace).grade(patch).verdict for patch in (first.patch, "")]
        assert verdicts == ["resolved", "failed"]
