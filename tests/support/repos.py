"""Small real git repositories."""

import os
import subprocess
from datetime import UTC, datetime, timedelta
from textwrap import dedent


class Repo:
    """A repository whose clock moves on by a minute with each git call, so that hashes repeat."""

    def __init__(self, path, branch="main", start=datetime(2025, 6, 2, tzinfo=UTC)):
        self.path = path
        self.now = start
        path.mkdir(parents=True)
        self.git("init", "-q", "-b", branch)

    def git(self, *args, author="Dev"):
        self.now += timedelta(minutes=1)
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        for role in ("AUTHOR", "COMMITTER"):
            env[f"GIT_{role}_NAME"] = author
            env[f"GIT_{role}_EMAIL"] = "dev@example.com"
            env[f"GIT_{role}_DATE"] = self.now.isoformat()
        done = subprocess.run(["git", *args], cwd=self.path, env=env, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode(errors="replace").strip()

    def write(self, files):
        """Text is dedented, bytes are written as they are, and None deletes."""
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())

    def commit(self, message, files=None, author="Dev"):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message, author=author)
        return self.git("rev-parse", "HEAD")

    def diff(self, files, *options):
        """The patch that an agent would hand in after writing these files, which are then undone."""
        self.write(files)
        self.git("add", "-Af")
        patch = self.path / ".git/work.patch"
        self.git("diff", "--cached", f"--output={patch}", *options)
        self.git("reset", "-q", "--hard")
        return patch.read_bytes().decode()

    def merge(self, branch, message):
        self.git("merge", "-q", "--no-ff", "-m", message, branch)
        return self.git("rev-parse", "HEAD")
