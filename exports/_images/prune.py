"""Remove fixmine's images and volumes from a Docker engine, and nothing else."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

import docker
from docker.errors import APIError, NotFound

from fixmine.environments.runtimes.docker import engine
from fixmine.environments.runtimes.docker.layers import NAMESPACE


@dataclass(frozen=True)
class Leftover:
    """An image's name, or a volume's."""

    kind: Literal["image", "volume"]
    name: str


def other_task_images(api: docker.APIClient, kept: Collection[str], splits: Iterable[str]) -> list[Leftover]:
    """The task images of these splits, but for those named in `kept`."""
    prefixes = tuple(f"{NAMESPACE}/{split}:" for split in splits)
    return [each for each in _images(api) if each.name.startswith(prefixes) and each.name not in kept]


def everything(api: docker.APIClient) -> list[Leftover]:
    """Task images, the layers below them, and cache volumes."""
    with engine.wrap_errors("list the volumes"):
        volumes = api.volumes(filters={"label": engine.LABEL})["Volumes"] or []
    return [*_images(api), *(Leftover("volume", volume["Name"]) for volume in volumes)]


def remove(api: docker.APIClient, leftover: Leftover) -> str | None:
    """Returns the reason if it cannot be removed. Nothing is forced, and an image keeps its other names."""
    with engine.wrap_errors(f"remove {leftover.name}"):
        try:
            if leftover.kind == "image":
                api.remove_image(leftover.name, noprune=True)
            else:
                api.remove_volume(leftover.name)
        except NotFound:
            pass
        except APIError as error:
            return str(error.explanation)
    return None


def _images(api: docker.APIClient) -> list[Leftover]:
    """An image that someone builds on ours inherits the label, so the name has to be ours too."""
    with engine.wrap_errors("list the images"):
        found = api.images(filters={"label": engine.LABEL})
    parents = {image["Id"]: image.get("ParentId") for image in found}

    def depth(image_id: str | None) -> int:
        return 1 + depth(parents[image_id]) if image_id in parents else 0

    # An image cannot be removed before those that are built on it.
    ordered = sorted(found, key=lambda image: (-depth(image["Id"]), -image["Size"]))
    names = (name for image in ordered for name in image["RepoTags"] or ())
    return [Leftover("image", name) for name in names if name.startswith(f"{NAMESPACE}/")]
