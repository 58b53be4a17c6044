"""Which numbers a chain of pairs connects. SciPy's DisjointSet would cost a decision more to import than to make."""

from collections import defaultdict
from collections.abc import Iterable


class Components:
    def __init__(self, pairs: Iterable[tuple[int, int]] = ()) -> None:
        self._parent: dict[int, int] = {}
        for pair in pairs:
            self.join(*pair)

    def root(self, item: int) -> int:
        """The same for all items of one component."""
        parent = self._parent
        while (above := parent.get(item, item)) != item:
            parent[item], item = parent.get(above, above), above
        return item

    def join(self, one: int, other: int) -> None:
        self._parent[self.root(other)] = self.root(one)

    def connects(self, one: int, other: int) -> bool:
        return self.root(one) == self.root(other)

    def grouped(self, items: Iterable[int]) -> list[list[int]]:
        groups = defaultdict(list)
        for item in items:
            groups[self.root(item)].append(item)
        return list(groups.values())
