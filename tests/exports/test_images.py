import io
import json
import os
import shutil
import socket
import subprocess
import sys
import tarfile
import time
import uuid
from dataclasses import replace
from unittest.mock import MagicMock

import pytest
from conftest import unavailable

from fixmine import diffs
from fixmine.cache import Cache
from fixmine.corpus.store import Store
from fixmine.environments.runtimes.docker.archives import Upload
from fixmine.environments.runtimes.docker.layers import Layers
from fixmine.errors import InputError
from fixmine.exports import script
from fixmine.exports._images import names as images
from fixmine.exports._images import prune as pruning
from fixmine.exports._images import push as registry
from fixmine.exports._images.build import checkout_last
from fixmine.exports._images.smoke_test import SCRIPTS, run_in
from fixmine.exports.writer import pull
from fixmine.settings import Limits
from support.tasks import make_task

BASE = "debian:bookworm-slim"
REFERENCE = f"registry.example.com/corpus/working@sha256:{'0' * 64}"
SOLVE, TEST = f"sh {SCRIPTS}/solve.sh", f"sh {SCRIPTS}/test.sh"
FORCE_PASSES = """cat > conftest.py <<END
import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
END"""
LISTING = "find /task -printf '%p %m %U %l\\n' -type f -exec cksum {} + | sort | cksum"


@pytest.fixture
def task():
    return make_task(Cache(), 1, split="working")


@pytest.fixture(scope="module")
def tasks(small_store):
    return {task.language: task for task in Store(small_store).latest().tasks("working")}


@pytest.fixture
def verdicts(engine, small_store, small_images, tasks):
    """Run shell lines in a task's image. Gives the verdicts that they printed, and their other lines."""

    def run(language, *lines, user=None, then="", **changes):
        task = replace(tasks[language], **changes)
        lock = Store(small_store).latest().object(task, task.environment_id)
        scripts = {"solve.sh": script.solution_script(task), "test.sh": script.test_script(task, lock, then)}
        done = run_in(engine, small_images[task.instance_id], "\n".join(lines), scripts, user)
        print(done.stderr)
        said = done.stdout.decode().splitlines()
        return [json.loads(line)["verdict"] if line.startswith("{") else line for line in said]

    return run


def fixmine(*arguments, **variables):
    command = [sys.executable, "-m", "fixmine.cli", *map(str, arguments)]
    return subprocess.run(command, env={**os.environ, **variables}, capture_output=True, text=True)


def test_name_follows_what_the_image_is_made_from(task):
    name = images.image_name(task, BASE)
    assert name.startswith(f"localhost/fixmine/working:{task.instance_id}-")
    assert name == images.image_name(replace(task, problem_statement="Other", test_patch=""), BASE)
    others = [replace(task, **{field: "2"}) for field in ("snapshot_id", "environment_id", "version")]
    assert len({name, images.image_name(task, "ubuntu"), *(images.image_name(o, BASE) for o in others)}) == 5


@pytest.mark.parametrize("instance_id", ["-0123456789ab", "é $(x)-0123456789ab", "a" * 300 + "-0123456789ab"])
def test_any_id_makes_a_valid_tag(task, instance_id):
    tag = images.image_name(replace(task, instance_id=instance_id), BASE).partition(":")[2]
    assert len(tag) <= 128
    assert tag.isascii()
    assert tag[0] not in ".-"
    assert tag.replace("-", "_").isidentifier()
    assert "0123456789ab" in tag


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_pins_survive_an_editor(task, tmp_path, encoding):
    path = tmp_path / "images.json"
    images.write_pins(path, {task.instance_id: images.Pin(images.image_name(task, BASE), REFERENCE)})
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert images.references([task], BASE, path) == {task.instance_id: REFERENCE}
    with pytest.raises(InputError, match="pins another image"):
        images.references([replace(task, environment_id="other")], BASE, path)
    with pytest.raises(InputError, match="has no image for other"):
        images.references([replace(task, instance_id="other")], BASE, path)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"images": []}',
        '{"images": {"a": "b"}}',
        '{"images": {"a": {"image": "", "reference": "x:1"}}}',
    ],
)
def test_bad_pins_are_refused(tmp_path, text):
    (tmp_path / "images.json").write_text(text)
    with pytest.raises(InputError, match="images push"):
        images.load_pins(tmp_path / "images.json")


