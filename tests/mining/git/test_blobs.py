import difflib
import hashlib
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from fixmine.diffs import FileDiff
from fixmine.languages._python.comments import docstrings
from fixmine.mining._git.blobs import Blobs
from fixmine.mining._git.changed_files import Side

LINES = st.sampled_from(['"""\n', "'''\n", '"""One."""\n', '# """\n', "f(\n", ")\n", "a\n", "b\r\n", "\n"])
PLAIN = st.lists(st.sampled_from(["x = 1\n", "y\n", "\n"]), max_size=3)


@settings(max_examples=200)
@given(st.lists(st.tuples(PLAIN, PLAIN, LINES), max_size=8), st.lists(LINES, max_size=1))
def test_an_older_version_and_its_docstrings_are_worked_out_from_the_newer(stretches, gone):
    before = gone + [line for old, _, same in stretches for line in (*old, same)]
    after = [line for _, new, same in stretches for line in (*new, same)]
    data = "".join(before).encode(), "".join(after).encode()
    old, new = (Side("a.py", "100644", hashlib.sha256(each).hexdigest(), "source") for each in data)
    blobs = Blobs(SimpleNamespace(read={new.id: data[1]}.get))
    blobs.rewind(old, new, FileDiff("a.py", "a.py", "".join(difflib.unified_diff(before, after))).edits)
    assert blobs.read(old) == data[0]
    for line in range(1, len(before) + 1):
        assert blobs.docstrings(old, [line]) == docstrings(data[0], [line])
