import pytest

from fixmine.diffs import parse, touched

pytestmark = pytest.mark.slow

LINES = "".join(f"line_{number} = {number}\n" for number in range(30))


def test_tests_are_told_from_source_by_whole_names(repo):
    names = ["src/appTestCases/input.txt", "src/contest.py", "src/latest/api.py", "CHANGES.md"]
    repo.commit("Fix", dict.fromkeys(names, "a = 1\n"))
    (candidate,) = repo.mine().candidates
    assert (touched(candidate.test_patch), touched(candidate.patch)) == ({names[0]}, set(names[1:]))


def test_the_base_is_where_main_stood_at_the_merge(repo):
    repo.commit("Add", {"src/a.py": LINES})
    repo.git("checkout", "-qb", "topic")
    repo.commit("Fix", {"src/a.py": LINES + "last = 1\n", "tests/test_a.py": "a()\n"})
    repo.git("checkout", "-q", "main")
    base = repo.commit("Move on", {"src/a.py": "first = 1\n" + LINES})
    repo.merge("topic", "Merge branch 'topic'")
    (candidate,) = repo.mine().candidates
    assert (candidate.base_commit, candidate.title) == (base, "Fix")
    repo.assert_reproduces(candidate)


def test_awkward_files_are_reproduced_exactly(repo):
    latin = b"# caf\xe9\n" + LINES.encode()
    before = {"src/crlf.py": b"a = 1\r\n", "src/latin.py": latin, "src/run.sh": "run\n", "src/old.py": LINES}
    before |= {"src/é out.py": "moved = 1\n" * 9 + "end", "tests/in.bin": b"\1\0" * 99, "src/empty.py": ""}
    repo.commit("Add", {**before, "src/link": "text\n", "test": "a script\n", "src/gone.bin": b"\0gone"})
    after = {"src/crlf.py": b"a = 2\r\n", "src/latin.py": latin + b"z = 1\n", "src/new.py": LINES}
    after |= {"tests/é in.py": before["src/é out.py"], "src/out.bin": before["tests/in.bin"]}
    after |= {"tests/__init__.py": "", "tests/a b.png": bytes(range(256)), "src/end.py": "end = 1"}
    gone = ["src/old.py", "src/é out.py", "tests/in.bin", "src/empty.py", "src/link", "test", "src/gone.bin"]
    repo.write(dict.fromkeys(gone))
    (repo.path / "src/link").symlink_to("new.py")
    (repo.path / "src/run.sh").chmod(0o755)
    repo.commit("Fix", {**after, "test/a.py": "a()\n", "src/caf\udce9.py": "b = 1\n"})
    candidate = repo.mine().candidates[0]
    repo.assert_reproduces(candidate)
    assert {path.partition("/")[0] for path in touched(candidate.patch)} == {"src"}
    assert {path.partition("/")[0] for path in touched(candidate.test_patch)} == {"test", "tests"}
    assert "GIT binary patch" in {file.path: file.text for file in parse(candidate.patch)}["src/latin.py"]


def test_submodules_and_lfs_pointers_are_kept_as_they_are(repo):
    (repo.path / "src/vendor").mkdir(parents=True)
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},src/vendor")
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 9\n"
    repo.write({"tests/big.bin": pointer})
    repo.fix("a")
    (candidate,) = repo.mine().candidates
    assert "src/vendor" in touched(candidate.patch)
    repo.assert_reproduces(candidate)


def test_no_setting_or_attribute_changes_a_result(repo, tmp_path, monkeypatch):
    repo.commit("Attributes", {".gitattributes": "tests export-ignore\n*.py -diff export-subst eol=crlf\n"})
    fix = repo.fix("a")
    expected = repo.mine()
    assert "+def a():\n" in expected.candidates[0].patch
    repo.git("replace", fix, f"{fix}^")
    (tmp_path / ".gitconfig").write_text("[diff]\nnoprefix\nexternal = false\n[core]\nautocrlf\nabbrev = 5\n")
    variables = {"HOME": tmp_path, "FIXMINE_HOME": tmp_path / "other", "GIT_DIR": tmp_path / "none"}
    variables |= {"GIT_DIFF_OPTS": "-u9", "GIT_OBJECT_DIRECTORY": tmp_path, "GIT_CONFIG_COUNT": "x"}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    assert repo.mine() == expected
