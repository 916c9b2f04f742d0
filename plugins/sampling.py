"""Chooses the stretches of a run to execute again, for plugins that need addresses."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cyclescope.extend import EventKind, Events, Flow, Probe, Window

Integers = NDArray[np.int64]
Prober = Callable[[Probe], Iterator[Events]]  # as Scene.prober


class Piece(NamedTuple):
    """A piece of the stream. A path that runs several times in a row stands once."""

    start: int  # instructions before it
    end: int
    paths: Integers  # indices into `Flow.paths`
    repeats: Integers
    sizes: Integers  # instructions of one execution of each

    @property
    def ends(self) -> Integers:
        """The instructions that had run after the last repeat of each."""
        return np.cumsum(self.sizes * self.repeats) + self.start


def pieces(flow: Flow) -> Iterator[Piece]:
    """The run in order, without the paths that complete no link. Nothing if it has no stream."""
    sizes, now = _by_path(flow, _link_sizes(flow)), 0
    for batch in flow.stream() if flow.stream else ():
        changes = np.ones(len(batch) + 1, bool)
        np.not_equal(batch[1:], batch[:-1], out=changes[1:-1])
        bounds = np.flatnonzero(changes)
        paths, repeats = batch.take(bounds[:-1]).astype(np.int64), np.diff(bounds)
        own = sizes.take(paths)
        if not own.all():
            paths, repeats, own = (each[own > 0] for each in (paths, repeats, own))
        if len(paths):
            start, now = now, now + int(own @ repeats)
            yield Piece(start, now, paths, repeats, own)


def _link_sizes(flow: Flow) -> list[int]:
    return [len(flow.blocks[link.block].ops) for link in flow.links]


def _by_path(flow: Flow, by_link: Sequence[int]) -> Integers:
    return np.array([sum(by_link[link] for link in path) for path in flow.paths], np.int64)


def instructions_in(flow: Flow, contexts: Sequence[bool]) -> int:
    return sum(k.count * len(flow.blocks[k.block].ops) for k in flow.links if contexts[k.context])


def positions(flow: Flow, weights: Sequence[int], count: int) -> list[int]:
    """`count` places in the run, in instructions, spread over the executions of the links.

    Each execution of a link counts as its weight. The places are irregular, so that they do not
    fall in step with a loop, and are the same every time.
    """
    shares = [(n + n * 0.618 % 1) / count for n in range(count)]
    if flow.stream is None or list(weights) == _link_sizes(flow):
        return [int(share * flow.instructions) for share in shares]
    total = sum(weight * link.count for weight, link in zip(weights, flow.links, strict=True))
    wanted, found = [int(share * total) for share in shares], []
    by_path, reached = _by_path(flow, weights), 0
    for piece in pieces(flow):
        own = by_path.take(piece.paths)
        passed, reached = reached, reached + int(own @ piece.repeats)
        while wanted and wanted[0] < reached:
            beyond = passed + (own * piece.repeats).cumsum() - wanted.pop(0)
            place = np.searchsorted(beyond, 0, "right")
            repeats_left = -(-beyond[place] // own[place])
            found.append(int(piece.ends[place] - repeats_left * piece.sizes[place]))
        if not wanted:
            break
    return found


def merged(windows: Iterable[Window]) -> tuple[Window, ...]:
    """The windows in order. Those that touch or overlap become one."""
    found: list[Window] = []
    for window in sorted(windows, key=lambda each: each.start):
        start, end = window.start, window.start + window.length
        if found and start <= (reach := found[-1].start + found[-1].length):
            start, end = found.pop().start, max(end, reach)
        found.append(Window(start, end - start))
    return tuple(found)


def windows_at(starts: Iterable[int], length: int) -> tuple[Window, ...]:
    return merged(Window(max(0, start), length) for start in starts)


def stretches(prober: Prober, probe: Probe) -> Iterator[Events]:
    """The events of each window in one array. The probe must watch instructions."""
    starts = [window.start for window in probe.windows or ()]
    parts: list[Events] = []
    current = 0
    for events in prober(probe):
        marks = events["value"][events["kind"] == EventKind.INSTRUCTION]
        window = int(np.searchsorted(starts, marks[-1], "right")) if marks.size else current
        if parts and window != current:
            yield np.concatenate(parts)
            parts = []
        parts.append(events)
        current = window
    if parts:
        yield np.concatenate(parts)


def subtree(flow: Flow, functions: set[int]) -> list[bool]:
    """For each context, whether it is a call of one of the functions, or lies within one."""
    within: list[bool] = []
    for context in flow.contexts:
        within.append(
            context.parent >= 0 and (within[context.parent] or context.function in functions)
        )
    return within


def spans(starts: Integers, counts: Integers) -> tuple[Integers, Integers]:
    """So many numbers from each start on, joined up, and the index of the start that each has."""
    index = np.repeat(np.arange(len(counts)), counts)
    return starts[index] + np.arange(len(index)) - (counts.cumsum() - counts)[index], index


def runs_of(flags: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The start and end of each stretch of true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
