"""The parts of a test's id. The grader's program uses this too, so it needs only the standard library."""

import re
from collections.abc import Iterable


class TestId(str):
    """A test's id as a driver reports it: the file's path, `::`, and the test's name in that file.

    The name may nest with `::`, have parameters in brackets, and have subtests after ` > `, as in
    `tests/test_tax.py::TestRates::test_rounding[eur]` and `tax.test.ts::rates > rounds half up`. A name
    with no blank that starts with a word and `/`, as `TestRates/half_up` does, has its subtests after each `/`.
    It is a `str`, so it compares, hashes and is stored as the plain id.
    """

    __slots__ = ()
    # Keeps pytest from collecting it wherever a test module imports it.
    __test__ = False

    @property
    def file(self) -> str:
        """The path before the first `::`. An id without one is all file."""
        return self.partition("::")[0]

    @property
    def name(self) -> str:
        """Everything after the file."""
        return self.partition("::")[2]

    @property
    def parts(self) -> tuple[str, ...]:
        """The name without its parameters, split at `::`, such as `("TestRates", "test_rounding")`."""
        return tuple(self.name.partition("[")[0].split("::"))

    @property
    def function(self) -> str:
        """The bare name of the test's function: `rounds` for `TaxTest.rounds(int)` or `rounds/half_up`."""
        return re.split(r"::|\.", re.split(r"[/\[(]", self.name)[0])[-1]

    @property
    def parameters(self) -> str:
        """What follows the last `[` of a name that ends in `]`, without that; else empty."""
        _, bracket, rest = self.name.rpartition("[")
        return rest[:-1] if bracket and rest.endswith("]") else ""

    @property
    def without_parameters(self) -> "TestId":
        """The id that all cases of a parametrized test share. Brackets in the file's path stay."""
        file, separator, name = self.partition("::")
        return TestId(file + separator + name.partition("[")[0])

    @property
    def parents(self) -> tuple["TestId", ...]:
        """The ids of the tests that this is a subtest of, outermost first."""
        mark = "/" if re.fullmatch(r"\w+/\S*", self.name) else " > "
        marks = re.compile(f"(?={mark})").finditer(self, len(self.file))
        return tuple(TestId(self[: found.start()]) for found in marks)

    def is_named(self, name: str) -> bool:
        """Whether the id ends in exactly this name, directly in its file or nested with `::`."""
        return self.endswith(f"::{name}")

    def with_file(self, file: str) -> "TestId":
        """The id of the same test after its file has moved."""
        return TestId(file + self.removeprefix(self.file))


def file_of(test: str) -> str:
    """`TestId(test).file`, for use with `map`."""
    return TestId(test).file


def files_of(tests: Iterable[str]) -> tuple[str, ...]:
    """The files that these tests are in, sorted."""
    return tuple(sorted(set(map(file_of, tests))))
