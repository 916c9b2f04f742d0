"""The loops of a region, from its recorded edges."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cyclescope.extend import (
    Op,
    Scene,
    Transfer,
)


@dataclass(frozen=True)
class Loop:
    """Blocks go by their address."""

    header: int
    latch: int
    body: frozenset[int]
    rounds: int
    entries: int
    called: bool  # it opens its function, so no block leads into it


class Graph:
    """The recorded edges of the region, apart from calls and returns."""

    def __init__(self, scene: Scene) -> None:
        self.ops: dict[int, tuple[Op, ...]] = {}
        self.edges: dict[int, Counter[int]] = defaultdict(Counter)  # with their counts
        self.sources: dict[int, Counter[int]] = defaultdict(Counter)
        self.runs: Counter[int] = Counter()
        self.mixed: set[int] = set()  # blocks that an earlier pass made differ by link
        for link, was in zip(scene.flow.links, scene.recorded.links, strict=True):
            block, last = scene.flow.blocks[link.block], scene.recorded.blocks[was.block].ops[-1]
            if not scene.inside[link.context] or link.successor is None:
                continue
            self.runs[block.address] += link.count
            other = self.ops.get(block.address, block.ops)
            shorter, self.ops[block.address] = sorted((other, block.ops), key=len)
            if not block.ops or (
                other is not block.ops and not _is_part(shorter, self.ops[block.address])
            ):
                self.mixed.add(block.address)
            following = block.end if last.transfer is Transfer.CALL else link.successor
            if last.transfer is not Transfer.RETURN or following == block.end:
                self.edges[block.address][following] += link.count
                self.sources[following][block.address] += link.count

    def loops(self) -> Iterator[Loop]:
        """The way round need not be a jump back: compilers often put the test at the bottom."""
        for header, latch in self._closing_edges():
            if body := self._body(header, latch):
                count, sources = self.edges[latch][header], self.sources[header]
                calls = max(0, self.runs[header] - sources.total())
                entries = calls + sum(n for at, n in sources.items() if at not in body)
                yield Loop(header, latch, body, count + entries, entries, calls > 0)

    def _closing_edges(self) -> Iterator[tuple[int, int]]:
        """The target and the source of each edge that closes a cycle, in a depth-first search."""
        done: set[int] = set()
        called = [at for at in self.runs if self.runs[at] > self.sources[at].total()]
        for start in (*called, *self.runs):
            path = {} if start in done else {start: iter(self.edges[start])}
            while path:
                latch = next(reversed(path))
                following = next(path[latch], None)
                if following is None:
                    done.add(path.popitem()[0])
                elif following in path:
                    yield following, latch
                elif following not in done:
                    path[following] = iter(self.edges[following])

    def _body(self, header: int, latch: int) -> frozenset[int] | None:
        """None unless every way to the latch leads through the header."""
        body, pending = {header}, [latch]
        while pending:
            if (address := pending.pop()) not in body:
                if self.runs[address] > self.sources[address].total():
                    return None
                body.add(address)
                pending += self.sources[address]
        return frozenset(body) if body <= self.ops.keys() else None


def _is_part(some: Sequence[Op], ops: Sequence[Op]) -> bool:
    """Whether one form of a block only leaves out instructions of another, and ends as it does."""
    return some[-1:] == ops[-1:] and set(some) <= set(ops)
