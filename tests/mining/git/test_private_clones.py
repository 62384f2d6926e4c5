"""Clones that need a token or a key, against real servers on loopback."""

import contextlib
import getpass
import json
import logging
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner
from conftest import unavailable

from fixmine.cli._commands.build import candidates
from fixmine.corpus._publishing.provenance import public_settings
from fixmine.errors import FixmineError, InputError
from fixmine.mining._git.mirror import Mirror, remote_head
from fixmine.settings import Repository, Settings
from support.repos import Repo
from support.servers.forge import TOKEN, Project

pytestmark = pytest.mark.slow

github_only = pytest.mark.parametrize("server", ["github"], indirect=True)


def arguments_of_descendants(pid="self"):
    with contextlib.suppress(OSError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                yield Path(f"/proc/{child}/cmdline").read_text()
                yield from arguments_of_descendants(child)


def test_an_organisation_is_mined_and_its_token_is_left_nowhere(server, repo, tmp_path, home, caplog):
    caplog.set_level(logging.DEBUG)
    fix = repo.fix("total")
    server.projects = {
        "acme/app": Project(repo.path),
        "acme/new": Project(Repo(tmp_path / "new").path, empty=True),
    }
    seen = []
    server.on_request = lambda _: seen.extend(arguments_of_descendants())
    config = tmp_path / "fixmine.toml"
    config.write_text(
        f'[[forge]]\nkind="{server.kind}"\nurl="{server.url}"\ngroup="acme"\ntoken_env="FORGE_TOKEN"'
    )
    ran = CliRunner().invoke(candidates, ["--config", config, "--store", tmp_path / "store", "--json"])
    assert [(row["repo"], row["fix_commit"]) for row in json.loads(ran.stdout)] == [("acme/app", fix)]
    files = [path.read_bytes().decode("latin-1") for path in home.rglob("*") if path.is_file()]
    assert any("remote-http" in arguments for arguments in seen)
    assert not [text for text in (*seen, *files, ran.output, caplog.text) if TOKEN in text]


@github_only
def test_a_repository_can_have_a_token_of_its_own(server, repo, monkeypatch):
    server.projects["acme/app"] = Project(repo.path)
    repository = Repository(url=f"{server.url}/acme/app.git", token_env="OWN")
    with pytest.raises(InputError, match="OWN"):
        remote_head(repository)
    monkeypatch.setenv("OWN", TOKEN)
    assert remote_head(repository) == repo.git("rev-parse", "HEAD")
    server.tokens.clear()
    with pytest.raises(InputError, match="refused the one given") as refused:
        Mirror.sync(repository)
    assert TOKEN not in str(refused.value)


@github_only
def test_the_forges_token_goes_to_no_other_server_and_nothing_private_to_the_manifest(server, forge, repo):
    server.projects["acme/app"] = Project(repo.path)
    elsewhere = Repository(url=f"{server.url}/acme/app.git", project="acme/app", ssh_key="/keys/deploy")
    settings = Settings(
        forges=[forge.model_copy(update={"url": "http://forge.test"})], repositories=[elsewhere]
    )
    with pytest.raises(InputError, match="needs a password or token"):
        remote_head(settings.repositories[0])
    shown = json.dumps(public_settings(settings))
    assert not [word for word in ("forge.test", "127.0.0.1", "FORGE_TOKEN", "ssh_key") if word in shown]


def test_a_worker_fetches_only_a_head_that_it_lacks(repo):
    repository, first = Repository(url=str(repo.path)), repo.fix("one")
    with Mirror.open(repository, first) as mirror:
        second = repo.fix("two")
    with Mirror.open(repository, first) as mirror:
        assert (mirror.resolve(second), remote_head(repository)) == (None, second)
    third = repo.fix("three")
    with Mirror.open(repository, second) as mirror:
        assert (mirror.head, mirror.resolve(third)) == (second, third)
    with pytest.raises(FixmineError, match="lost the commit"):
        Mirror.open(repository, "0123" * 10)


@pytest.fixture
def sshd(tmp_path, monkeypatch):
    """Gives a port at which sshd lets in the key `user key`."""
    program = shutil.which("sshd", path=os.environ["PATH"] + ":/usr/sbin")
    if not program or not shutil.which("ssh"):
        unavailable("OpenSSH's server and client are not installed")
    for name in ("host", "user key", "other"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp_path / name], check=True)
    if os.getuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
    (tmp_path / "sshd").write_text(
        f'ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nAuthorizedKeysFile "{tmp_path}/user key.pub"\n'
        "PidFile none\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
    )
    options = f"-F none -o UserKnownHostsFile={tmp_path}/known -o IdentityFile=none -o KexAlgorithms=curve25519-sha256"
    monkeypatch.setenv("GIT_SSH_COMMAND", f"ssh {options}")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    with subprocess.Popen([program, "-Def", tmp_path / "sshd"], stderr=subprocess.PIPE, text=True) as running:
        try:
            assert any("listening" in line for line in running.stderr)
            yield port
        finally:
            running.terminate()


def test_ssh_with_a_named_key_or_an_agent(sshd, repo, tmp_path, monkeypatch):
    url, head = f"ssh://{getpass.getuser()}@127.0.0.1:{sshd}{repo.path}", repo.fix("total")
    with Mirror.sync(Repository(url=url, ssh_key=str(tmp_path / "user key"))) as mirror:
        assert mirror.head == head
    for key, words in (("other", "refused the SSH login"), ("missing", "cannot read the SSH key")):
        with pytest.raises(InputError, match=words):
            remote_head(Repository(url=url, ssh_key=str(tmp_path / key)))
    monkeypatch.setenv("SSH_AUTH_SOCK", str(tmp_path / "a"))
    with subprocess.Popen(["ssh-agent", "-D", "-a", tmp_path / "a"], stdout=subprocess.PIPE) as agent:
        try:
            agent.stdout.readline()
            subprocess.run(["ssh-add", "-q", tmp_path / "user key"], check=True)
            assert remote_head(Repository(url=url)) == head
        finally:
            agent.terminate()
