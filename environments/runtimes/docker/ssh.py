"""Reach an engine at an `ssh://` address as the `docker` command does: one `ssh` for each connection.

The SDK's own transport cannot close an attached stream, and by default ignores most of `~/.ssh/config`.
"""

import atexit
import functools
import shlex
import shutil
import socket
import subprocess
import tempfile
import threading
from urllib.parse import unquote, urlsplit

from fixmine._text.decoding import decode

_LOGIN_SECONDS = 30


@functools.cache
def forwarded(address: str) -> str:
    """The `unix://` address of a private socket that leads to that engine."""
    command = ssh_command(address)
    _check(command)
    folder = tempfile.mkdtemp(prefix="fixmine-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(f"{folder}/engine")
    listener.listen()
    threading.Thread(target=_forward, args=(listener, command), daemon=True).start()
    return f"unix://{folder}/engine"


def ssh_command(address: str) -> list[str]:
    """For `ssh://[USER@]HOST[:PORT][/SOCKET]`. It never prompts."""
    url = urlsplit(address)
    user = ["-l", unquote(url.username)] if url.username else []
    port = ["-p", str(url.port)] if url.port else []
    engine = ["--host", f"unix://{unquote(url.path)}"] if url.path.strip("/") else []
    remote = shlex.join(["docker", *engine, "system", "dial-stdio"])
    return ["ssh", "-T", "-o", "BatchMode=yes", *user, *port, "--", url.hostname or "", remote]


def _check(command: list[str]) -> None:
    """Connect once, so that a failure is reported with the message of ssh or the remote host."""
    if not shutil.which("ssh"):
        raise OSError("ssh is not on the PATH")
    login = subprocess.run(
        command, input=b"", capture_output=True, timeout=_LOGIN_SECONDS, start_new_session=True
    )
    if login.returncode:
        raise OSError(decode(login.stderr, "replace").strip().rpartition("\n")[2] or "ssh failed")


def _forward(listener: socket.socket, command: list[str]) -> None:
    with listener:
        while True:
            with listener.accept()[0] as connection:
                # In a session of its own, so that after Ctrl-C it can still carry the removal of containers.
                ssh = subprocess.Popen(
                    command,
                    stdin=connection.fileno(),
                    stdout=connection.fileno(),
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
            threading.Thread(target=ssh.wait, daemon=True).start()
