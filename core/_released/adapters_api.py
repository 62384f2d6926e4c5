"""Released names of the command line whose work the API now does."""

from fixmine._api import doctor
from fixmine._api.arguments import SANDBOX_NOTE
from fixmine.cli import output
from fixmine.cli.options import Invocation


class Doctor(doctor.MachineChecker):
    def __init__(self, call: Invocation) -> None:
        super().__init__(call.store_url, call.config)

    findings = doctor.MachineChecker.run_checks


def _has_begun(progress: output.ProgressLine) -> bool:
    return "_bars" in vars(progress)


has_begun = property(_has_begun)


def note_runtime(asked: str, opened: str) -> None:
    if (asked, opened) == ("auto", "sandbox"):
        output.say(f"note: {SANDBOX_NOTE}", err=True)
