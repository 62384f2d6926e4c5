import uuid

import pytest

from fixmine.cache import Cache
from fixmine.corpus.store import Store


@pytest.fixture
def cache(home):
    return Cache()


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture(params=["folder", "memory"])
def any_store(request, tmp_path):
    # The folder's name means something to fsspec's globs and chains.
    store = Store(tmp_path / "a [b]*::c" if request.param == "folder" else f"memory://{uuid.uuid4().hex}")
    yield store
    store.files.clear("")