def test_an_image_is_tried_within_the_limits_of_its_task():
    api = MagicMock()
    run_in(api, "image", "true", {}, limits=Limits(memory_mb=512, processes=4))
    host = api.create_container.call_args.kwargs["host_config"]
    assert (host["Memory"], host["MemorySwap"], host["PidsLimit"]) == (1 << 30, 1 << 30, 64)


@pytest.mark.parametrize(
    "address", [None, "team/corpus", "https://a.example", "a.example/Up", "me:hush@a.example"]
)
def test_bad_registry_is_refused(address):
    with pytest.raises(InputError) as refusal:
        registry.check_address(address)
    assert "hush" not in str(refusal.value)


@pytest.mark.slow
@pytest.mark.parametrize(("language", "user"), [("python", "root"), ("typescript", "tester")])
def test_only_the_real_fix_resolves_and_the_work_is_given_back(verdicts, language, user):
    said = verdicts(
        language,
        "git status --porcelain; git rev-list --all --count",
        f"{TEST}; echo $?",
        f"{SOLVE}; echo x > notes; rm README.md; echo broken > .git/HEAD; sleep 600 &",
        f"before=$({LISTING}); cd /; bash -uxo pipefail {SCRIPTS}/test.sh; echo $?",
        f'[ "$before" = "$({LISTING})" ] && kill $! && echo same',
        user=user,
    )
    assert said == ["1", "failed", "1", "resolved", "0", "same"]


@pytest.mark.slow
def test_an_agent_can_run_the_tests_in_a_login_shell(verdicts):
    command = "bash -lc 'cd /testbed && {} >&2 && git status --porcelain'; echo $?"
    assert verdicts("python", command.format("python -m pytest")) == ["0"]
    assert verdicts("typescript", command.format("npx vitest run")) == ["0"]


@pytest.mark.slow
def test_a_runner_need_not_wait_for_a_container_to_stop(engine, small_images):
    stops = {engine.inspect_image(name)["Config"]["StopSignal"] for name in small_images.values()}
    assert stops == {"SIGKILL"}


@pytest.mark.slow
def test_forced_passes_do_not_resolve(verdicts):
    hide = "echo conftest.py >> .gitignore; cp conftest.py /task"
    assert verdicts("python", FORCE_PASSES, TEST, hide, TEST) == ["policy", "failed"]


@pytest.mark.slow
def test_installed_packages_cannot_be_changed(verdicts):
    change = "echo >> node_modules/vitest/package.json"
    nearer = "node_modules/vitest/node_modules/chai"
    add = f"mkdir -p {nearer}; echo broken > {nearer}/package.json"
    assert verdicts("typescript", f"({change}) || echo refused", SOLVE, add, TEST) == ["refused", "resolved"]
    assert verdicts("typescript", SOLVE, change, TEST, user="root") == ["policy"]


@pytest.mark.slow
def test_odd_text_stays_text_and_tests_cannot_print(verdicts, tasks):
    path = "tests/test_$(touch ran) 'é`.py"
    body = [
        "import contextlib, glob",
        "def test_it():",
        "    for stream in glob.glob('/proc/1/fd/1'):",
        "        with contextlib.suppress(OSError), open(stream, 'w') as file:",
        "            file.write('forged\\n')",
    ]
    added = f"diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\t\n@@ -0,0 +1,5 @@\n"
    changes = {
        "repo": "a'b\"; $(touch ran)\nEND_OF_DATA",
        "test_patch": added + "".join(f"+{line}\n" for line in body),
        "FAIL_TO_PASS": (f"{path}::test_it",),
        "PASS_TO_PASS": (),
    }
    said = verdicts(
        "python", TEST, "git status --porcelain", user="root", then='echo "is $verdict"', **changes
    )
    assert said == ["is resolved"]


