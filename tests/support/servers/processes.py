"""Start, wait for and kill processes, among them PostgreSQL and Redis on loopback."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from conftest import unavailable


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition, what, *processes, pause=0.5):
    """The condition's first true value. The deadline is only there so that a bug cannot hang the suite."""
    deadline = time.monotonic() + 600
    while not (value := condition()):
        if time.monotonic() > deadline or any(process.poll() is not None for process in processes):
            logs = "\n".join(process.log.read_text(errors="replace")[-4000:] for process in processes)
            raise AssertionError(f"gave up waiting for {what}\n{logs}")
        time.sleep(pause)
    return value


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def descendants(pid):
    """The ids of a process's children, then of theirs."""
    found = []
    for path in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            found += map(int, path.read_text().split())
    return [*found, *(further for child in found for further in descendants(child))]


def kill_tree(process):
    """As when its machine loses power: the process goes first, so that it cannot see its children go."""
    if process.poll() is None:
        for pid in (process.pid, *descendants(process.pid)):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    process.wait()


@contextmanager
def running(command, log, **options):
    """A process, with its output in the file `process.log`."""
    with log.open("ab") as file:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, **options)
    process.log = log
    try:
        yield process
    finally:
        kill_tree(process)


@contextmanager
def postgresql(logs):
    """Gives the URL, with a password, of an empty database."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True), shutil.which("initdb")]
    if not found[0]:
        unavailable("PostgreSQL's initdb is not installed")
    programs, port, password = Path(found[0]).resolve().parent, free_port(), secrets.token_hex(16)
    # It refuses to run as root, and no other user can enter pytest's folders.
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, "nobody")
        Path(folder, "password").write_text(password)
        initdb = [programs / "initdb", "-D", "data", "-U", "dagster", "-A", "md5", "--pwfile=password", "-N"]
        subprocess.run([*initdb, "-E", "UTF8"], cwd=folder, check=True, capture_output=True, **user)
        command = [programs / "postgres", "-F", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        with running(command, logs / "postgresql.log", cwd=folder, **user) as server:
            ready = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
            until(lambda: subprocess.run(ready).returncode == 0, "PostgreSQL", server)
            yield f"postgresql+psycopg2://dagster:{password}@127.0.0.1:{port}/postgres"
            # Killed, it would leave its shared memory behind.
            server.send_signal(signal.SIGQUIT)
            server.wait()


@contextmanager
def redis_server(logs):
    """Gives the URL, with a password, of an empty Redis."""
    if not (program := shutil.which("redis-server")):
        unavailable("there is no redis-server on PATH")
    port, password = free_port(), secrets.token_hex(16)
    (logs / "redis.conf").write_text(f'bind 127.0.0.1\nport {port}\nsave ""\nrequirepass {password}\n')
    with running([program, logs / "redis.conf"], logs / "redis.log", cwd=logs) as server:
        until(lambda: listens(port), "Redis", server, pause=0.1)
        yield f"redis://:{password}@127.0.0.1:{port}/0"
