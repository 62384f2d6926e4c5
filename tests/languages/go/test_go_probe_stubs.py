"""What an observed run leaves out of a file of tests."""

from fixmine.languages._go.inside.probe_stubs import only_selected
from fixmine.languages._go.inside.sources import Source

TESTS = """package shop

func TestMain(m *testing.M) { m.Run() }
func TestChosen(t *testing.T) { TestCalled(t) }
func TestCalled(t *testing.T) { Pay() }
func TestOther(t *testing.T) {
	Pay() // }
}
"""


def test_a_test_that_is_neither_selected_nor_called_is_dead_code():
    sources = {"a_test.go": Source(TESTS)}
    assert only_selected(sources, ["a_test.go::TestChosen/row"]) == {
        "a_test.go": TESTS.replace("{\n\tPay() // }\n}", "{ if false {\n\tPay() // }\n}}")
    }
    assert only_selected(sources, None) == {}
