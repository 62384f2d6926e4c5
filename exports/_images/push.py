"""Push task images to a registry, with the credentials that `docker login` keeps."""

import re
from contextlib import suppress

import docker
from docker.errors import APIError

from fixmine._text.redact import without_credentials
from fixmine.environments.runtimes.docker import engine
from fixmine.errors import FixmineError, InputError
from fixmine.exports._images.names import Pin

_HOST = r"(localhost|[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+|[A-Za-z0-9-]+(?=:\d)|\[[0-9a-fA-F:]+\])(:\d{1,5})?"
_ADDRESS = re.compile(rf"{_HOST}(/[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*)*")
_REFUSED = re.compile(r"(?i)unauthori[sz]ed|denied|auth.*(credentials|required)|\b40[13]\b")


def check_address(registry: str | None) -> str:
    """`HOST/PATH`. With no host, the engine would send a private image to a public registry."""
    address = (registry or "").strip().rstrip("/")
    if not address:
        raise InputError("name a registry with --registry HOST/PATH, or set `registry` in [docker]")
    if "@" in address:
        raise InputError("the registry's address takes no credentials or digest; use `docker login HOST`")
    if not _ADDRESS.fullmatch(address):
        raise InputError(
            f"{address!r} is not a registry's address; write HOST[:PORT]/PATH with a path in lower case, and "
            "no scheme or tag, as in registry.example.com/team/corpus"
        )
    return address


def push(api: docker.APIClient, image: str, registry: str) -> Pin:
    """Each split is a repository of its own, so that access can be granted apart."""
    split, _, tag = image.rpartition("/")[2].partition(":")
    repository = f"{registry}/{split}"
    with engine.wrap_errors(f"push to {repository}"):
        had_name = engine.image_id(api, f"{repository}:{tag}")
        api.tag(image, repository, tag)
        try:
            events = list(api.push(repository, tag, stream=True, decode=True))
        finally:
            if not had_name:
                with suppress(APIError):
                    api.remove_image(f"{repository}:{tag}", noprune=True)
    # The engine answers with success, and reports a failure among the progress events.
    errors = [event.get("error") or event.get("errorDetail", {}).get("message") for event in events]
    digests = re.findall(
        r"digest: (sha256:[0-9a-f]{64})", " ".join(event.get("status", "") for event in events)
    )
    if any(errors) or not digests:
        message = without_credentials(next(filter(None, errors), "it gave no digest"))
        host = registry.partition("/")[0]
        remedy = (
            f"run `docker login {host}`" if _REFUSED.search(message) else "check that the engine can reach it"
        )
        raise FixmineError(f"cannot push to {repository}: {message}; {remedy}")
    return Pin(image, f"{repository}@{digests[-1]}")
