"""Open the Dagster instance that `fixmine build` and `fixmine ui` share, and start the UI."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

import dagster as dg

from fixmine._storage.home import home
from fixmine._waits import locked
from fixmine.assets.partitions import REPOSITORIES
from fixmine.errors import InputError
from fixmine.pipelines._local.links import make_dagster_importable, usable_path
from fixmine.pipelines._local.repair import repair_databases, repair_settings
from fixmine.settings import Settings

# To capture a run's output, Dagster takes the terminal away and starts helpers that print a trace on Ctrl-C.
_UNCAPTURED = {
    "compute_logs": {
        "module": "dagster.core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    }
}

_NOT_INHERITED = ("FIXMINE_CONFIG", "FIXMINE_CELERY")
# The limits are on tags, as a `fixmine build` that was killed leaves a run that would count for ever.
SETTINGS = """telemetry:
  enabled: false

# The dialog that asks for an e-mail address.
nux:
  enabled: false

concurrency:
  runs:
    max_concurrent_runs: -1
    tag_concurrency_limits:
      - key: fixmine/refresh
        limit: 2
      - key: dagster/backfill
        limit: 2

retention:
  sensor:
    purge_after_days:
      skipped: 1
      failure: 30
"""


def open_instance(settings: Settings) -> dg.DagsterInstance:
    """The instance, with telemetry off and a partition for each repository. Damaged files are replaced."""
    folder = home() / "dagster"
    folder.mkdir(parents=True, exist_ok=True)
    # Two processes that both find no database would both create its tables.
    with locked(folder / "opening.lock", "another command to open Dagster's databases"):
        repair_databases(folder)
        if (path := folder / "dagster.yaml").exists():
            repair_settings(path, SETTINGS)
        if not path.exists():
            (folder / "dagster.yaml.new").write_text(SETTINGS)
            (folder / "dagster.yaml.new").replace(path)
        try:
            instance = dg.DagsterInstance.local_temp(str(usable_path(folder)), overrides=_UNCAPTURED)
        except dg.DagsterInvalidConfigError as error:
            raise InputError(
                f"Dagster refuses {path}: {error.errors[0].message} Correct that file, or delete it"
            ) from None
        instance.add_dynamic_partitions(
            REPOSITORIES.name or "", [each.name for each in settings.repositories]
        )
    return instance


def serve_ui(settings: Settings, config: Path | None, port: int) -> NoReturn:
    """Become Dagster's web server and daemon, on loopback."""
    with open_instance(settings) as instance:
        folder = instance.root_directory
    variables = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED} | {
        "DAGSTER_HOME": folder,
        "DAGSTER_DISABLE_TELEMETRY": "1",
        "FIXMINE_HOME": str(home()),
        "FIXMINE_STORE": settings.store,
        **({"FIXMINE_CONFIG": str(config.absolute())} if config else {}),
    }
    if added := make_dagster_importable():
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [*added, variables.get("PYTHONPATH")]))
    # Dagster imports from the current folder and reads its .env, and that folder may be a mined repository.
    os.chdir(folder)
    # Dagster logs to standard output, which is for our results.
    os.dup2(2, 1)
    # Dagster handles SIGTERM as it finds SIGINT handled, and a script's background job ignores that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    command = [sys.executable, "-m", "dagster", "dev", "--host", "127.0.0.1", "--port", str(port)]
    os.execve(sys.executable, [*command, "-m", "fixmine.pipelines.definitions"], variables)
