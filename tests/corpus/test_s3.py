"""The store and the cache on a real S3 server."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import compress, count
from pathlib import Path

import pytest
from click.testing import CliRunner
from pydantic_core import to_json

import fixmine
from fixmine._storage.filesystem import Unreachable
from fixmine._storage.s3 import S3Files
from fixmine.cache import Cache, digest
from fixmine.cli.main import fixmine as commands
from fixmine.corpus._publishing import transaction, withdrawal
from fixmine.corpus._publishing.publish import Superseded, publish
from fixmine.corpus.store import Store, Withdrawn
from fixmine.errors import FixmineError, InputError
from fixmine.exports import FORMATS
from support.servers.s3 import as_user, free_ports, s3_server
from support.single_fix import build_fix, published
from support.tasks import build, draft_of, make_tasks, provenance, tasks_in

pytestmark = pytest.mark.slow

# Waits for a line, then publishes a draft. Told to, it dies just before it would write the manifest.
PUBLISHER = """
import os, signal, sys
from fixmine._storage.s3 import S3Files
from fixmine.cache import Cache, from_json
from fixmine.corpus._publishing.draft import Draft
from fixmine.corpus._publishing.publish import Provenance, Superseded, publish
from fixmine.corpus.store import Store
from fixmine.settings import Settings

store, draft = Store(sys.argv[1]), from_json(Draft, sys.argv[2])
store.names()
print("ready", flush=True)
if sys.stdin.readline().strip() == "die":
    create = S3Files.create
    S3Files.create = lambda *args: os.kill(os.getpid(), signal.SIGKILL) if "manifest" in args[1] else create(*args)
try:
    print(publish(store, Cache(), draft, Provenance(Settings(), {}, {})).name)
except Superseded:
    print("superseded")
"""


def documented_policies():
    """The runner's policy in the manual, with and without its right to list."""
    manual = (Path(__file__).parents[2] / "docs/reference/store.md").read_text()
    text = re.search(r"(?s)```json\n(.*?)```", manual)[1].replace("BUCKET/PREFIX", "corpus/shared")
    policy = json.loads(text.replace("BUCKET", "corpus"))
    reading = [each for each in policy["Statement"] if each["Action"] == ["s3:GetObject"]]
    cached = [{"Action": ["s3:GetObject", "s3:PutObject"], "Resource": ["arn:aws:s3:::corpus/cache/*"]}]
    return {"lister": policy, "runner": {"Statement": reading}, "worker": {"Statement": cached}}


