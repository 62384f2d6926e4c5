"""Released names of the grader that fixmine itself no longer uses."""

from pathlib import Path

from fixmine.grading._harness.job import Programs, Reference
from fixmine.grading._harness.patch.checkout import FileChange, prepare_checkout


def lay(patch: str, reference: Reference, programs: Programs, root: Path) -> dict[str, FileChange]:
    """As `prepare_checkout`, giving only the changes."""
    return prepare_checkout(patch, reference, programs, root).changes
