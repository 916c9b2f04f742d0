"""A coprocessor that takes over a function, and is sent the bytes that the function used."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from statistics import fmean

import numpy as np

from cyclescope.extend import (
    Change,
    Cost,
    Design,
    EventKind,
    Events,
    Extension,
    Figure,
    Flow,
    InputError,
    Kind,
    Op,
    Options,
    Parameter,
    Pass,
    Probe,
    Scene,
    Site,
    Target,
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
_LONGEST_STALL = 1 << 28  # that one instruction of a timing model can hold
_RED_ZONE = 128  # bytes below its stack pointer that a function may use
_SLOWEST_RATE = 0.001  # bytes a cycle
_UNIT = "cop."  # a register that keeps the steps of a call in order
_UNLIKE = 1.25  # times longer or shorter than the mean call, for the mean of those sampled


@dataclass(frozen=True)
class _Call:
    """What one recorded call moved, and how long its caller could have gone on without it."""

    read: int
    written: int
    instructions: int
    free_instructions: int
    whole: bool  # False if the window ended first


@dataclass(frozen=True)
class _Function:
    name: str
    address: int
    within: Sequence[bool]  # by context: a call of it, or what that called
    taken: Sequence[bool]  # ... if it is in the region, and no other coprocessor has it
    calls: int  # the outermost of those
    instructions: float  # of the mean call
    returns_value: bool


@dataclass(frozen=True)
class _Offload:
    """The cycles that the core spends on the average call."""

    setup: int
    send: int
    fetch: int
    free: Sequence[float]  # for each call measured, the cycles of work that can overlap it

    def wait(self, latency: int) -> int:
        return round(fmean(max(0, latency + self.fetch - free) for free in self.free))

    def longest_latency(self, wait: float) -> int | None:
        """The greatest latency that keeps the core waiting no longer than `wait`."""
        low, high = -1, max(0, ceil(wait + max(self.free))) + 1
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self.wait(middle) <= wait else (low, middle)
        return low if low >= 0 else None


def _offload(options: Options, scene: Scene) -> Change:
    function = _find(scene, str(options["function"]))
    calls = _measure(scene, function)
    read, written = fmean(c.read for c in calls), fmean(c.written for c in calls)
    rate = float(options["bytes_per_cycle"]) or scene.flow.target.bits // 8
    free = [0.0]
    if options["overlap"]:
        rest = scene.with_function(function.address, ())
        pace = scene.cycles(rest) / max(1, instructions_in(rest, scene.inside))
        free = [call.free_instructions * pace for call in calls]
    cost = _Offload(int(options["setup"]), ceil(read / rate), ceil(written / rate), free)
    baseline = scene.cycles()

    def with_latency(latency: int) -> tuple[Flow, int, int | None]:
        """The flow, the cycles that it saves, and the latency that would save none."""
        flow = scene.with_function(function.address, list(_ops(scene, function, cost, latency)))
        saved = baseline - scene.cycles(flow)
        return flow, saved, cost.longest_latency(cost.wait(latency) + saved / function.calls)

    latency = int(options["cycles"])
    flow, saved, break_even = with_latency(latency)
    if break_even is not None:  # once more from close by, since a core may hide some of a wait
        break_even = with_latency(break_even)[2]
    figures = [
        Figure("bytes_read", "Read by a call", round(read), "bytes"),
        Figure("bytes_written", "Written by a call", round(written), "bytes"),
        Figure("transfer_cycles", "Transfers of a call", cost.send + cost.fetch, "cycles"),
    ]
    if options["overlap"]:
        hidden = latency + cost.fetch - cost.wait(latency)
        figures.append(Figure("hidden_cycles", "Hidden by overlap", hidden, "cycles"))
    figures.append(Figure("break_even_cycles", "Breaks even at a latency of", break_even, "cycles"))
    return Change(
        flow,
        [Site(function.address, "coprocessor", function.calls, function.name)],
        assumptions=list(_assumptions(options, function, len(calls), rate)),
        warnings=list(_warnings(function, calls, saved, break_even)),
        figures=figures,
        evidence="modelled",
    )


def _find(scene: Scene, name: str) -> _Function:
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
    return _Function(name, function.address, within, taken, calls, mean, returns_value)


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


def _measure(scene: Scene, function: _Function) -> list[_Call]:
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


def _calls(scene: Scene, function: _Function, events: Events) -> Iterator[_Call]:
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
        yield _Call(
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


def _ops(scene: Scene, function: _Function, cost: _Offload, latency: int) -> Iterator[Op]:
    """Each step holds the core for its cycles."""
    result = scene.flow.target.argument_registers[:1] * function.returns_value
    step = Op(function.address, 4, "", "", Kind.CUSTOM, "custom", (_UNIT,), (_UNIT, *result))
    for name, cycles in (("setup", cost.setup), ("send", cost.send), ("wait", cost.wait(latency))):
        for done in range(0, cycles, _LONGEST_STALL):
            held = min(_LONGEST_STALL, cycles - done)
            yield replace(
                step,
                mnemonic=f"cop.{name}",
                operands=f"{held} cycles",
                cost=Cost(1, stall=held - 1),
            )


def _assumptions(options: Options, function: _Function, seen: int, rate: float) -> Iterator[str]:
    yield (
        f"The coprocessor does all of {function.name} in {options['cycles']:,} cycles of the core, "
        f"after {options['setup']:,} of set-up, and data moves at {rate:g} bytes a cycle."
    )
    yield (
        "It is sent each byte that a call read before writing it, constant tables included, and "
        "returns each byte written; the call's own stack is left out, and nothing stays resident."
    )
    if seen < function.calls:
        yield f"The bytes are the mean of {seen:,} sampled calls of {function.calls:,}."
    yield (
        "Once the inputs are sent, the core goes on until it touches an output, calls again or "
        "leaves the region; a result in a register is waited for at once."
        if options["overlap"]
        else "The core waits for each call."
    )


def _warnings(
    function: _Function, calls: Sequence[_Call], saved: int, break_even: int | None
) -> Iterator[str]:
    sampled = fmean(call.instructions for call in calls)
    if not calls[0].whole:
        yield (
            f"A call of {function.name} is too long to follow to its end, so its bytes are those "
            f"of its first {sampled:,.0f} instructions, and the speedup is an upper bound."
        )
    elif not 1 / _UNLIKE < sampled / function.instructions < _UNLIKE:
        yield (
            f"The calls of {function.name} differ in size: those sampled ran {sampled:,.0f} "
            f"instructions on average, and all {function.instructions:,.0f}. The bytes may be as "
            "far off. Name a region whose calls are alike."
        )
    if break_even is None:
        yield f"Set-up and transfers alone take longer than {function.name} does on the core."
    elif saved < 0:
        yield f"This is slower than the core: {function.name} needs {break_even:,} cycles or fewer."


def _design(options: Options, target: Target) -> Design:
    if 0 < float(options["bytes_per_cycle"]) < _SLOWEST_RATE:
        raise InputError(f"bytes_per_cycle of coprocessor must be at least {_SLOWEST_RATE}.")
    return Design([Pass(partial(_offload, options), "early")])


COPROCESSOR = Extension(
    "coprocessor",
    "Offloads a function, and pays for set-up and for the bytes that it read and wrote",
    _design,
    (
        Parameter("function", "", "the function to offload, by name or 0x address", required=True),
        Parameter("cycles", 0, "the latency of a call", minimum=0, maximum=1e11, required=True),
        Parameter("setup", 10, "cycles to start a call", minimum=0, maximum=1e9),
        Parameter(
            "bytes_per_cycle", 0.0, "the transfer rate; 0 for a word", minimum=0, maximum=1e6
        ),
        Parameter("overlap", False, "the core goes on until it needs a result"),
    ),
)
