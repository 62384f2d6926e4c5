"""Celery's settings, which runs and workers must agree on."""

import importlib.util
import os
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode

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
    url = _with_certificate_check(url) if url.startswith("rediss://") else url
    return {**written, "broker_url": url, "result_backend": url}


def _with_certificate_check(url: str) -> str:
    """`ssl_cert_reqs` in the one spelling that Celery and redis-py share.

    Without it, Celery's broker would check no certificate, and its backend would refuse the URL.
    """
    server, _, query = url.partition("?")
    options = dict(parse_qsl(query))
    check = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if check not in ("required", "optional", "none"):
        raise InputError(
            f"`ssl_cert_reqs` in ${REDIS} is not required, optional or none; set one, or leave it out"
        )
    return f"{server}?{urlencode(options | {'ssl_cert_reqs': check}, safe='/')}"
