"""The programs that build and run a Go repository's tests inside the runtime."""

import glob
import json
from pathlib import Path

from fixmine.cache import digest
from fixmine.environments.lock import Lock
from fixmine.environments.runtimes._base import DRIVER, TASK, TOOLS
from fixmine.languages._contract.ecosystem import Driver
from fixmine.languages._go import flags
from fixmine.languages._go.inside.plan import Plan
from fixmine.languages._go.install import DROPPED, TEST2JSON
from fixmine.languages._go.modules import MANIFESTS
from fixmine.languages._go.variables import variables
from fixmine.languages._tree_paths import above, joined

_INSIDE = Path(__file__).with_name("inside")


def driver(lock: Lock) -> Driver:
    given, modules = flags.split(lock.test_args), lock.details["modules"]
    plan = Plan(
        modules=modules,
        outside_workspace=lock.details["outside_workspace"],
        build_flags=list(given.build),
        test_flags=list(given.test),
        test2json=TEST2JSON,
        base_cache=f"{TASK}/.go-build-{digest(modules)[:12]}",
        dropped=DROPPED,
    )
    # Every patch is built with the real fix's dependencies, since the hidden tests may import one that it adds.
    homes = {home for module in modules for home in above(joined(module, "go.mod"))}
    settings = {*lock.files, *(joined(home, name) for home in homes for name in (*MANIFESTS, "vendor"))}
    return Driver(
        folder=_INSIDE,
        setup=_command("set_up", plan),
        test=_command("run_tests", plan),
        variables=variables(lock),
        setup_variables={},
        build_inputs=(),
        runner_files=tuple(map(glob.escape, sorted(settings))),
        runner_sections={},
        plants=True,
    )


def _command(module: str, plan: Plan) -> tuple[str, ...]:
    """The driver's folder is imported as a package."""
    start = (
        f'import sys; sys.path.append("{DRIVER}/.."); from {Path(DRIVER).name}.{module} import main; main()'
    )
    return (f"{TOOLS}/bin/python", "-ISBXutf8", "-c", start, json.dumps(vars(plan)))
