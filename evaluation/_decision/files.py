"""Write the pages of `fixmine decide`, without overwriting anyone else's."""

import hashlib
import os
from pathlib import Path

from fixmine._storage.overwriting import check_replaceable, replacing

REPORT, PRIVATE_REPORT = "decision.html", "decision-private.html"


def write_reports(out: Path, report: str, private: str) -> tuple[Path, Path]:
    """Write both pages, or neither if one would replace a file of the user's. Only its owner may read the second."""
    paths = out / REPORT, out / PRIVATE_REPORT
    for path in paths:
        check_replaceable(path, _is_report, "--out")
    for path, page in zip(paths, (report, private), strict=True):
        with replacing(path) as file:
            if path.name == PRIVATE_REPORT and not path.exists():
                os.fchmod(file.fileno(), 0o600)
            file.write(_with_checksum(page.encode(errors="backslashreplace")))
    return paths


def _with_checksum(page: bytes) -> bytes:
    return page + f"<!-- fixmine decide, sha256 {hashlib.sha256(page).hexdigest()} -->\n".encode()


def _is_report(path: Path) -> bool:
    page = path.read_bytes()
    return page == _with_checksum(page.rpartition(b"<!--")[0])
