import io
import json
import signal
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass

import pytest

from fixmine.cli.main import main
from support.repos import Repo


@dataclass(frozen=True)
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def refused(self, *words):
        """Status 2, and one line that has these words."""
        assert (self.status, self.out) == (2, ""), self.err
        [line] = self.err.splitlines()
        assert line.startswith("error: ")
        assert all(word in line for word in words), line
        return True


class CommandLine:
    """A user's folder. Commands run in this process, which saves importing Dagster for each."""

    def __init__(self, path):
        self.path = path

    def __call__(self, *arguments):
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
        handler = signal.getsignal(signal.SIGTERM)
        with (
            chdir(self.path),
            redirect_stdout(out),
            redirect_stderr(err),
            pytest.MonkeyPatch.context() as patch,
        ):
            patch.setattr(sys, "argv", ["fixmine", *map(str, arguments)])
            with pytest.raises(SystemExit) as ended:
                main()
        signal.signal(signal.SIGTERM, handler)
        return Ran(ended.value.code or 0, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())

    def project(self, name):
        """A repository with one function and its test."""
        repo = Repo(self.path / name)
        repo.commit(
            "Start",
            {
                ".python-version": "3.12\n",
                "requirements.txt": "pytest\n",
                "prices.py": "def double(amount):\n    return amount + 2\n",
                "tests/test_two.py": "import prices\n\ndef test_two():\n    assert prices.double(2) == 4\n",
            },
        )
        return repo

    @staticmethod
    def fix(repo):
        return repo.commit(
            "Fix doubling of prices\n\n`double(5)` returns 7, but it should return 10: twice any amount.",
            {
                "prices.py": "def double(amount):\n    return amount * 2\n",
                "tests/test_five.py": "import prices\n\ndef test_five():\n    assert prices.double(5) == 10\n",
            },
        )

    def files(self, folder):
        return {path: path.is_file() and path.read_bytes() for path in (self.path / folder).rglob("*")}


@pytest.fixture
def cli(tmp_path):
    return CommandLine(tmp_path)


@pytest.fixture(scope="module")
def module_cli(tmp_path_factory):
    return CommandLine(tmp_path_factory.mktemp("cli"))