@pytest.mark.slow
def test_script_of_another_task_is_no_verdict(verdicts):
    assert verdicts("python", TEST, snapshot_id="other") == ["infra"]


def saved_files(engine, image, layers):
    """The image's settings and history, and each file of its topmost layers."""
    with tarfile.open(fileobj=io.BytesIO(b"".join(engine.get_image(image)))) as saved:
        [manifest] = json.load(saved.extractfile("manifest.json"))
        yield "history", saved.extractfile(manifest["Config"]).read()
        for name in manifest["Layers"][-layers:]:
            with tarfile.open(fileobj=saved.extractfile(name)) as layer:
                yield from ((each.name, layer.extractfile(each).read()) for each in layer if each.isfile())


@pytest.mark.slow
def test_rebuild_from_a_copy_has_the_same_packages_and_no_secret(
    engine, small_store, small_images, tasks, warm_home, tmp_path
):
    task, token = tasks["python"], f"planted{uuid.uuid4().hex}"
    pull(Store(small_store).latest(), tmp_path / "copy")
    # Nothing is installed in this home, and a base of its own shares no layer that was made without the token.
    (warm_home / "dependencies").unlink()
    base = f"localhost/{uuid.uuid4().hex}:base"
    (tmp_path / "mark").write_text(base)
    Layers(engine, BASE).add(BASE, [Upload(tmp_path / "mark", "/mark")], base, {})
    (tmp_path / "fixmine.toml").write_text(f'[docker]\nbase_image = "{base}"\n')
    bundle = os.environ.get("SSL_CERT_FILE") or "/etc/ssl/certs/ca-certificates.crt"
    shutil.copy(bundle, tmp_path / "bundle")
    with (tmp_path / "bundle").open("a") as file:
        file.write(f"\n# {token}\n")
    (tmp_path / "netrc").write_text(f"machine index.invalid login me password {token}\n")
    secrets = {
        "SSL_CERT_FILE": tmp_path / "bundle",
        "NETRC": tmp_path / "netrc",
        "UV_INDEX_OURS_PASSWORD": token,
    }
    try:
        where = ("--store", tmp_path / "copy", "--config", tmp_path / "fixmine.toml")
        built = fixmine("images", "build", "latest", "--task", task.instance_id, "--json", *where, **secrets)
        assert built.returncode == 0, built.stderr
        assert any((warm_home / "dependencies").iterdir())
        [made] = json.loads(built.stdout)["images"]
        listing = (
            "cd /opt/fixmine; ls -d dependencies/*/lib/*/site-packages/*-info; git -C /testbed rev-parse @"
        )
        first, second = (
            run_in(engine, name, listing, {}) for name in (small_images[task.instance_id], made["image"])
        )
        assert first == second
        assert b"pytest-" in first.stdout
        added = [
            max((line[1:] for line in file.text.splitlines() if line[:1] == "+" != line[1:2]), key=len)
            for file in diffs.parse(task.patch + task.test_patch)
        ]
        banned = [text.encode() for text in (token, task.fix_commit, str(warm_home), *added)]
        files = {}
        for name, data in saved_files(engine, made["image"], layers=0):
            files[name] = [text for text in banned if text in data]
            assert not files[name], name
        assert "task/repo/pyproject.toml" in files
        assert not [name for name in files if name.startswith(("downloads/", "home/tester/"))]
    finally:
        ours = engine.inspect_image(base)["RootFS"]["Layers"]
        for each in pruning.everything(engine):
            if each.kind == "image" and layers_of(engine, each.name)[: len(ours)] == ours:
                pruning.remove(engine, each)
        engine.remove_image(base, noprune=True)


def layers_of(engine, name):
    return [layer for _ in engine.images(name) for layer in engine.inspect_image(name)["RootFS"]["Layers"]]


