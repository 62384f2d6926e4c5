"""Apply a claim card to results."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from fixmine._api import arguments, output_paths
from fixmine._api.arguments import Config, StrPath
from fixmine.corpus.store import Store
from fixmine.errors import InputError

if TYPE_CHECKING:
    from fixmine.evaluation._decision.decision import DecisionResult


def decide(
    card: StrPath,
    results: StrPath | Iterable[StrPath],
    *,
    out: StrPath | None = None,
    store: StrPath | None = None,
    config: Config = None,
) -> "DecisionResult":
    """Say which agents in `results` meet a claim card, and which is chosen. With `out`, write the reports there."""
    from fixmine.evaluation._decision.budget import hold_to
    from fixmine.evaluation._decision.card import read_card
    from fixmine.evaluation._decision.decision import apply_card
    from fixmine.evaluation._decision.provenance import find_clusters
    from fixmine.evaluation._scoring.reading import read_runs

    stated, recorded = read_card(Path(card))
    if not (paths := [Path(each) for each in arguments.to_tuple(results)]):
        raise InputError(
            "there are no results to decide on; name the --out folder of `fixmine run` or `grade`"
        )
    if out is not None:
        output_paths.check_out_folder(Path(out))
    settings = arguments.resolve_settings(config, store)

    def open_store() -> Store:
        return Store(settings.store)

    runs = read_runs(paths, open_store, pool=True)
    decision = apply_card(stated, recorded, runs, find_clusters(runs, open_store))
    if out is None:
        return decision

    from fixmine._agents.trajectory.steps import read_steps
    from fixmine.evaluation._decision.files import write_reports
    from fixmine.evaluation._decision.grid import grid
    from fixmine.evaluation._decision.report import decision_report

    rows = grid([hold_to(stated.budget, run) for run in runs], read_steps)
    report, private = write_reports(Path(out), decision_report(decision), decision_report(decision, rows))
    return replace(decision, report=report, private_report=private)
