"""Stretches of the run as arrays: the blocks in order, and the address of each access."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from cyclescope.extend import EventKind, Events, Flow, Op, Probe, Window
from cyclescope.plugins.sampling import Prober, merged, positions, spans, stretches, windows_at

_WINDOWS = 16
_WINDOW = 40_000  # instructions: several turns of four calls of the longest that is vectorised


@dataclass(frozen=True, eq=False)
class Stretch:
    """Consecutive steps, each of which is one execution of a block."""

    blocks: NDArray[np.intp]
    contexts: NDArray[np.intp]
    starts: NDArray[np.intp]  # of each step among the instructions, and then the end
    ops: list[Op]
    addresses: NDArray[np.int64]  # for each instruction, the lowest that it accessed, or -1
    cut_before: bool  # the run went on beyond it
    cut_after: bool


Sample = tuple[Stretch, ...]


@lru_cache(maxsize=2)
def take_samples(
    flow: Flow, prober: Prober, wanted: tuple[bool, ...], aims: tuple[int, ...]
) -> tuple[Sample, Sample]:
    """Windows spread over the executions of the wanted links, and others spread by `aims`.

    `aims` is a weight for an execution of each link. One execution of the run gives both samples.
    """
    if flow.instructions <= _WINDOWS * _WINDOW:
        even, aimed = windows_at([0], flow.instructions), []
    else:
        sizes = [len(flow.blocks[k.block].ops) * w for k, w in zip(flow.links, wanted, strict=True)]
        total = sum(size * link.count for size, link in zip(sizes, flow.links, strict=True))
        count = min(_WINDOWS, 2 + 4 * total // _WINDOW)
        even = _around(positions(flow, sizes, count))
        places = positions(flow, aims, 2 * count) if any(aims) else []
        aimed = [each for each in _around(places) if len(merged([each, *even])) > len(even)]
    index, first, second = _Index(flow), list[Stretch](), list[Stretch]()
    for events in stretches(prober, Probe(True, True, windows=merged([*even, *aimed]))):
        start = int(events["value"][0])
        is_aimed = any(0 <= start - each.start < each.length for each in aimed)
        (second if is_aimed else first).append(index.stretch(events))
    return tuple(first), tuple(second)


def _around(places: list[int]) -> tuple[Window, ...]:
    return windows_at([place - _WINDOW // 2 for place in places], _WINDOW)


class _Index:
    """Finds instructions by their address."""

    def __init__(self, flow: Flow) -> None:
        self._instructions = flow.instructions
        ops = [op for block in flow.blocks for op in block.ops]
        self._ops = np.array(ops, object)
        self._sizes = np.array([len(block.ops) for block in flow.blocks])
        self._firsts = self._sizes.cumsum() - self._sizes
        self._block_of = np.repeat(np.arange(len(flow.blocks)), self._sizes)
        addresses = np.array([op.address for op in ops], np.uint64)
        self._sorted = addresses.argsort()
        self._addresses = addresses[self._sorted]

    def stretch(self, events: Events) -> Stretch:
        is_instruction = events["kind"] == EventKind.INSTRUCTION
        ran = events[is_instruction]
        found = np.searchsorted(self._addresses, ran["pc"]).clip(max=len(self._sorted) - 1)
        numbers = self._sorted[found]
        block_of = self._block_of[numbers]
        # By blocks, since an Arm instruction whose condition fails may give no event.
        begins = np.diff(block_of, prepend=-1).astype(bool) | (np.diff(numbers, prepend=-1) <= 0)
        blocks = block_of[begins]
        sizes = self._sizes[blocks]
        starts = np.concatenate([[0], sizes.cumsum()])
        places = starts[begins.cumsum() - 1] + numbers - self._firsts[block_of]
        every = spans(self._firsts[blocks], sizes)[0]

        owners = is_instruction.cumsum()[~is_instruction] - 1
        unset = np.iinfo(np.int64).max
        addresses = np.full(starts[-1], unset)
        np.minimum.at(
            addresses, places[owners], events["address"][~is_instruction].astype(np.int64)
        )
        addresses[addresses == unset] = -1
        return Stretch(
            blocks=blocks,
            contexts=ran["context"][begins].astype(np.intp),
            starts=starts,
            ops=self._ops[every].tolist(),
            addresses=addresses,
            cut_before=bool(ran["value"][0] > 0),
            cut_after=bool(ran["value"][-1] + 1 < self._instructions),
        )
