import os
from contextlib import closing

import pytest

from fixmine.mining._git.mirror import Mirror
from fixmine.mining.candidates import candidate_ledger, mine
from fixmine.mining.forges import _retries as retries
from fixmine.records import Window
from fixmine.settings import Forge, Mining, Repository
from fixmine.snapshots import pack
from support.repos import Repo
from support.servers.forge import TOKEN, ForgeServer


class Project(Repo):
    """A repository with shorthands for fixes and pull requests."""

    def fix(self, name, message=None, **options):
        files = {
            f"src/{name}.py": f"def {name}():\n    return 1\n",
            f"tests/test_{name}.py": f"def test_{name}():\n    assert {name}() == 1\n",
        }
        return self.commit(message or f"Fix {name}", files, **options)

    def pull_request(self, name, number, into="main", branch=None):
        self.git("checkout", "-qb", name, into)
        self.fix(name)
        self.git("checkout", "-q", into)
        return self.merge(name, f"Merge pull request #{number} from {branch or 'dev/' + name}\n\nFix {name}")

    def redo(self, *args):
        self.git(*args)
        return self.git("rev-parse", "HEAD")

    def mine(self, published=(), settings=None, keys=None, **window):
        repository = Repository(url=str(self.path), **(keys or {}))
        with Mirror.sync(repository) as mirror:
            arguments = mirror, repository, Window(**window), settings or Mining(), published
            mined = mine(*arguments)
            assert candidate_ledger(*arguments) == mined.ledger
        assert [c.fix_commit for c in mined.candidates] == [
            r.fix_commit for r in mined.ledger if not r.reason
        ]
        return mined

    def outcomes(self, *args, **options):
        return {row.fix_commit: row.reason or "candidate" for row in self.mine(*args, **options).ledger}

    def snapshot(self, commit):
        with Mirror.sync(Repository(url=str(self.path))) as mirror:
            return pack(mirror.tree(commit))

    def assert_reproduces(self, candidate):
        file = self.path.parent / "change.patch"
        for order in (candidate.patch, candidate.test_patch), (candidate.test_patch, candidate.patch):
            self.git("checkout", "-qf", "--detach", candidate.base_commit)
            for patch in order:
                file.write_bytes(patch.encode())
                self.git("apply", "--index", str(file))
            assert self.git("write-tree") == self.git("rev-parse", f"{candidate.fix_commit}^{{tree}}")


@pytest.fixture
def repo(tmp_path):
    project = Project(tmp_path / "project")
    project.commit("Start", {"README.md": "A project\n"})
    return project


@pytest.fixture
def waits(monkeypatch):
    """The seconds that a forge's client would have slept."""
    slept = []
    monkeypatch.setattr(retries, "sleep", slept.append)
    return slept


@pytest.fixture(params=["github", "gitlab"])
def server(request, monkeypatch, waits):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("FORGE_TOKEN", TOKEN)
    with closing(ForgeServer(request.param)) as started:
        yield started


@pytest.fixture
def forge(server):
    return Forge(kind=server.kind, url=server.url, token_env="FORGE_TOKEN", organisation="acme")
