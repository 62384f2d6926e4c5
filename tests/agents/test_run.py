"""`run` and `shell`, with agents that are shell commands."""

import hashlib
import json
import os
import pty
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace

import pyarrow.parquet as pq
import pytest

import fixmine
from fixmine.cache import Cache
from fixmine.corpus.store import Store
from fixmine.diffs import touched
from fixmine.errors import InputError
from fixmine.evaluation._patch_reviews import save_answer
from fixmine.settings import Agent, Settings
from support.repos import Repo
from support.results import answer, runs_in
from support.single_fix import BASE, FIX, MESSAGE, published, run_stages
from support.tasks import build

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("module_home")]

SOLVE = r"sed -i 's/prices\[1:\]/prices/' shop.py"
CLI = [sys.executable, "-m", "fixmine.cli"]


def rows_of(out):
    return {row["model_name_or_path"]: row for row in pq.read_table(out / "results.parquet").to_pylist()}


def kept(out, agent, name):
    [path] = out.glob(f"attempts/{agent}/*/1/{name}")
    return path.read_text()


def test_each_way_of_ending_has_its_status_and_verdict(shop, tmp_path):
    agents = {
        "edits": (SOLVE, "finished", "resolved"),
        "commits": (f"{SOLVE}; git checkout -qb work; git commit -qam Fix", "finished", "resolved"),
        "drops-git": (f"{SOLVE}; rm -rf .git", "finished", "resolved"),
        "leaves-a-server": (f"{SOLVE}; setsid sleep 900 &", "finished", "resolved"),
        "wrong": ("echo 'X = 1' >> shop.py", "finished", "failed"),
        "idle": ("python -m pytest -q; echo x > notes.log", "no-patch", "failed"),
        "crashes": (f"{SOLVE}; echo out of ideas >&2; exit 7", "crashed", "resolved"),
        "absent": ("no-such-agent", "crashed", "failed"),
    }
    given = [f"{name}={command}" for name, (command, _, _) in agents.items()]
    done = fixmine.run(shop[0].url, "latest", given, tmp_path)
    rows = rows_of(tmp_path)
    assert {name: (row["status"], row["verdict"]) for name, row in rows.items()} == {
        name: (status, verdict) for name, (_, status, verdict) in agents.items()
    }
    assert {name for name, row in rows.items() if "destructive-command" in row["warnings"]} == {"drops-git"}
    assert done.statuses["idle"] == {"no-patch": 1}
    assert rows["crashes"]["detail"].startswith("the agent exited with 7: out of ideas")
    assert rows["commits"]["model_patch"] == kept(tmp_path, "edits", "patch.diff")
    assert "1 passed" in kept(tmp_path, "idle", "agent.log")


def test_the_state_that_an_agent_leaves_its_files_in_does_not_cost_it_its_patch(shop, tmp_path):
    script = rf"""
        {SOLVE}
        git init -q inner; echo 1 > inner/kept.txt; printf '\0\377' > 'odd "é" name'; echo 1 > "$(printf 'a\nb')"
        mkfifo tests/.gitignore; ln -s /etc/passwd link; ln -sf /dev/zero "$FIXMINE_TRAJECTORY"
        chmod 000 shop.py tests /task; rm -r /dev/shm
    """
    fixmine.run(shop[0].url, "latest", [f"untidy={script}", "gone=rm -rf /task/repo"], tmp_path)
    untidy, gone = map(rows_of(tmp_path).get, ("untidy", "gone"))
    assert (untidy["status"], untidy["verdict"]) == ("finished", "resolved")
    assert touched(untidy["model_patch"]) == {"shop.py", "inner/kept.txt", 'odd "é" name', "a\nb", "link"}
    assert (gone["status"], gone["verdict"]) == ("crashed", "failed")
    assert "it removed the checkout" in gone["detail"]


def test_an_agent_has_its_database_and_its_patch_only_its_own_work(tmp_path):
    repo = Repo(tmp_path / "shop")
    repo.commit("Start", BASE)
    steps = ["redis-cli set migrated yes", "echo $RANDOM > generated.txt", "ln -s tests notes"]
    built = run_stages(repo, repo.commit(MESSAGE, FIX), repository={"services": ["redis:7"], "setup": steps})
    store = Store(tmp_path / "store")
    build(store, Cache(), [replace(published(built), recipe="0" * 64)], split={"holdout": 0})
    (tmp_path / "a.md").write_text("Be brief.")
    # It also replaces the folder that the steps were run with, which then cannot be cleaned up.
    script = f"redis-cli get migrated; ls generated.txt tests/a.md; {SOLVE}; "
    script += "for each in /tmp/steps-*; do rm -r $each && ln -s /usr $each; done"
    agents = [
        Agent(name="a", command=script, files={"notes/a.md": str(tmp_path / "a.md")}),
        Agent(name="b", command="true", files={"tests": str(tmp_path / "a.md")}),
    ]
    fixmine.run(store.url, "latest", ["a", "b"], out := tmp_path / "out", config=Settings(agents=agents))
    a, b = map(rows_of(out).get, "ab")
    assert kept(out, "a", "agent.log") == "yes\ngenerated.txt\ntests/a.md\n"
    assert (a["status"], a["verdict"], touched(a["model_patch"])) == ("finished", "resolved", {"shop.py"})
    assert (b["status"], "cannot add tests" in b["detail"]) == ("infra", True)


