"""Stratified sampling with at most one task per cluster. Hashes and integers make it reproducible."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from fractions import Fraction
from statistics import NormalDist
from typing import Literal

from fixmine.cache import digest
from fixmine.corpus._splitting.assign_holdout import Member
from fixmine.corpus._splitting.balance import StratumKey

Allocation = Literal["proportional", "equal"]


def stratum_of(member: Member) -> StratumKey:
    return member.repo, member.change_type


def cluster_of(member: Member) -> str:
    return member.cluster_id or member.instance_id


def sample(pool: Iterable[Member], size: int, seed: int, allocation: Allocation) -> list[Member]:
    """`size` tasks in order of id; fewer only if the pool has fewer clusters."""
    tasks: Counter[StratumKey] = Counter()
    choices: dict[str, dict[StratumKey, Member]] = defaultdict(dict)
    for member in sorted(pool, key=lambda m: (_hash(seed, "task", m.patch_id), m.instance_id)):
        tasks[stratum_of(member)] += 1
        choices[cluster_of(member)].setdefault(stratum_of(member), member)
    # A repository's strata stay side by side, so that rounding keeps its total too.
    order = sorted(tasks, key=lambda key: (_hash(seed, "repo", key[0]), _hash(seed, "stratum", key)))
    weights = {key: tasks[key] if allocation == "proportional" else 1 for key in order}
    quotas = _quotas(weights, size, _hash(seed, "offset"))
    matching = _ClusterMatching(
        {name: choices[name] for name in sorted(choices, key=lambda c: _hash(seed, "cluster", c))}
    )

    def priority(place: int, drawn: int) -> tuple[bool, Fraction, int, int]:
        """Quotas come first. What a stratum cannot supply then goes to the one furthest behind its share."""
        key = order[place]
        return drawn >= quotas[key], Fraction(2 * drawn + 1, weights[key]), place, drawn

    queue = sorted(priority(place, 0) for place in range(len(order)))
    while queue and len(matching.owners) < size:
        *_, place, drawn = heapq.heappop(queue)
        if matching.take(order[place], set()):
            heapq.heappush(queue, priority(place, drawn + 1))
    return sorted((choices[name][key] for name, key in matching.owners.items()), key=lambda m: m.instance_id)


def margin_of_error(size: int) -> float:
    """Half the width of the 95% Wilson interval at its widest, which is at a rate of one half."""
    z = NormalDist().inv_cdf(0.975)
    return z / (2 * math.sqrt(size + z * z))


def _hash(seed: int, *parts: object) -> int:
    return int(digest("draw", seed, *parts), 16)


def _quotas(weights: Mapping[StratumKey, int], size: int, offset: int) -> dict[StratumKey, int]:
    """Each stratum's share, rounded up or down at random so that a small stratum can still be drawn."""
    total = sum(weights.values())
    quotas, carried = {}, offset % (total or 1)
    for key, weight in weights.items():
        quotas[key], carried = divmod(carried + weight * size, total)
    return quotas


class _ClusterMatching:
    """A bipartite matching, which gives each cluster to at most one of the strata that it has a task in."""

    def __init__(self, clusters: Mapping[str, Iterable[StratumKey]]) -> None:
        self.owners: dict[str, StratumKey] = {}
        self._clusters = clusters
        self._untried: dict[StratumKey, list[str]] = defaultdict(list)
        for name in reversed(list(clusters)):
            for key in clusters[name]:
                self._untried[key].append(name)
        # For each stratum, the clusters that it could use, by their owner. A dict keeps order; a set would not.
        self._taken: dict[StratumKey, dict[StratumKey, dict[str, None]]] = defaultdict(dict)

    def take(self, key: StratumKey, asked: set[StratumKey]) -> bool:
        """Give a stratum one more cluster: a free one, or one whose owner can find another."""
        untried = self._untried[key]
        while untried:
            if (name := untried.pop()) not in self.owners:
                self._give(name, key)
                return True
        asked.add(key)
        for owner, names in list(self._taken[key].items()):
            if names and owner not in asked and self.take(owner, asked):
                self._give(next(reversed(names)), key)
                return True
        return False

    def _give(self, name: str, key: StratumKey) -> None:
        for user in self._clusters[name]:
            if name in self.owners:
                del self._taken[user][self.owners[name]][name]
            self._taken[user].setdefault(key, {})[name] = None
        self.owners[name] = key