@pytest.fixture(scope="module")
def server(module_home, tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3"), documented_policies()) as variables:
        yield variables


@pytest.fixture(autouse=True)
def use(module_home, server, monkeypatch):
    """Sets the AWS variables: at first, the owner's."""

    def switch(variables):
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name, value in variables.items():
            if value is not None:
                monkeypatch.setenv(name, value)

    switch(server)
    return switch


@pytest.fixture
def store():
    return Store(f"s3://corpus/{uuid.uuid4().hex} [a]")


@pytest.fixture
def requests(monkeypatch):
    """The name of each request that is made."""
    from s3fs import S3FileSystem

    made, get_s3 = [], S3FileSystem._get_s3_method_kwargs

    def counted(self, method, *arguments, **keywords):
        made.append(method.__name__)
        return get_s3(self, method, *arguments, **keywords)

    monkeypatch.setattr(S3FileSystem, "_get_s3_method_kwargs", counted)
    return made


@pytest.fixture(scope="module")
def shared(server, tmp_path_factory):
    """Three versions of a real task, of which the first is withdrawn."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in server.items():
            patch.setenv(name, value)
        task, store, cache = (
            published(build_fix(tmp_path_factory.mktemp("planted"))),
            Store("s3://corpus/shared"),
            Cache(),
        )
        build(store, cache, [task], split={"holdout": 0})
        for number in (1, 2):
            latest = build(store, cache, make_tasks(cache, [number]), split={"holdout": 1})
        withdrawal.withdraw(store, withdrawal.plan(store, "v1", "a licence forbids it"))
    return latest, task


def run(*arguments):
    result = CliRunner().invoke(commands, [*map(str, arguments), "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


def start_publisher(store, draft):
    command = [sys.executable, "-c", PUBLISHER, store.url, to_json(draft)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def is_tidy(store):
    """Every version verifies, and there is no upload or object besides theirs."""
    versions = store.versions()
    used = {f"objects/{s}/{name}" for v in versions for s in v.splits for name in v.manifest.objects[s]}
    assert [version.verify() for version in versions] == [[]] * len(versions)
    assert {*store.files.walk("objects"), *store.files.walk(".incoming")} == used
    return True


def test_of_two_processes_one_takes_the_number_and_a_reader_sees_it(store, cache):
    assert store.latest() is None
    tasks = [make_tasks(cache, range(4), repo) for repo in ("one", "two")]
    rivals = [start_publisher(store, draft_of(store, cache, each)) for each in tasks]
    assert [rival.stdout.readline() for rival in rivals] == ["ready\n"] * 2
    for rival in rivals:
        print(file=rival.stdin, flush=True)
    said = [rival.communicate()[0].strip() for rival in rivals]
    assert sorted(said) == ["superseded", "v1"]
    assert set(tasks_in(store.latest())) == {task.instance_id for task in tasks[said.index("v1")]}
    assert is_tidy(store)
    assert build(store, cache, tasks[said.index("superseded")]).manifest.tasks == 8


def test_the_server_lets_one_of_many_create_an_object(store):
    def creates(path):
        try:
            store.files.create(path, b"mine")
        except FileExistsError:
            return False
        return True

    with ThreadPoolExecutor(12) as pool:
        paths = ["one", "two", "three"] * 4
        assert sorted(compress(paths, pool.map(creates, paths))) == sorted(set(paths))


def test_a_publisher_that_is_killed_after_its_claim_is_finished_by_the_next(store, cache):
    killed = start_publisher(store, draft_of(store, cache, make_tasks(cache, [1])))
    killed.communicate("die\n")
    assert (killed.returncode, store.names()) == (-signal.SIGKILL, [])
    with pytest.raises(Superseded):
        build(store, cache, make_tasks(cache, [2]))
    assert build(store, cache, make_tasks(cache, [2])).manifest.tasks == 2
    assert is_tidy(store)


def test_a_publisher_that_is_cut_off_at_any_write_wedges_nothing(cache, monkeypatch):
    tasks = make_tasks(cache, [1])
    # This version takes 9 writes to upload, 1 to claim and 9 to move in. Cleaning up is cut off too.
    for last in (4, 10, 14, 19):
        store, writes = Store(f"s3://corpus/{uuid.uuid4().hex}"), count(1)
        store.check_writable()

        def until_then(method, last=last, writes=writes):
            def cut_off(*arguments):
                if next(writes) > last:
                    raise KeyboardInterrupt
                return method(*arguments)

            return cut_off

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            for name in ("write", "create", "copy", "remove"):
                patch.setattr(S3Files, name, until_then(getattr(S3Files, name)))
            build(store, cache, tasks)
        assert all(version.verify() == [] for version in store.versions())
        build(store, cache, tasks)
        assert build(store, cache, make_tasks(cache, [2])).name == "v2"
        assert is_tidy(store)


def test_foreign_objects_are_neither_overwritten_nor_deleted(store, cache):
    theirs = ("v2/README.md", "v1/notes.txt", ".incoming/mail.txt", ".uploads/photo.png")
    build(store, cache, make_tasks(cache, [1]))
    for path in theirs:
        store.files.write(path, b"mine")
    with pytest.raises(InputError, match=r"holds v2/README\.md but no v2/manifest\.json"):
        build(store, cache, make_tasks(cache, [2]))
    withdrawal.withdraw(store, withdrawal.plan(store, "v1", "a secret"))
    assert {store.files.read(path) for path in theirs} == {b"mine"}


def test_a_withdrawal_stops_a_publisher_that_needs_its_objects(store, cache, monkeypatch):
    build(store, cache, make_tasks(cache, [1]))
    draft, upload = draft_of(store, cache, make_tasks(cache, [2])), transaction._upload_to_staging

    def withdraw_meanwhile(*arguments):
        withdrawal.withdraw(store, withdrawal.plan(store, "v1", "a secret"))
        upload(*arguments)

    with monkeypatch.context() as patch, pytest.raises(Superseded, match="withdrew v1"):
        patch.setattr(transaction, "_upload_to_staging", withdraw_meanwhile)
        publish(store, cache, draft, provenance())
    assert build(store, cache, make_tasks(cache, [2])).name == "v2"
    assert is_tidy(store)


def test_the_cache_takes_one_request_and_no_right_to_list(server, use, requests):
    use(as_user(server, "worker"))
    cache, key = Cache("s3://corpus/cache"), digest("key")
    assert cache.remember("kind", key, str, lambda: "kept") == cache.get("kind", key, str) == "kept"
    assert cache.has_blob(cache.add_blob(b"blob"))
    assert requests == ["get_object", "put_object", "get_object", "put_object", "head_object"]
    assert not cache.has_blob(key)


def test_a_cache_in_a_bucket_is_shown_and_pruned(store, tmp_path, monkeypatch):
    monkeypatch.setenv("FIXMINE_HOME", str(tmp_path / "home"))
    (tmp_path / "config").write_text(f'cache = "{store.url}"\nstore = "{store.url}"\n')
    cache = Cache(store.url, leased=False)
    version = build(store, cache, make_tasks(cache, [1]))
    kinds = run("cache", "--config", tmp_path / "config")["kinds"]
    assert {(row["place"], row["kind"]) for row in kinds} == {(store.url, "blob"), (store.url, "task")}
    assert run("cache", "prune", "--older-than", 1, "--config", tmp_path / "config")["freed"] == 0
    assert run("cache", "prune", "--all", "--config", tmp_path / "config")["left"] == 0
    assert (list(cache.entries()), version.verify()) == ([], [])


@pytest.mark.parametrize("user", ["runner", "lister"])
def test_a_runner_needs_the_manifest_and_the_working_folders_alone(server, use, shared, user, tmp_path):
    latest, task = shared
    use(as_user(server, user))
    url = latest.store_url
    for forbidden in ("README.md", "holdout/tasks.parquet", "audit/splits.parquet"):
        with pytest.raises(PermissionError):
            Store(url).files.read(f"v3/{forbidden}")
    assert fixmine.load(url, latest.pin)["instance_id"].to_pylist() == [task.instance_id]
    for form in FORMATS:
        pulled = run("pull", "latest", "--store", url, "--format", form, "--out", tmp_path / form)
        assert run("verify", latest.pin, "--store", pulled["store"])["ok"]
    assert [each["version"] for each in run("versions", "--store", url) if each["withdrawn"]] == ["v1"]
    with pytest.raises(Withdrawn, match="a licence forbids it"):
        fixmine.load(url, "v1")
    with pytest.raises(InputError, match="there is no v4"):
        fixmine.load(url, "v4")
    with pytest.raises(FixmineError, match="ask for access"):
        fixmine.load(url, "v3", "holdout")
    with pytest.raises(InputError, match="cannot write to the store"):
        Store(url).check_writable()


def test_a_runner_grades_from_the_bucket(server, use, shared, tmp_path):
    latest, task = shared
    use(as_user(server, "runner"))
    assert fixmine.grade(latest.store_url, latest.pin, task.instance_id, task.patch).verdict == "resolved"
    (tmp_path / "mine.jsonl").write_text(
        json.dumps({"instance_id": task.instance_id, "model_patch": "", "model_name_or_path": "m"})
    )
    run(
        "grade",
        "v3",
        "--store",
        latest.store_url,
        "--predictions",
        tmp_path / "mine.jsonl",
        "--out",
        tmp_path / "out",
    )
    assert (tmp_path / "out/results.parquet").is_file()


@pytest.mark.parametrize(
    ("bucket", "variables", "kind", "words"),
    [
        ("corpus", {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}, InputError, "no credentials"),
        ("corpus", {"AWS_ACCESS_KEY_ID": "hunter2"}, InputError, "does not know the access key"),
        ("corpus", {"AWS_SECRET_ACCESS_KEY": "hunter2"}, InputError, "secret key is wrong"),
        ("corpus", {"AWS_ENDPOINT_URL": "down", "AWS_MAX_ATTEMPTS": "1"}, Unreachable, "gave no answer"),
        ("absent", {}, InputError, "no such bucket"),
        ("me:hunter2@corpus", {}, InputError, "no key or option"),
    ],
)
def test_an_error_is_named_and_quotes_no_secret(server, use, bucket, variables, kind, words):
    if "AWS_ENDPOINT_URL" in variables:
        variables = {**variables, "AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_ports(1)[0]}"}
    use({**server, **variables})
    url = f"s3://{bucket}/store"
    for attempt in (
        lambda: Store(url).check_writable(),
        lambda: fixmine.load(url, "v1"),
        lambda: Cache(url).get("kind", "key", str),
    ):
        with pytest.raises(kind, match=words) as raised:
            attempt()
        assert not re.search(f"hunter2|{server['AWS_SECRET_ACCESS_KEY']}", str(raised.value))


@pytest.mark.parametrize("status", [200, 501])
def test_a_server_without_conditional_writes_is_refused(server, use, status):
    class Careless(BaseHTTPRequestHandler):
        def answer(self):
            bodies = {"GET": b"<ListBucketResult/>", "PUT": b"<Error><Code>NotImplemented</Code></Error>"}
            code = status if self.command == "PUT" else 200
            body = b"" if code == 200 and self.command == "PUT" else bodies.get(self.command, b"")
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(code)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_PUT = do_DELETE = answer
        protocol_version = "HTTP/1.1"

    with ThreadingHTTPServer(("127.0.0.1", 0), Careless) as careless:
        threading.Thread(target=careless.serve_forever, daemon=True).start()
        use({**server, "AWS_ENDPOINT_URL": f"http://127.0.0.1:{careless.server_port}"})
        try:
            with pytest.raises(InputError, match="conditional writes"):
                Store("s3://corpus/store").check_writable()
        finally:
            careless.shutdown()
