"""Run git through GitPython, isolated from any user setting that could change a result."""

import contextlib
import fcntl
import os
import selectors
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

from fixmine.errors import FixmineError, InputError

# This file marks a mirror that has passed its integrity check.
FINGERPRINT = "fixmine-fingerprint"
# This file marks the mirror of a partial clone.
PARTIAL = "fixmine-partial"

_CHUNK = 1 << 16
# The most that Linux lets anyone's pipe hold.
_PIPE = 1 << 20
# Or glibc hands memory back after each diff, and git spends a third of its time on getting it again.
_MALLOC_PADDING = {"MALLOC_TOP_PAD_": str(32 << 20)}

_ISOLATED = {
    "HOME": os.devnull,
    "XDG_CONFIG_HOME": os.devnull,
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
}
# The variables that say how to reach a server. The others would point git at another repository.
_TRANSPORT = ("GIT_SSH", "GIT_SSL_", "GIT_PROXY_", "GIT_HTTP_", "GIT_CONFIG_", "GIT_ALLOW_PROTOCOL")


class GitResult(NamedTuple):
    """How git ended. The status is None if it was stopped for giving no output."""

    status: int | None
    output: bytes
    errors: str


class Process:
    """A running git, with no terminal to prompt on. Closing it also ends whatever it started."""

    def __init__(
        self,
        args: Sequence[str],
        git_dir: Path | None = None,
        *,
        stdin: IO[bytes] | int | None = None,
        variables: Mapping[str, str] | None = None,
        as_user: bool = False,
    ) -> None:
        if not shutil.which("git"):
            raise InputError("git is not on the PATH; install git 2.32 or later")
        # GitPython runs git as it is imported, and fails at length where there is none.
        from git import Git

        given = {**({} if as_user else _ISOLATED), **(variables or {})}
        inherited = [name for name in os.environ if name.startswith("GIT_") and name not in given]
        # GitPython can add variables but not remove them.
        unset = [f"-u{name}" for name in inherited if not (as_user and name.startswith(_TRANSPORT))]
        command = ["env", *unset, "git", *([f"--git-dir={git_dir}"] if git_dir else []), *args]
        execute: Any = Git(os.sep).execute
        self._handle = execute(command, istream=stdin, as_process=True, env=given, start_new_session=True)
        self._process: subprocess.Popen[bytes] = self._handle.proc
        self.stdin: IO[bytes] = self._handle.stdin
        self.stdout: IO[bytes] = self._handle.stdout
        self._errors = b""

    def chunks(self, idle_timeout: float | None = None) -> Iterator[bytes]:
        """Its output as it comes. Raises TimeoutError after `idle_timeout` seconds of silence."""
        with selectors.DefaultSelector() as selector:
            for pipe in (self.stdout, self._handle.stderr):
                selector.register(pipe, selectors.EVENT_READ)
            while selector.get_map():
                ready = selector.select(idle_timeout)
                if not ready:
                    raise TimeoutError
                for key, _ in ready:
                    data = os.read(key.fd, _CHUNK)
                    if not data:
                        selector.unregister(key.fileobj)
                    elif key.fileobj is self.stdout:
                        yield data
                    else:
                        self._errors = (self._errors + data)[-_CHUNK:]

    def enlarge_pipe(self) -> None:
        """Let git keep working while its reader is busy, on a system whose pipes can grow."""
        with contextlib.suppress(AttributeError, OSError):
            fcntl.fcntl(self.stdout, fcntl.F_SETPIPE_SZ, _PIPE)

    @property
    def errors(self) -> str:
        return self._errors.decode(errors="replace").strip()

    def wait(self) -> int:
        return self._process.wait()

    def close(self) -> None:
        if self._process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        for pipe in (self._process.stdin, self._process.stdout, self._process.stderr):
            if pipe:
                with contextlib.suppress(BrokenPipeError):
                    pipe.close()


def attempt(
    args: Sequence[str],
    git_dir: Path | None = None,
    *,
    variables: Mapping[str, str] | None = None,
    as_user: bool = False,
    idle_timeout: float | None = None,
) -> GitResult:
    """Run git to its end. With `as_user` it has the user's config, for credentials and proxies."""
    with contextlib.closing(Process(args, git_dir, variables=variables, as_user=as_user)) as process:
        try:
            output = b"".join(process.chunks(idle_timeout))
        except TimeoutError:
            return GitResult(None, b"", process.errors)
        return GitResult(process.wait(), output, process.errors)


def stream(args: Sequence[str], git_dir: Path, lines: Iterable[str] = ()) -> Iterator[bytes]:
    """The output of one git that is given these lines as input."""
    with tempfile.TemporaryFile() as given:
        given.writelines(os.fsencode(f"{line}\n") for line in lines)
        given.seek(0)
        with contextlib.closing(Process(args, git_dir, stdin=given, variables=_MALLOC_PADDING)) as process:
            process.enlarge_pipe()
            yield from process.chunks()
            if process.wait():
                raise unreadable(git_dir, process.errors[-300:], missing="unable to read" in process.errors)


def unreadable(git_dir: Path, cause: str, *, missing: bool) -> FixmineError:
    """The error for a failed read. A mirror that may be damaged is checked when it is next opened."""
    if missing and (git_dir / PARTIAL).exists():
        return InputError(
            "a file that mining needs is missing, as the repository is a partial clone; "
            "give its URL, or clone it again without --filter"
        )
    with contextlib.suppress(OSError):
        (git_dir / FINGERPRINT).unlink()
    return FixmineError(
        f"git failed in the mirror {git_dir}: {cause}; run again, and the mirror is made anew if it is damaged"
    )


def fields(args: Sequence[str], git_dir: Path, lines: Iterable[str] = ()) -> Iterator[bytes]:
    """Like `stream`, split at each NUL."""
    rest = b""
    for chunk in stream(args, git_dir, lines):
        *whole, rest = (rest + chunk).split(b"\0")
        yield from whole
    if rest:
        yield rest
