"""Finds the functions that behave as a Replacement does, by calling them, and replaces them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from cyclescope.profiler.blame import blaming
from cyclescope.profiler.engine.stop import Reason, Stop
from cyclescope.profiler.errors import CyclescopeError, PluginError
from cyclescope.profiler.isa.op import Cost, Kind, Op
from cyclescope.profiler.isa.target import Target
from cyclescope.profiler.record import Recording
from cyclescope.profiler.rewrite.dataflow.analysis import analysis_of
from cyclescope.profiler.rewrite.dataflow.frames import sample_windows
from cyclescope.profiler.rewrite.emit import Emitter
from cyclescope.profiler.rewrite.extension import Buffer, Integer, Replacement
from cyclescope.profiler.rewrite.result import Change, Site
from cyclescope.profiler.rewrite.scene import Scene
from cyclescope.profiler.rewrite.semantics.vectors import edgy, hard_inputs, noise
from cyclescope.profiler.runtime import call
from cyclescope.profiler.trace.events import Probe
from cyclescope.profiler.trace.flow import Flow, Function

_COLD = 1e-3  # of the instructions executed
_MOST_CANDIDATES = 200
_LONGEST_CALL = 20_000_000
_REGISTER_TRIALS = 1024
_BUFFER_TRIALS = 24
_WARM_UP = 20_000_000  # instructions
_MARGIN = 64  # bytes after a buffer, which the function must leave alone

_Arguments = tuple[int | bytes, ...]


@dataclass(frozen=True)
class _Behaviour:
    """What one call does."""

    result: int | None
    buffers: tuple[bytes, ...]


@dataclass(frozen=True)
class _Candidate:
    function: Function
    calls: int
    instructions: int  # with what it calls


def replace_functions(scene: Scene, extension: str, replacement: Replacement) -> Change:
    _check(replacement, scene.flow.target, extension)
    trials = _Trials(scene._recording, extension, replacement)
    sites, missed, start = [], {}, scene.flow
    for candidate in _within_range(scene, _candidates(scene), replacement.arguments):
        function = candidate.function
        key = "behaves", function.address, trials.fingerprint
        if not scene._analysis.remember(key, partial(trials.passes, candidate)):
            continue
        changed = replace(
            scene, flow=scene.with_function(function.address, _ops(start, function, replacement))
        )
        if changed.cycles() < scene.cycles():
            scene = changed
            sites.append(Site(function.address, replacement.name, candidate.calls, function.name))
    for block in (
        start.blocks[number] for number in scene.executions if number < len(start.blocks)
    ):
        missed[block.address] = f"it does not behave as {replacement.name}, or is no slower"
    moved = any(isinstance(argument, Buffer) for argument in replacement.arguments)
    assumption = (
        f"{replacement.name} takes {replacement.latency} cycles"
        + (", and the core moves its buffers a word at a time." if moved else ".")
        + f" The functions that it replaces gave the same results in {len(trials.inputs)} calls."
    )
    flow = scene.flow if sites else None
    return Change(flow, sites, missed, [assumption] * bool(sites))


def _check(replacement: Replacement, target: Target, extension: str) -> None:
    arguments, most = replacement.arguments, len(target.argument_registers)
    fits = all(
        (isinstance(each, Integer) and 1 <= each.bits <= target.bits)
        or (isinstance(each, Buffer) and 1 <= each.size <= 1 << 20)
        for each in arguments
    )
    if not (fits and 1 <= len(arguments) <= most and replacement.latency >= 1):
        raise PluginError(
            f"the replacement {replacement.name} of {extension} needs a latency of at least 1, and "
            f"from 1 to {most} arguments: each an Integer of up to {target.bits} bits, or a Buffer."
        )


def _candidates(scene: Scene) -> list[_Candidate]:
    """The hot functions of the region. Callers come first, since they take their callees along."""
    flow = scene.recorded
    totals = [0] * len(flow.contexts)
    for link in flow.links:
        totals[link.context] += (
            link.count * len(flow.blocks[link.block].ops) * scene.inside[link.context]
        )
    for number in reversed(range(1, len(totals))):
        totals[flow.contexts[number].parent] += totals[number]
    found: dict[int, _Candidate] = {}
    for context, total, inside in zip(flow.contexts, totals, scene.inside, strict=True):
        if inside and context.calls:
            old = found.get(context.function) or _Candidate(flow.functions[context.function], 0, 0)
            found[context.function] = _Candidate(
                old.function, old.calls + context.calls, old.instructions + total
            )
    hot = [
        each
        for each in found.values()
        if each.instructions >= _COLD * totals[0] and each.instructions < each.calls * _LONGEST_CALL
    ]
    return sorted(hot, key=lambda each: -each.instructions)[:_MOST_CANDIDATES]


def _within_range(
    scene: Scene, candidates: list[_Candidate], arguments: Sequence[Integer | Buffer]
) -> list[_Candidate]:
    """Those to which the program, as far as sampled, passes only numbers that will be tried."""
    widths = {place: each.bits for place, each in enumerate(arguments) if isinstance(each, Integer)}
    if not widths:
        return candidates
    addresses = tuple(each.function.address for each in candidates)
    sample = partial(_greatest_arguments, scene._recording, addresses)
    greatest = scene._analysis.remember(("arguments", addresses), sample)
    return [
        each
        for each in candidates
        if not any(greatest[each.function.address][place] >> bits for place, bits in widths.items())
    ]


def _greatest_arguments(recording: Recording, addresses: Sequence[int]) -> dict[int, list[int]]:
    """For each function, the greatest value seen in each argument register."""
    registers, entries = recording.flow.target.argument_registers, sorted(addresses)
    windows = tuple(sample_windows(recording.outcome.instructions))
    greatest = np.zeros((len(entries), len(registers)), np.uint64)
    for seen in recording.prober(
        Probe(registers=dict.fromkeys(entries, registers), windows=windows)
    ):
        rows = np.searchsorted(np.array(entries, np.uint64), seen["pc"])
        np.maximum.at(greatest, (rows, seen["address"].astype(np.intp)), seen["value"])
    return dict(zip(entries, greatest.tolist(), strict=True))


class _Trials:
    """Calls functions in a copy of the guest, and compares them with the plugin's model."""

    def __init__(self, recording: Recording, extension: str, replacement: Replacement) -> None:
        self._recording, self._extension, self._replacement = recording, extension, replacement
        self.inputs = _inputs(replacement.arguments)
        self._may_be_damaged = False  # the guest, by a function that got the wrong arguments
        self._expected: dict[int, _Behaviour] = {}
        # Plugins make their functions anew for each what-if, so a model is known by what it gives.
        self.fingerprint = replacement.arguments, *map(self._model, range(len(self.inputs)))

    @cached_property
    def _caller(self) -> "_Caller":
        return _Caller(self._recording, self._replacement.arguments)

    def passes(self, candidate: _Candidate) -> bool:
        # A new guest is dear, so only a function that takes no other arguments is given one.
        others = self._recording.flow.target.argument_registers[len(self._replacement.arguments) :]
        taken = analysis_of(self._recording).liveness.taken.get(candidate.function.address, others)
        if self._may_be_damaged and set(others).isdisjoint(taken):
            del self._caller
            self._may_be_damaged = False
        # A function with other arguments can run on for ever, so it gets about what it took.
        budget = 4 * candidate.instructions // candidate.calls + 1000
        for number in range(-1, len(self.inputs) - 1):
            seen = self._caller.call(candidate.function.address, self.inputs[number], budget)
            expected = self._model(number)
            if seen and expected.result is None:
                seen = replace(seen, result=None)
            if seen != expected:
                self._may_be_damaged = True
                return False
        return True

    def _model(self, number: int) -> _Behaviour:
        if number not in self._expected:
            given = [bytearray(a) if isinstance(a, bytes) else a for a in self.inputs[number]]
            with blaming(f"extension {self._extension}"):
                result = self._replacement.behaviour(*given)
                if result is not None:
                    result &= (1 << self._recording.flow.target.bits) - 1
            buffers = tuple(bytes(each) for each in given if isinstance(each, bytearray))
            self._expected[number] = _Behaviour(result, buffers)
        return self._expected[number]


