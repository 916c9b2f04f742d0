"""Watches the loads and stores of one operation: all of them, or windows on a long one."""

from dataclasses import dataclass

import numpy as np

from cyclescope.extend import EventKind, Events, Flow, Probe, Scene, Window
from cyclescope.plugins.sampling import merged, pieces

MOST_WATCHED = 3_000_000  # instructions; a longer operation is sampled
_WINDOWS = 16
_WINDOW_LENGTH = 1 << 16
_GLANCE = 1 << 10  # instructions on either side of a block's first and last execution
_MOST_GLANCES = 600
_MOST_CALLS = 1000
_RED_ZONE = 256  # bytes
_NO_ACCESSES = np.empty(
    0, [(name, "u8") for name in ["pc", "address", "value", "context", "kind", "size"]]
)


@dataclass(frozen=True)
class Sample:
    accesses: Events  # all that were seen, in order
    stretches: tuple[Events, ...]  # the unbroken runs of them that stand for the whole
    complete: bool
    stack: range  # the addresses of the operation's own frames
    operation: Window
    windows: tuple[Window, ...]


def watch(scene: Scene, like: Sample | None = None) -> Sample:
    """With `like`, the same windows of another run that took the same path."""
    flow = scene.recorded
    operation = like.operation if like else _operation(scene)
    complete = operation.length <= MOST_WATCHED
    even = () if complete else _even_windows(operation)
    if like or complete:
        windows = like.windows if like else (operation,)
    else:
        windows = merged([*even, *_glances(flow, operation)])
    ops = (op for block in flow.blocks for op in block.ops)
    adjusting = {op.address: ("sp",) for op in ops if "sp" in op.reads and "sp" in op.writes}
    probe = Probe(not complete, memory=True, registers=adjusting, samples=2, windows=windows)
    inside = np.array(scene.inside)
    accesses, pointers, times, now = [], [], [], 0
    for events in scene.prober(probe):
        kinds, within = events["kind"], inside[events["context"]]
        wanted = within & (kinds >= EventKind.READ)
        pointers += events["value"][within & (kinds == EventKind.REGISTER)].tolist()
        accesses.append(events[wanted])
        if not complete:
            ticks = np.where(kinds == EventKind.INSTRUCTION, events["value"], now).astype(np.int64)
            times.append(np.maximum.accumulate(ticks)[wanted])
            now = int(ticks.max())
    every = np.concatenate(accesses) if accesses else _NO_ACCESSES
    when = np.concatenate(times) if times else np.zeros(0, np.int64)
    bounds = (np.searchsorted(when, (each.start, each.start + each.length)) for each in even)
    stretches = tuple(every[low:high] for low, high in bounds) or (every,)
    return Sample(every, stretches, complete, _stack(scene, pointers), operation, windows)


def _stack(scene: Scene, pointers: list[int]) -> range:
    """Values far from the rest are left out: start-up code builds the pointer in steps."""
    contexts = zip(scene.recorded.contexts, scene.inside, strict=True)
    size = max(context.stack_bytes for context, inside in contexts if inside)
    if not pointers:
        return range(0)
    middle = sorted(pointers)[len(pointers) // 2]
    top = max(each for each in pointers if each <= middle + size)
    return range(max(top - size - _RED_ZONE, 0), top)


def _operation(scene: Scene) -> Window:
    """The call of median length. Without a stream the calls cannot be found, so all are taken."""
    flow = scene.recorded
    if scene.region is None or flow.stream is None:
        return Window(0, flow.instructions)
    inside = np.array([any(scene.inside[flow.links[n].context] for n in p) for p in flow.paths])
    turns: list[int] = []  # when the region was entered and left
    now = 0
    for piece in pieces(flow):
        changes = np.flatnonzero(np.diff(inside[piece.paths], prepend=bool(len(turns) % 2)))
        if len(changes):
            turns += np.where(changes, piece.ends[changes - 1], piece.start).tolist()
        now = piece.end
        if len(turns) >= 2 * min(scene.operations, _MOST_CALLS):
            break
    turns += [now] * (len(turns) % 2)
    calls = [Window(a, b - a) for a, b in zip(turns[::2], turns[1::2], strict=True)]
    return sorted(calls, key=lambda call: call.length)[len(calls) // 2]


def _even_windows(operation: Window) -> tuple[Window, ...]:
    """One in the middle of each equal part."""
    stride = operation.length // _WINDOWS
    first = operation.start + (stride - _WINDOW_LENGTH) // 2
    return Window(first, stride * _WINDOWS).spread(_WINDOWS, _WINDOW_LENGTH)


def _glances(flow: Flow, operation: Window) -> list[Window]:
    """A loop's first and last rounds show how far its buffers reach."""
    start, end = operation.start, operation.start + operation.length
    first, last = np.full((2, len(flow.paths)), -1, np.int64)
    for piece in pieces(flow):
        if piece.start >= end:
            break
        ends = piece.ends
        own = slice(*np.searchsorted(ends, (start, end), side="right"))
        paths = piece.paths[own]
        last[paths] = ends[own]
        if (fresh := (first < 0) & (last >= 0)).any():
            after_one = (ends - (piece.repeats - 1) * piece.sizes)[own]
            new = np.flatnonzero(fresh[paths])[::-1]  # so that the earliest is assigned last
            first[paths[new]] = after_one[new]
    moments = np.unique(np.concatenate([first[first >= 0], last[last >= 0]]) // _GLANCE).tolist()
    moments = moments[:: -(-len(moments) // _MOST_GLANCES) or 1]
    spans = [(max((n - 1) * _GLANCE, start), min((n + 2) * _GLANCE, end)) for n in moments]
    return [Window(start, _GLANCE), *(Window(low, high - low) for low, high in spans)]
