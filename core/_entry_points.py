"""Load what other packages register with fixmine through their entry points."""

from importlib.metadata import entry_points
from typing import TypeVar

from fixmine.errors import InputError

T = TypeVar("T")


def registered(group: str, kind: type[T]) -> dict[str, T]:
    """The objects in an entry point group, in the order of their names. Each must be a `kind`."""
    found = {}
    for point in sorted(entry_points(group=group), key=lambda point: point.name):
        plugin = f"the plugin `{point.name} = {point.value}` in {group}"
        try:
            found[point.name] = point.load()
        except Exception as error:
            raise InputError(f"{plugin} does not load: {error}; fix or uninstall its package") from error
        if not isinstance(found[point.name], kind):
            raise InputError(f"{plugin} is not a {kind.__name__}; fix or uninstall its package")
    return found
