import pytest

from support.repos import Repo
from support.single_fix import BASE, UNGATED


class Shop(Repo):
    """The cheapest repository that there is, with any number of unrelated fixes to make."""

    def __init__(self, path):
        super().__init__(path)
        bugs = {f"{path.name}_{n}.py": f"def price():\n    return -{n}\n" for n in range(1, 5)}
        self.commit("Start", {**BASE, **bugs})
        self.fixes = 0

    def merge_fix(self, seconds=0):
        """Merge a pull request whose test takes this long, and return its task's id."""
        self.fixes += 1
        number, module = self.fixes, f"{self.path.name}_{self.fixes}"
        test = (
            f"import time\n\nfrom {module} import price\n\n\ndef test_price():\n    time.sleep({seconds})\n"
        )
        self.git("switch", "-q", "-c", module)
        self.commit(
            f"Make the price positive\n\n`{module}.price()` gives a refund where it should charge {number}.",
            {
                f"{module}.py": f"def price():\n    return {number}\n",
                f"tests/test_{module}.py": f"{test}    assert price() == {number}\n",
            },
        )
        self.git("switch", "-q", "main")
        return (
            f"{self.path.name}-{self.merge(module, f'Merge pull request #{number} from dev/{module}')[:12]}"
        )


@pytest.fixture(scope="session")
def shop():
    return Shop


@pytest.fixture(scope="session")
def quick_tables():
    """The end of a config in which the gates are off and nothing is repeated."""
    gates = "".join(f'{gate} = "off"\n' for gate in UNGATED)
    return f"[validation]\nrepeats = 1\nsuspect_repeats = 2\nsuite_seconds = 600\n[gates]\n{gates}"
