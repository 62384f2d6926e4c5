import re
from pathlib import Path

import pytest

from fixmine.cache import KINDS, Cache, digest
from fixmine.records import DroppedTest

RECORD = DroppedTest("test_é", "varies")


@pytest.fixture(params=["file", "memory"])
def cache(request, tmp_path):
    return Cache(f"{request.param}://{tmp_path}")


def test_a_record_is_computed_once(cache):
    assert cache.remember("kind", "key", DroppedTest, lambda: RECORD) == RECORD
    assert cache.remember("kind", "key", DroppedTest, pytest.fail) == RECORD


def test_a_record_of_another_shape_is_absent(cache):
    cache.put("kind", "key", [1])
    assert cache.get("kind", "key", DroppedTest) is None
    with pytest.raises(FileNotFoundError, match="build again"):
        cache.need("kind", "key", DroppedTest)


def test_a_damaged_blob_is_absent_until_added_again(tmp_path):
    cache = Cache(str(tmp_path))
    key = cache.add_blob(b"whole")
    [file] = [path for path in tmp_path.rglob("*") if path.is_file()]
    file.write_bytes(b"who")
    assert cache.blob(key) is None
    assert cache.blob(cache.add_blob(b"whole")) == b"whole"


def test_digest_ignores_the_order_of_keys_alone():
    assert digest({"a": 1, "b": 2}) == digest({"b": 2, "a": 1})
    assert digest("a", "b") != digest("b", "a") != digest("ba")


def test_another_programs_entries_in_a_shared_folder_are_not_ours(cache):
    key = cache.add_blob(b"ours")
    cache.add_blob(b"Bazel's", "cas")
    assert [entry.path for entry in cache.entries()] == [f"blob/{key[:2]}/{key}"]


def test_every_kind_that_is_written_can_be_pruned():
    writes = re.compile(
        r'(?:\.(?:remember|_cached|_run_with_grader)\(|(?:cache|kept)\.(?:put|add)\(|record_inputs\([\w.]+,)\s*"([\w-]+)"'
    )
    folders = (
        "assets",
        "cli",
        "core",
        "corpus",
        "environments",
        "evaluation",
        "exports",
        "grading",
        "languages",
        "mining",
        "pipelines",
        "validation",
    )
    sources = (path for folder in folders for path in (Path(__file__).parents[2] / folder).rglob("*.py"))
    written = {kind for path in sources for kind in writes.findall(path.read_text("utf-8"))}
    assert {"run", "derived", "drafted", "forge-commits"} <= written
    assert written - KINDS == set()
