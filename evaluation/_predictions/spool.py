"""Keep a long sequence on disk, and load its items on demand to save memory."""

import os
import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar, overload

from fixmine._storage.home import home

Item = TypeVar("Item")


class LazySequence(Sequence[Item]):
    """What `load` gives for each of these numbers."""

    def __init__(self, numbers: Sequence[int], load: Callable[[int], Item]) -> None:
        self._numbers, self._load = numbers, load

    def __len__(self) -> int:
        return len(self._numbers)

    @overload
    def __getitem__(self, index: int) -> Item: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[Item]: ...

    def __getitem__(self, index: int | slice) -> Item | Sequence[Item]:
        if isinstance(index, slice):
            return LazySequence(self._numbers[index], self._load)
        return self._load(self._numbers[index])


def spool(items: Iterable[Item]) -> Sequence[Item]:
    """The items, in a file with no name that lasts as long as the result. Threads may share it."""
    # The system's temporary folder is often in memory.
    home().mkdir(parents=True, exist_ok=True)
    file = tempfile.TemporaryFile(dir=home())  # noqa: SIM115
    offsets = [0]

    def load(number: int) -> Item:
        start, end = offsets[number : number + 2]
        item: Item = pickle.loads(os.pread(file.fileno(), end - start, start))
        return item

    weakref.finalize(load, file.close)
    for item in items:
        offsets.append(offsets[-1] + file.write(pickle.dumps(item)))
    file.flush()
    return LazySequence(range(len(offsets) - 1), load)
