"""Let a project's `./mvnw` find the toolchain's Maven, where it would otherwise download one."""

import functools
import re

from fixmine.languages._contract.ecosystem import Subject
from fixmine.languages._tree_paths import joined

SCRIPT = '#!/bin/sh\nexec mvn "$@"\n'


def place(subject: Subject, folder: str) -> str:
    """The folder below `wrapper/dists` in which the script looks. Empty if the project has none."""
    text = subject.text(joined(folder, ".mvn/wrapper/maven-wrapper.properties"))
    if not (found := re.search(r"(?m)^distributionUrl\s*=\s*(\S*/([\w.-]+?)(?:-bin)?\.zip)\s*$", text)):
        return ""
    # The script computes Java's hash of the URL.
    number = functools.reduce(lambda total, letter: (total * 31 + ord(letter)) % (1 << 32), found[1], 0)
    return f"{found[2]}/{number:x}"