@pytest.fixture
def private_registry(tmp_path):
    """The address of a registry that lets in `me`, with the password `hush`."""
    if not shutil.which("docker-registry"):
        unavailable("docker-registry is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    (tmp_path / "users").write_text("me:$2b$04$UZvAk0GERAA3E/4BUcIQRuVdj0CWAARbKGt96c.wmVpkMGLjO0waK\n")
    settings = {
        "version": "0.1",
        "storage": {"inmemory": {}},
        "http": {"addr": address},
        "auth": {"htpasswd": {"realm": "test", "path": str(tmp_path / "users")}},
    }
    (tmp_path / "registry.yml").write_text(json.dumps(settings))
    command = ["docker-registry", "serve", tmp_path / "registry.yml"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", int(address.partition(":")[2]))) == 0:
                        break
                time.sleep(0.05)
            yield address
        finally:
            server.kill()


@pytest.fixture
def tiny(engine):
    """Makes images of one small file, and removes them afterwards."""
    names = []

    def make(name, label="task"):
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            archive.addfile(tarfile.TarInfo(uuid.uuid4().hex))
        repository, _, tag = name.rpartition(":")
        engine.import_image_from_data(
            packed.getvalue(), repository, tag, [f"LABEL fixmine={label}"] if label else []
        )
        names.append(name)
        return name

    yield make
    for name in names:
        pruning.remove(engine, pruning.Leftover("image", name))


@pytest.mark.slow
def test_push_needs_a_login_and_pins_by_digest(engine, small_store, tasks, private_registry, tiny, tmp_path):
    task, base, out = tasks["python"], uuid.uuid4().hex, tmp_path / "images.json"
    (tmp_path / "fixmine.toml").write_text(
        f'[docker]\nbase_image = "{base}"\nregistry = "{private_registry}/team"\n'
    )
    where = ("--store", small_store, "--config", tmp_path / "fixmine.toml", "--out", out)

    def push():
        return fixmine("images", "push", "latest", "--task", task.instance_id, *where, DOCKER_CONFIG=tmp_path)

    assert "images build" in push().stderr
    # Compressing a real image takes half a minute, and shows no more.
    name = tiny(images.image_name(task, base))
    refused = push()
    assert (refused.returncode, out.exists()) == (1, False)
    assert f"docker login {private_registry}" in refused.stderr
    (tmp_path / "config.json").write_text(json.dumps({"auths": {private_registry: {"auth": "bWU6aHVzaA=="}}}))
    pushed = push()
    assert pushed.returncode == 0, pushed.stderr
    [reference] = images.references([task], base, out).values()
    assert reference.startswith(f"{private_registry}/team/working@sha256:")
    image_id = engine.inspect_image(name)["Id"]
    engine.remove_image(name)
    engine.pull(reference, auth_config={"username": "me", "password": "hush"})
    assert engine.inspect_image(reference)["Id"] == image_id
    engine.remove_image(reference)


@pytest.mark.slow
def test_prune_keeps_the_version_and_what_is_not_ours(engine, small_store, small_images, tiny):
    tag = uuid.uuid4().hex
    old = tiny(f"localhost/fixmine/working:{tag}")
    others = [
        tiny(f"localhost/built-on-ours:{tag}"),
        tiny(f"localhost/fixmine/working:{tag}-theirs", label=""),
    ]

    def listed(*arguments):
        done = fixmine("images", "prune", *arguments, "--dry-run", "--json", "--store", small_store)
        return {each["name"] for each in json.loads(done.stdout)["removed"]}

    # Other tests are using this engine, so only our own image is really removed.
    kept, mine = set(small_images.values()), {old, *others, *small_images.values()}
    assert listed("latest") & mine == {old}
    assert listed("--all") & mine == {old, *kept}
    assert pruning.remove(engine, pruning.Leftover("image", old)) is None
    assert not engine.images(old)


def test_no_program_of_the_checkout_shadows_the_systems():
    path = "/opt/fixmine/toolchain/bin:/task/repo/node_modules/.bin:/usr/bin"
    assert checkout_last(path) == "/opt/fixmine/toolchain/bin:/usr/bin:/task/repo/node_modules/.bin"
