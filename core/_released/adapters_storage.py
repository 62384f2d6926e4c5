"""Released names for S3, statistics and predictions that the source no longer uses."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from fractions import Fraction
from pathlib import Path

from fixmine._storage.filesystem import FileInfo
from fixmine._storage.s3 import S3Files
from fixmine.evaluation._predictions.reader import Prediction, PredictionReader
from fixmine.evaluation._scoring.statistics import Estimate, paired, unpaired


class Bucket(S3Files):
    """`S3Files`, with the released names for `is_file` and `scan`."""

    def has(self, path: str) -> bool:
        return self.is_file(path)

    def walk(self, folder: str) -> Iterator[FileInfo]:  # type: ignore[override]
        return self.scan(folder)


def read_predictions(
    path: Path, known: Collection[str], warn: Callable[[str], None] = lambda warning: None
) -> list[Prediction]:
    return list(PredictionReader(known, warn).read(path, path.stem))


def paired_difference(differences: Sequence[Fraction]) -> Estimate:
    return paired(differences).estimate()


def paired_test(differences: Sequence[Fraction]) -> float:
    return paired(differences).p_value


def unpaired_test(*groups: tuple[float, int]) -> float:
    return unpaired(*groups).p_value


def unpaired_difference(one: Estimate, other: Estimate) -> Estimate:
    """Newcombe's (1998) interval, for a caller with two intervals and no counts. No p-value goes with it."""
    gap = one.value - other.value
    below = math.hypot(one.value - one.low, other.high - other.value)
    above = math.hypot(one.high - one.value, other.value - other.low)
    return Estimate(gap, gap - below, gap + above)
