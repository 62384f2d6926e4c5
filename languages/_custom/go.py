"""Support for Go: map import paths to folders, and warm the build cache."""

import posixpath
import re

from fixmine.languages._contract.ecosystem import Subject
from fixmine.languages._custom.manifests import manifests

# Go ships its library as source. A test of nothing compiles and vets the part that most tests need.
WARM_UP = r"""
go telemetry off 2>/dev/null
mkdir /tmp/warm && cd /tmp/warm && go mod init warm || exit
echo 'package warm' > warm_test.go
for name in testing bufio context encoding/json encoding/xml log os/exec regexp text/template; do
    echo "import _ \"$name\"" >> warm_test.go
done
go test .
"""


def modules(subject: Subject) -> dict[str, str]:
    """The folder of each module, by its import path."""
    return {
        found[1]: posixpath.dirname(path) or "."
        for path in manifests(subject.tree)
        if posixpath.basename(path) == "go.mod"
        and (found := re.search(r'(?m)^\s*module\s+"?([^\s"]+)', subject.text(path)))
    }