def test_an_agent_that_hangs_is_unresolved_whatever_its_patch_does(shop, tmp_path):
    fixmine.run(shop[0].url, "latest", f"a={SOLVE}; trap '' TERM; sleep 900", tmp_path, seconds=2)
    row = rows_of(tmp_path)["a"]
    assert (row["status"], row["verdict"]) == ("timeout", "failed")
    assert "+    return sum(prices)\n" in row["model_patch"]


@pytest.mark.parametrize("runtime", ["sandbox", "docker"])
def test_an_agent_gets_its_statement_and_nothing_of_the_fix(shop, tmp_path, monkeypatch, request, runtime):
    store, task = shop
    if runtime == "docker":
        request.getfixturevalue("engine")
    monkeypatch.setenv("OUR_SECRET", "not-for-the-agent")
    with socket.create_server(("127.0.0.1", 0)) as ours:
        script = f"""
            cat "$FIXMINE_STATEMENT"; env; git log --all --format='commit %s'; git status --short
            ls -d {store.url} "$FIXMINE_HOME" {os.environ["FIXMINE_HOME"]} 2>&1 | grep -c 'No such'
            echo "hidden: $(grep -rlF 'total([2, 3]) == 5' /task /opt/fixmine/pristine /opt/fixmine/d* /tmp ~)."
            echo "earlier: $(ls /tmp/mark ~/mark /task/mark 2>/dev/null)."; touch /tmp/mark ~/mark /task/mark
            python -c "import socket; socket.create_connection(('127.0.0.1', {ours.getsockname()[1]}))" 2>&1
            {SOLVE}
        """
        fixmine.run(store.url, "latest", [f"a={script}", f"b={script}"], tmp_path, runtime=runtime, jobs=1)
    for name, row in rows_of(tmp_path).items():
        log = kept(tmp_path, name, "agent.log")
        assert log.startswith(task.problem_statement)
        assert "commit Starting point\n3\nhidden: .\nearlier: .\n" in log
        assert "ConnectionRefusedError" in log
        assert "not-for-the-agent" not in log
        assert row["verdict"] == "resolved"


def test_added_files_reach_the_agent_and_the_manifest_but_not_the_patch(shop, tmp_path):
    (tmp_path / "notes.md").write_text(f"#!/bin/sh\n{SOLVE}")
    config = tmp_path / "fixmine.toml"
    config.write_text(
        '[[agent]]\nname = "told"\ncommand = "./AGENTS.md && cmp AGENTS.md ~/.notes && cat $FIXMINE_PROMPT"\n'
        'prompt = "Be brief. {statement}"\nfiles = { "AGENTS.md" = "notes.md", "~/.notes" = "notes.md" }\n'
    )
    out = tmp_path / "out"
    fixmine.run(shop[0].url, "latest", "told", out, config=config)
    row = rows_of(out)["told"]
    assert (row["status"], row["verdict"], "AGENTS" in row["model_patch"]) == ("finished", "resolved", False)
    assert kept(out, "told", "agent.log") == f"Be brief. {shop[1].problem_statement}"
    manifest = json.loads((out / "run.json").read_text())
    assert manifest["order"] == [shop[1].instance_id]
    assert manifest["budget"] == {"seconds": 1800, "max_cost_usd": None, "attempts": 1}
    assert sorted(manifest["agents"][0]["files"]) == ["AGENTS.md", "~/.notes"]
    assert str(tmp_path) not in json.dumps(manifest)
    (tmp_path / "notes.md").write_text("true")
    with pytest.raises(InputError, match="other agents"):
        fixmine.run(shop[0].url, "latest", "told", out, config=config)


def test_bytes_that_are_not_utf8_are_graded_and_an_edited_manifest_is_not_scored(shop, tmp_path):
    # The fix is right only if its one Latin-1 byte arrives as it is.
    source = r"# coding: latin-1\ndef total(prices):\n    return sum(prices) + ord('\351') - 233\n"
    fixmine.run(shop[0].url, "latest", f'a=printf "{source}" > shop.py', tmp_path)
    row = rows_of(tmp_path)["a"]
    assert (row["verdict"], r"ord('\udce9')" in row["model_patch"]) == ("resolved", True)
    assert runs_in(tmp_path)[0].conditions.budget["seconds"] == 1800
    manifest = json.loads((tmp_path / "run.json").read_text())
    for key, value in {"agents": [], "budget": {"seconds": 60}, "order": [], "results_sha256": None}.items():
        (tmp_path / "run.json").write_text(json.dumps(manifest | {key: value}))
        with pytest.raises(InputError, match="has been edited"):
            runs_in(tmp_path)


