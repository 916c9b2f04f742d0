"""Finds the calls of a function, and executes some again to see what they read and write."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cyclescope.extend import (
    EventKind,
    Events,
    InputError,
    Probe,
    Scene,
    Transfer,
    unknown,
)
from cyclescope.plugins.sampling import (
    Integers,
    instructions_in,
    positions,
    runs_of,
    spans,
    stretches,
    subtree,
    windows_at,
)

_SAMPLES = 24  # windows
_BUDGET = 1_500_000  # instructions watched, unless one call is longer
_LONGEST_WINDOW = 4_000_000
_MARGIN = 2_000  # instructions, since a window's start is only known to within some blocks
_MOST_CALLS = 32  # measured in each window
_RED_ZONE = 128  # bytes below its stack pointer that a function may use


@dataclass(frozen=True)
class Call:
    """What one recorded call moved, and how long its caller could have gone on without it."""

    read: int
    written: int
    instructions: int
    free_instructions: int
    whole: bool  # False if the window ended first


@dataclass(frozen=True)
class Function:
    name: str
    address: int
    within: Sequence[bool]  # by context: a call of it, or what that called
    taken: Sequence[bool]  # ... if it is in the region, and no other coprocessor has it
    calls: int  # the outermost of those
    instructions: float  # of the mean call
    returns_value: bool


def find_function(scene: Scene, name: str) -> Function:
    flow = scene.recorded
    named = {n for n, f in enumerate(flow.functions) if name in (f.name, hex(f.address))}
    if not named:
        names = [each.name for each in flow.functions]
        raise unknown("function", name, names, "It must have run, and not have been inlined.")
    function, within = flow.functions[min(named)], subtree(flow, named)
    name, counted = function.name, np.logical_and(within, scene.inside)
    if not counted.any():
        raise InputError(f"{name} never ran in the region. Name another, or no region.")
    parents = [context.parent for context in flow.contexts]
    if (counted & np.take(within, parents) & ~counted[parents]).any():
        raise InputError(f"the region runs inside {name}. Leave the region out.")
    taken, calls = _outermost_calls(scene, function.address)
    if not any(taken):
        raise InputError(f"every call of {name} is offloaded already. Leave this coprocessor out.")
    if not calls:
        raise InputError(f"{name} does not return in this run. Name a function that does.")
    mean = instructions_in(flow, taken) / calls
    returns_value = _returns_value(scene, named, within)
    return Function(name, function.address, within, taken, calls, mean, returns_value)


def _outermost_calls(scene: Scene, address: int) -> tuple[list[bool], int]:
    """The contexts of the region that replacing a function changes, and how often it returns.

    A context's own count would include recursive calls, and those that other hardware now makes.
    """
    bare, taken, calls = scene.with_function(address, ()), [False] * len(scene.inside), 0
    for old, new in zip(scene.flow.links, bare.links, strict=True):
        if new.block != old.block and scene.inside[new.context]:
            taken[new.context] = True
            calls += new.count * bool(bare.blocks[new.block].ops)
    return taken, calls


def _returns_value(scene: Scene, named: set[int], within: Sequence[bool]) -> bool:
    """Whether it sets the register for a result, and its callers read that."""
    flow, result = scene.recorded, scene.flow.target.argument_registers[0]
    blocks = {flow.blocks[link.block] for link in flow.links if within[link.context]}
    exits = {block for block in blocks if block.ops[-1].transfer is Transfer.RETURN}
    own = {flow.blocks[k.block] for k in flow.links if flow.contexts[k.context].function in named}
    sets = any(result in op.writes for block in blocks for op in block.ops)
    return sets and any(result in scene.live_after(block) for block in exits & own or exits)


def measure_calls(scene: Scene, function: Function) -> list[Call]:
    """Executes some of the calls again."""
    flow, typical = scene.recorded, int(function.instructions)
    length = min(_LONGEST_WINDOW, max(_BUDGET // _SAMPLES, 2 * typical + 2 * _MARGIN))
    entries = [
        int(flow.blocks[k.block].address == function.address and function.taken[k.context])
        for k in flow.links
    ]
    starts = positions(flow, entries, max(1, min(_SAMPLES, function.calls, _BUDGET // length)))
    windows = windows_at([start - _MARGIN for start in starts], length)
    probe = Probe(True, True, {function.address: ("sp",)}, windows=windows)
    calls = [
        c for events in stretches(scene.prober, probe) for c in _calls(scene, function, events)
    ]
    if not calls:
        raise InputError(
            f"no call of {function.name} began in the parts of the run that were sampled. "
            "Record a shorter run."
        )
    return [call for call in calls if call.whole] or calls


def _calls(scene: Scene, function: Function, events: Events) -> Iterator[Call]:
    """Some of the calls that begin in one window."""
    flow, kinds = scene.recorded, events["kind"]
    ops = (op for block in flow.blocks for op in block.ops)
    literals = [op.address for op in ops if op.access and op.access.base is None]
    moves = (kinds >= EventKind.READ) & ~np.isin(events["pc"], literals)
    elsewhere = ~np.array(scene.inside)[events["context"]]
    ticks = kinds == EventKind.INSTRUCTION
    numbers, (first, last) = ticks.cumsum(), events["value"][ticks][[0, -1]].tolist()
    calls = runs_of(np.array(function.within)[events["context"]])
    following = [start for start, _ in calls[1:]] + [len(events)]
    pairs = list(zip(calls, following, strict=False))
    # An odd step, so that calls from several places in turn are all seen.
    for (start, end), until in pairs[:: len(pairs) // _MOST_CALLS | 1]:
        context = int(events["context"][start])
        begins = events["pc"][start] == function.address and (start or not first)
        if not (begins and function.taken[context]):
            continue
        top = int(events["value"][start + 1])  # the stack pointer
        frame = top - flow.contexts[context].stack_bytes - _RED_ZONE
        own = events[start:end][moves[start:end]]
        read, written = _footprint(own[(own["address"] < max(0, frame)) | (own["address"] >= top)])
        # The core waits when it touches an output, or when the region ends.
        after = end + np.flatnonzero(moves[end:until])
        later, order = _bytes(events[after])
        waits = [
            *after[order[np.isin(later, written)]][:1],
            *end + np.flatnonzero(elsewhere[end:until])[:1],
        ]
        stop = end if function.returns_value else min(waits, default=until)
        yield Call(
            read=len(read),
            written=len(written),
            instructions=int(numbers[end - 1] - numbers[start]) + 1,
            free_instructions=max(0, int(numbers[stop - 1] - numbers[end - 1]) - 1),
            whole=end < len(events) or last + 1 >= flow.instructions,
        )


def _footprint(accesses: Events) -> tuple[Integers, Integers]:
    """The bytes that are read before they are written, and those that are written."""
    addresses, order = _bytes(accesses)
    writes = accesses["kind"][order] == EventKind.WRITE
    touched, first = np.unique(addresses, return_index=True)
    return touched[~writes[first]], np.unique(addresses[writes])


def _bytes(accesses: Events) -> tuple[Integers, Integers]:
    """The address of each byte that is accessed, in order, and the access that it belongs to."""
    return spans(accesses["address"].astype(np.int64), accesses["size"].astype(np.int64))
