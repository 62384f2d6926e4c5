"""Keep released names working, as `names.RELEASED` lists them. Nothing is imported until it is asked for."""

import functools
import importlib
import pkgutil
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from fixmine._released.names import RELEASED


def current_place(released: str) -> str:
    """Where `module:name` is now, in the same form."""
    module, _, name = released.partition(":")
    target = RELEASED.get(released, name)
    return target if ":" in target else f"{RELEASED.get(module) or module}:{target}"


def _rows_by_module() -> dict[str, list[str]]:
    """The rows that take effect when each module is imported."""
    rows: dict[str, list[str]] = {}
    for row in RELEASED:
        module, _, rest = row.partition(":")
        name = rest.partition("(")[0].partition(".")[0]
        if rest == name:
            owner = module if module in _PACKAGES else RELEASED.get(module) or module
        else:
            owner = current_place(f"{module}:{name}").partition(":")[0]
        if rest:
            rows.setdefault(owner, []).append(row)
    return rows


# An old package gets a module of its own, so that its old children never replace a new package's attributes.
_PACKAGES = {row.rpartition(".")[0] for row in RELEASED if ":" not in row} & RELEASED.keys()
_ROWS = _rows_by_module()


class Finder:
    """Gives a moved module under its old name, and gives a module the old names of its contents."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name in RELEASED:
            moved: Any = self
            return ModuleSpec(name, moved, is_package=name in _PACKAGES)
        others = (finder for finder in sys.meta_path if name in _ROWS and not isinstance(finder, Finder))
        spec = next(filter(None, (finder.find_spec(name, path) for finder in others)), None)
        if spec and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_add(module: ModuleType) -> None:
                execute(module)
                _add_released_names(module)

            loader.exec_module = execute_and_add
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        target = RELEASED[module.__name__]
        if target and module.__name__ not in _PACKAGES:
            sys.modules[module.__name__] = importlib.import_module(target)
            return
        if target:
            contents = vars(importlib.import_module(target))
            names = [name for name in contents if not name.startswith("_")]
            # A child that is imported later would take the place of a function of the same name.
            for name in (name for name in names if f"{module.__name__}.{name}" in RELEASED):
                importlib.import_module(f"{module.__name__}.{name}")
            vars(module).update({name: contents[name] for name in names})
        _add_released_names(module)


def _add_released_names(module: ModuleType) -> None:
    renamed = {}
    # Keywords first, so that a method's old name leads to the method that takes them.
    for row in sorted(_ROWS.get(module.__name__, ()), key=lambda row: "(" not in row):
        place, _, keyword = row.removesuffix(")").partition("(")
        old_module, _, path = place.partition(":")
        name, _, member = path.partition(".")
        if not (member or keyword):
            renamed[name] = current_place(row)
            continue
        name = current_place(f"{old_module}:{name}").partition(":")[2]
        thing = getattr(module, name)
        if not keyword:
            setattr(thing, member, _OldMember(RELEASED[row]))
        elif isinstance(thing, type):
            method = RELEASED.get(place, member) if member else "__init__"
            setattr(thing, method, _with_keyword(getattr(thing, method), keyword, RELEASED[row]))
            if not member:
                # A record's arguments are its attributes too.
                setattr(thing, keyword, _OldMember(RELEASED[row]))
        else:
            setattr(module, name, _with_keyword(thing, keyword, RELEASED[row]))
    otherwise = vars(module).get("__getattr__")

    def find(name: str) -> Any:
        if name in renamed:
            return pkgutil.resolve_name(renamed[name])
        if otherwise:
            return otherwise(name)
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    vars(module)["__getattr__"] = find


class _OldMember:
    """A class's old attribute: another of its attributes, or an adapter that `module:name` names."""

    def __init__(self, target: str) -> None:
        self._target = target

    def __get__(self, instance: object, owner: type) -> Any:
        if ":" in self._target:
            return pkgutil.resolve_name(self._target).__get__(instance, owner)
        return getattr(owner, self._target, self) if instance is None else getattr(instance, self._target)

    def __set__(self, instance: object, value: object) -> None:
        setattr(instance, self._target, value)


def _with_keyword(function: Callable[..., Any], old: str, new: str) -> Callable[..., Any]:
    """The function, taking either keyword. Its signature shows the old one, for programs that inspect it."""
    import inspect

    @functools.wraps(function, updated=())
    def either(*arguments: Any, **keywords: Any) -> Any:
        if old in keywords:
            keywords[new] = keywords.pop(old)
        return function(*arguments, **keywords)

    signature = inspect.signature(function)
    parameters = (
        each.replace(name=old) if each.name == new else each for each in signature.parameters.values()
    )
    vars(either)["__signature__"] = signature.replace(parameters=list(parameters))
    return either
