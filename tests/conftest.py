import os

import pytest
from hypothesis import settings

os.environ["GX_ANALYTICS_ENABLED"] = "false"
os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test touches the user's own cache."""
    path = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("FIXMINE_HOME", str(path))
    return path
