import pytest

from fixmine.cache import Cache
from fixmine.corpus.store import Store


@pytest.fixture
def cache(home):
    return Cache()


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")