def _inputs(arguments: Sequence[Integer | Buffer]) -> list[_Arguments]:
    """The last is plain random, and is tried first. Most of the others lie at the edges."""
    count = _BUFFER_TRIALS if any(isinstance(a, Buffer) for a in arguments) else _REGISTER_TRIALS
    bounds = tuple((0, (1 << a.bits) - 1 if isinstance(a, Integer) else 1) for a in arguments)
    columns: list[list[int] | list[bytes]] = []
    for place, (argument, hard) in enumerate(zip(arguments, hard_inputs(bounds, 64), strict=True)):
        if isinstance(argument, Integer):
            plain = noise(count // 2, place) % (1 << min(argument.bits, 63))
            columns.append([*hard[: count // 2].tolist(), *plain.tolist()])
            continue
        words = [noise(-(-argument.size // 4), 64 * place + trial) for trial in range(count - 2)]
        drawn = [edgy(w, 32, len(w) * (2 * n >= count)).astype("<u4") for n, w in enumerate(words)]
        contents = [each.tobytes()[: argument.size] for each in drawn]
        columns.append([bytes(argument.size), b"\xff" * argument.size, *contents])
    return list(zip(*columns, strict=True))


class _Caller:
    def __init__(self, recording: Recording, arguments: Sequence[Integer | Buffer]) -> None:
        guest = recording.new_guest(recording.launch)
        self._machine = machine = guest.machine
        self._thumb = {block.address for block in recording.flow.blocks if block.ops[0].thumb}
        self._stack = machine.cpu.read("sp")
        length = min(recording.outcome.instructions - 1, _WARM_UP)
        with suppress(Stop):  # the program may first have to fill in its tables
            while machine.instructions < length:
                guest.advance(length)
                machine.recorder.take_stream()
        call.prepare_registers(machine, guest.program)
        self._addresses = [
            machine.memory.allocate(each.size + _MARGIN) if isinstance(each, Buffer) else 0
            for each in arguments
        ]
        call.start_call(machine, 0, [])
        self._landing = machine.cpu.read(machine.target.link_register)

    def call(self, address: int, arguments: _Arguments, budget: int) -> _Behaviour | None:
        """None if it does not return, or writes past a buffer."""
        machine, target = self._machine, self._machine.target
        buffers = [
            (at, a)
            for at, a in zip(self._addresses, arguments, strict=True)
            if isinstance(a, bytes)
        ]
        for at, content in buffers:
            machine.memory.poke(at, content + b"\xa5" * _MARGIN)
        for register, at, given in zip(
            target.argument_registers, self._addresses, arguments, strict=False
        ):
            machine.cpu.write(register, at if isinstance(given, bytes) else given)
        machine.cpu.write("sp", self._stack & -16)
        machine.cpu.write(target.link_register, self._landing)
        machine.pc = address | (address in self._thumb)
        limit = machine.instructions + budget
        try:
            while True:
                machine.advance(limit, limit)
        except Stop as stop:
            if stop.reason is not Reason.RETURN:
                return None
        except CyclescopeError:
            return None
        left = [machine.memory.peek(at, len(content) + _MARGIN) for at, content in buffers]
        if any(each[-_MARGIN:] != b"\xa5" * _MARGIN for each in left):
            return None
        result = machine.cpu.read(target.argument_registers[0])
        return _Behaviour(result, tuple(each[:-_MARGIN] for each in left))


def _ops(flow: Flow, function: Function, replacement: Replacement) -> list[Op]:
    """Sends the buffers to the unit, runs it, and stores what it wrote."""
    target = flow.target
    given = list(zip(target.argument_registers, replacement.arguments, strict=False))
    integers = tuple(register for register, each in given if isinstance(each, Integer))
    buffers = [(register, each) for register, each in given if isinstance(each, Buffer)]
    unit = f"{replacement.name}.data"
    result = (unit,) if any(each.written for _, each in buffers) else target.argument_registers[:1]
    run = Op(
        *(function.address, 4, replacement.name, ", ".join(integers), Kind.CUSTOM, "custom"),
        reads=(*integers, unit),
        writes=result,
        cost=Cost(replacement.latency),
    )
    emitter = Emitter(target, function.address)
    spare = [name for name in target.general_registers if name not in target.callee_saved]
    scratch = [name for name in spare if name != target.link_register][-2:]

    def transfers(writing: bool) -> Iterator[Op]:
        """Two words at a time, so that no instruction waits for the one before."""
        for base, buffer in buffers:
            wanted = buffer.written if writing else buffer.read
            offsets = range(0, buffer.size * wanted, target.bits // 8)
            for start in range(0, len(offsets), 2):
                pairs = list(zip(scratch, offsets[start : start + 2], strict=False))
                if writing:
                    yield from (emitter.move(register, unit).op for register, _ in pairs)
                    yield from (emitter.store(register, base, at).op for register, at in pairs)
                else:
                    yield from (emitter.load(register, base, at).op for register, at in pairs)
                    yield from (emitter.move(unit, register).op for register, _ in pairs)

    return [*transfers(writing=False), run, *transfers(writing=True)]