def test_a_card_sets_the_budget_and_is_recorded_and_an_agent_may_state_its_cost(shop, tmp_path):
    def costing(dollars):
        document = {
            "agent": {"name": "script", "version": "1"},
            "steps": [{"step_id": 1, "source": "agent", "message": "Done"}],
            "final_metrics": {"total_cost_usd": dollars},
        }
        return f"{SOLVE}; echo '{json.dumps(document)}' > $FIXMINE_TRAJECTORY"

    card, out = tmp_path / "card.toml", tmp_path / "out"
    card.write_text('claim = "Cheap"\n[budget]\nseconds = 70\nmax_cost_usd = 1\n')
    agents = [f"{name}={costing(cost)}" for name, cost in {"fair": 0.25, "dear": 3, "odd": -1}.items()]
    done = fixmine.run(shop[0].url, "latest", agents, out, card=card, seconds=70)
    assert {name: (row["cost_usd"], row["status"], row["verdict"]) for name, row in rows_of(out).items()} == {
        "fair": (0.25, "finished", "resolved"),
        "dear": (3, "over-budget", "failed"),
        "odd": (None, "finished", "resolved"),
    }
    assert done.usage["fair"].cost_usd == 0.25
    recorded = json.loads((out / "run.json").read_text())
    assert recorded["budget"] == {"seconds": 70, "max_cost_usd": 1, "attempts": 1}
    assert recorded["card"] == {
        "sha256": hashlib.sha256(card.read_bytes()).hexdigest(),
        "content": {"claim": "Cheap", "budget": {"seconds": 70, "max_cost_usd": 1}},
    }

    with pytest.raises(InputError, match="--seconds is 60, and the card has seconds = 70"):
        fixmine.run(shop[0].url, "latest", agents, tmp_path / "other", card=card, seconds=60)
    card.write_text(card.read_text() + "[floors]\nresolved = 0.1\n")
    with pytest.raises(InputError, match="holds a run with another claim card"):
        fixmine.run(shop[0].url, "latest", agents, out, card=card)
    recorded["card"]["content"]["floors"] = {"resolved": 0.1}
    (out / "run.json").write_text(json.dumps(recorded))
    with pytest.raises(InputError, match="has been edited"):
        runs_in(out)


def test_a_killed_run_resumes_without_repeating_an_attempt(shop, tmp_path):
    argv = [
        *CLI,
        "run",
        "latest",
        "--store",
        shop[0].url,
        "--out",
        tmp_path,
        "--jobs",
        "1",
        "--attempts",
        "2",
    ]
    argv += ["--agent", f"a={SOLVE}; date +%N; sleep 1"]
    with subprocess.Popen(argv, stderr=subprocess.DEVNULL) as process:
        while not list(tmp_path.glob("attempts/a/*/2/agent.log")):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(signal.SIGKILL)
    first = kept(tmp_path, "a", "agent.log")
    save_answer([tmp_path], answer("ana", 0, "accept"))
    done = subprocess.run([*argv, "--json"], capture_output=True, check=True)
    assert json.loads(done.stdout)["statuses"] == {"a": {"finished": 2}}
    assert kept(tmp_path, "a", "agent.log") == first
    scored = subprocess.run([*CLI, "score", tmp_path, tmp_path, "--pool", "--json"], capture_output=True)
    assert [run["attempts_per_task"] for run in json.loads(scored.stdout)["runs"]] == [2]
    with pytest.raises(InputError, match="holds a run with other agents"):
        fixmine.evaluate(shop[0].url, "latest", "gold", tmp_path)


def test_a_shell_reads_commands_from_a_pipe_and_keeps_their_patch(shop, tmp_path):
    argv = [*CLI, "shell", shop[1].instance_id, "--store", shop[0].url, "--patch", tmp_path / "p.diff"]
    done = subprocess.run(argv, input=f"ls tests\n{SOLVE}\nexit 3\n", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (3, "test_shop.py\n")
    assert "+    return sum(prices)\n" in (tmp_path / "p.diff").read_text()


def test_a_shell_whose_changes_cannot_be_taken_says_so(shop, tmp_path):
    argv = [*CLI, "shell", shop[1].instance_id, "--store", shop[0].url, "--patch", tmp_path / "p.diff"]
    done = subprocess.run(argv, input="rm -rf /task/repo", capture_output=True, text=True)
    assert (done.returncode, "it removed the checkout" in done.stderr) == (1, True)
    assert not (tmp_path / "p.diff").exists()


def test_a_shell_on_a_terminal_gets_one_of_its_own_and_its_ctrl_c(shop):
    ours, theirs = pty.openpty()
    argv = [*CLI, "shell", shop[1].instance_id, "--store", shop[0].url]

    def wait_for(text):
        seen = b""
        while text not in seen:
            seen += os.read(ours, 4096)

    with subprocess.Popen(argv, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        wait_for(b"(fixmine) /task/repo")
        os.write(
            ours, b"python -c 'import os, time; print(os.isatty(0) * 42, flush=True); time.sleep(900)'\n"
        )
        wait_for(b"42\r\n")
        os.write(ours, b"\x03")
        wait_for(b"(fixmine) /task/repo")
        os.write(ours, b"exit 5\n")
        assert process.wait() == 5
    os.close(ours)
