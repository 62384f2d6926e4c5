"""A store whose ledger has the reason of a plugin's gate."""

from dataclasses import replace

import fixmine
from fixmine.cache import Cache
from fixmine.corpus.store import Store
from support.gate_plugin import gate_plugin
from support.tasks import build, make_task, row_of


def test_it_is_explained_with_the_plugin_and_still_opens_without_it(cli):
    cache, store = Cache(), Store(str(cli.path / "corpus-store"))
    row = replace(row_of(make_task(cache, 2), "leak"), reason="no-todo", detail="its fix adds a TODO")
    with gate_plugin(cli.path / "site"):
        settings = {"gates": {"no-todo": "reject"}, "split": {"holdout": 0}}
        build(store, cache, [make_task(cache, 1)], [row], **settings)
        explained = cli("explain", row.fix_commit[:8]).out
    assert "rejected (no-todo): the change leaves work undone" in explained
    assert "finish the work" in explained

    assert "rejected (no-todo)\n  its fix adds a TODO" in cli("explain", row.fix_commit[:8]).out
    assert cli("versions").status == 0
    assert fixmine.load(cli.path / "corpus-store", "v1").num_rows == 1
