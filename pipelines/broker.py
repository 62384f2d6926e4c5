"""Celery's settings, which runs and workers must agree on."""

import importlib.util
import os
from pathlib import Path
from typing import Any

import yaml

from fixmine.config import read_text
from fixmine.errors import InputError

SETTINGS = "FIXMINE_CELERY"
REDIS = "FIXMINE_REDIS_URL"


def uses_celery() -> bool:
    return bool(os.environ.get(SETTINGS))


def celery_settings() -> dict[str, Any]:
    """The YAML file that $FIXMINE_CELERY names, with the Redis server of $FIXMINE_REDIS_URL."""
    if not importlib.util.find_spec("dagster_celery"):
        raise InputError("dagster-celery is not installed; install fixmine with its `celery` extra")
    path, url = os.environ.get(SETTINGS), os.environ.get(REDIS, "").strip()
    if not path:
        raise InputError(f"${SETTINGS} is not set; set it to the path of a copy of deploy/celery.yaml")
    if not url.startswith(("redis://", "rediss://")):
        raise InputError(f"${REDIS} is no Redis URL; set it like redis://:PASSWORD@HOST:6379/0")
    try:
        written = yaml.safe_load(read_text(Path(path)))
    except yaml.YAMLError:
        written = None
    if not isinstance(written, dict):
        raise InputError(f"{path} is not a YAML table of Celery's settings; start from deploy/celery.yaml")
    return {**written, "broker_url": url, "result_backend": url}
