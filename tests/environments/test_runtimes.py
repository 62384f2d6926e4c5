"""The contract that every runtime keeps, and what is particular to the sandbox."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from fixmine.cache import Cache
from fixmine.environments import toolchains
from fixmine.environments.installer import Installer
from fixmine.environments.runtimes import RUNTIMES, sandbox
from fixmine.environments.runtimes._base import Command, Mount
from fixmine.errors import FixmineError

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("module_home")]


@pytest.fixture(scope="module", params=RUNTIMES)
def runtime(request, module_home):
    if request.param == "docker":
        request.getfixturevalue("engine")
    return RUNTIMES[request.param](Cache())


def shell(runtime, script, *mounts, **options):
    return runtime.run(Command(("sh", "-c", script), mounts, **options))


def python(runtime, code, **options):
    mounts = Installer(runtime, Cache()).mounts(toolchains.solve(["python 3.12.*", "tzdata"], Cache()))
    finished = runtime.run(Command(("python", "-c", code), mounts, **options))
    return finished.stdout.decode().strip() or finished.stderr


def running(mark):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [path] if mark.encode() in path.read_bytes() else []
    return found


def test_input_output_and_status_pass_through(runtime):
    finished = shell(runtime, "cat; echo oops >&2; exit 3", stdin=b"\xff text")
    assert (finished.status, finished.stdout, finished.stderr) == (3, b"\xff text", "oops\n")


@pytest.mark.parametrize(
    ("mode", "status", "kept"), [("read", 1, "old"), ("write", 0, "new"), ("throwaway", 0, "old")]
)
def test_what_becomes_of_a_write(runtime, tmp_path, mode, status, kept):
    (tmp_path / "file").write_text("old")
    assert bool(shell(runtime, "printf new > /data/file", Mount(tmp_path, "/data", mode)).status) == bool(
        status
    )
    assert (tmp_path / "file").read_text() == kept


def test_a_written_folder_comes_back_as_the_command_left_it(runtime, tmp_path):
    for name in ("data/gone", "data/kept", "inner/file"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    data = tmp_path / "data"
    script = (
        "cd /data && rm gone && mkdir 'é b' && cp inner/file 'é b/run' && chmod +x 'é b/run' && "
        "touch -d @1000000000 kept && ln kept twin && ln -s /etc/passwd link"
    )
    finished = shell(runtime, script, Mount(data, "/data", "write"), Mount(tmp_path / "inner", "/data/inner"))
    assert finished.status == 0, finished.stderr
    files = {str(path.relative_to(data)) for path in data.rglob("*") if not path.is_dir()}
    assert files == {"kept", "twin", "link", "é b/run"}
    assert os.access(data / "é b/run", os.X_OK)
    assert (os.readlink(data / "link"), (data / "twin").stat().st_mtime) == ("/etc/passwd", 1e9)


def test_a_cache_is_there_for_the_next_command(runtime, tmp_path):
    cache = Mount(tmp_path, "/cache", "cache")
    shell(runtime, "echo kept > /cache/file", cache)
    assert shell(runtime, "cat /cache/file", cache).stdout == b"kept\n"


def test_arguments_variables_and_folders_stay_text(runtime, tmp_path):
    odd = "a 'b' \"c\" $(exit 9) `d`\n;é\\"
    argv = ("sh", "-c", 'printf "%s|" "$1" "$ODD" "$PWD"', "sh", odd)
    finished = runtime.run(Command(argv, (Mount(tmp_path, f"/{odd}"),), {"ODD": odd}, directory=f"/{odd}"))
    assert finished.stdout.decode() == f"{odd}|{odd}|/{odd}|"


def test_a_program_has_no_privilege(runtime):
    status = shell(runtime, "cat /proc/self/status").stdout.decode()
    assert "CapEff:\t0000000000000000" in status
    assert "NoNewPrivs:\t1" in status


def test_everyday_programs_are_there(runtime):
    asked = " && ".join(f"{program} --version" for program in ("git", "less", "make", "ps"))
    assert python(runtime, f"import subprocess; print(subprocess.getstatusoutput({asked!r})[0])") == "0"


def test_nothing_of_the_user_is_in_sight(runtime, tmp_path, home, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "hunter2")
    (tmp_path / "store").touch()
    private = [tmp_path / "store", home, Path.home() / ".bashrc", __file__, "/etc/shadow"]
    script = "env; cat /proc/*/environ; " + "; ".join(f"test -r '{path}' && echo visible" for path in private)
    seen = shell(runtime, script).stdout
    assert b"TZ=UTC" in seen
    assert b"hunter2" not in seen
    assert b"visible" not in seen


def test_a_server_outside_is_out_of_reach_and_one_inside_is_not(runtime):
    with socket.create_server(("127.0.0.1", 0)) as server:
        reach = f"import socket; socket.create_connection({server.getsockname()}); print('reached')"
        assert "ConnectionRefusedError" in python(runtime, reach)
        assert python(runtime, reach, network=True) == "reached"
    own = "s = socket.create_server(('localhost', 0)); socket.create_connection(s.getsockname()); print('reached')"
    assert python(runtime, f"import socket; {own}") == "reached"


def test_hashes_time_zone_locale_and_cores_are_the_same_on_every_host(runtime, monkeypatch):
    for name, value in {"TZ": "Asia/Tokyo", "LC_ALL": "POSIX", "PYTHONHASHSEED": "7"}.items():
        monkeypatch.setenv(name, value)
    facts = "sys.flags.hash_randomization, time.timezone, locale.getencoding(), os.cpu_count()"
    code = f"import locale, os, sys, time; print({facts}, len(os.sched_getaffinity(0)), os.getuid())"
    assert python(runtime, code, cpus=1) == "0 0 UTF-8 1 1 1000"


@pytest.mark.parametrize(("rest", "status"), [("true", 0), ("sleep 99", None)])
def test_no_process_outlives_its_command(runtime, rest, status):
    mark = f"99.{uuid.uuid4().int}"
    assert shell(runtime, f"setsid sleep {mark} & {rest}", seconds=2).status == status
    assert not running(mark)


def test_only_the_fixed_locale_is_there(runtime):
    assert set(shell(runtime, "locale -a").stdout.lower().replace(b"-", b"").split()) == {
        b"c",
        b"c.utf8",
        b"posix",
    }


@pytest.mark.parametrize("after", [0, 0.002, 0.005, 0.01, 0.02, 0.5])
def test_an_interrupt_stops_a_command_however_far_it_has_started(runtime, after):
    mark = f"60.{uuid.uuid4().int}"
    with ThreadPoolExecutor(1) as pool:
        started = pool.submit(shell, runtime, f"sleep {mark}")
        time.sleep(after)
        with runtime.interrupted():
            assert isinstance(started.exception(timeout=30), KeyboardInterrupt)
    assert not running(mark)
    assert shell(runtime, "true").status == 0


def stand_in(tmp_path, monkeypatch, script):
    """Make the sandbox start this script in place of bubblewrap."""
    path = tmp_path / "bwrap"
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    monkeypatch.setattr(sandbox, "_bubblewrap_paths", lambda cache: [str(path)])


def test_a_machine_that_allows_no_sandbox_is_told_the_remedy(tmp_path, monkeypatch):
    stand_in(tmp_path, monkeypatch, "echo 'bwrap: No permissions to create new namespace' >&2; exit 1")
    with pytest.raises(FixmineError, match=r"No permissions.*unconfined.*sysctl"):
        sandbox.Sandbox(Cache())


def test_without_overlays_a_copy_is_thrown_away(tmp_path, monkeypatch):
    real = next(sandbox._bubblewrap_paths(Cache()))
    stand_in(tmp_path, monkeypatch, f'case "$*" in *--tmp-overlay*) exit 1;; esac; exec "{real}" "$@"')
    (tmp_path / "data").mkdir()
    assert (
        shell(
            sandbox.Sandbox(Cache()), "touch /data/new", Mount(tmp_path / "data", "/data", "throwaway")
        ).status
        == 0
    )
    assert not any((tmp_path / "data").iterdir())


def test_the_sandbox_works_for_an_ordinary_user(monkeypatch):
    real = Path(next(sandbox._bubblewrap_paths(Cache())))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(real.parent.parent, folder / "bubblewrap")
        monkeypatch.setenv("FIXMINE_HOME", str(folder / "home"))
        monkeypatch.setattr(
            sandbox, "_bubblewrap_paths", lambda cache: [str(folder / "bubblewrap/bin/bwrap")]
        )
        if os.geteuid() == 0:
            popen = subprocess.Popen

            def as_nobody(argv, **options):
                for path in [folder, *folder.rglob("*")]:
                    os.lchown(path, 65534, 65534)
                return popen(argv, user=65534, group=65534, extra_groups=[], **options)

            monkeypatch.setattr(subprocess, "Popen", as_nobody)
        (folder / "data").mkdir()
        script = "touch /data/new && id -u && ! touch /usr/bin/new"
        finished = shell(sandbox.Sandbox(Cache()), script, Mount(folder / "data", "/data", "throwaway"))
    assert (finished.status, finished.stdout) == (0, b"1000\n")
