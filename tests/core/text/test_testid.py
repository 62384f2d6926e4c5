import json

import pytest

from fixmine._text.testid import TestId
from fixmine.cache import digest


@pytest.mark.parametrize(
    ("text", "file", "name", "function", "parameters"),
    [
        ("tests/test_a.py::test_b", "tests/test_a.py", "test_b", "test_b", ""),
        ("test_a.py::TestB::test_c[x::y.z-1]", "test_a.py", "TestB::test_c[x::y.z-1]", "test_c", "x::y.z-1"),
        ("app/[id]/a.test.ts::adds", "app/[id]/a.test.ts", "adds", "adds", ""),
        ("tax_test.go::TestRound/half_up", "tax_test.go", "TestRound/half_up", "TestRound", ""),
        ("TaxTest.java::acme.Tax.rounds(int)[2]", "TaxTest.java", "acme.Tax.rounds(int)[2]", "rounds", "2"),
        ("cases/[a]", "cases/[a]", "", "", ""),
    ],
)
def test_an_id_knows_its_parts(text, file, name, function, parameters):
    test = TestId(text)
    assert (test.file, test.name, test.function, test.parameters) == (file, name, function, parameters)


def test_the_cases_of_a_test_share_its_id_without_parameters_even_in_a_folder_with_brackets():
    test = TestId("app/[id]/test_a.py::TestB::test_c[x[0]::y]")
    assert test.without_parameters == "app/[id]/test_a.py::TestB::test_c"
    assert test.parts == ("TestB", "test_c")


def test_a_subtest_knows_the_tests_that_it_is_in():
    assert TestId("a.js::tax > rates > rounds").parents == ("a.js::tax", "a.js::tax > rates")
    assert TestId("a.js::tax").parents == ()
    assert TestId("x/a_test.go::TestTax/eur/low").parents == (
        "x/a_test.go::TestTax",
        "x/a_test.go::TestTax/eur",
    )
    assert TestId("a.js::in/out > rounds").parents == ("a.js::in/out",)
    assert TestId("a.py::test_path[a/b]").parents == ()


def test_only_a_whole_last_name_counts_as_a_test_s_name():
    ids = ["a.py::test_b", "a.py::Case::test_b", "a.py::my_test_b", "a.py::test_b[1]", "test_b"]
    assert [TestId(test).is_named("test_b") for test in ids] == [True, True, False, False, False]


def test_an_id_follows_its_file():
    assert TestId("a.py::test_b[a.py]").with_file("c.py") == "c.py::test_b[a.py]"
    assert TestId("a.py").with_file("c.py") == "c.py"


def test_an_id_is_stored_and_hashed_as_a_plain_string():
    text = "a.py::test_b[é]"
    assert json.dumps([TestId(text)]) == json.dumps([text])
    assert digest([TestId(text)]) == digest([text])
