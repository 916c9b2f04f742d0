"""Tests whether a function behaves as a Replacement does, by calling it in a copy of the guest."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property, partial

from cyclescope.profiler.blame import blaming
from cyclescope.profiler.engine.stop import Reason, Stop
from cyclescope.profiler.errors import CyclescopeError, PluginError
from cyclescope.profiler.record import Recording
from cyclescope.profiler.rewrite.dataflow.analysis import analysis_of
from cyclescope.profiler.rewrite.extension import Buffer, Integer, Replacement
from cyclescope.profiler.rewrite.semantics.vectors import edgy, hard_inputs, noise
from cyclescope.profiler.runtime import call

_REGISTER_TRIALS = 1024
_BUFFER_TRIALS = 24
_WARM_UP = 20_000_000  # instructions
_MARGIN = 64  # bytes after a buffer, which the function must leave alone
_STACK_MARGIN = 256  # bytes that a call may use beyond what any call of the run did
_MOST_COMPARED = 64 << 20  # bytes of a segment

_Arguments = tuple[int | bytes, ...]


@dataclass(frozen=True)
class _Behaviour:
    """What one call does."""

    result: int | None
    buffers: tuple[bytes, ...]


class Verdict(Enum):
    SAME = auto()
    DOES_MORE = auto()  # it gives the same, but also changes the program's variables
    DIFFERS = auto()


class Trials:
    """The calls that a function must answer as the plugin's model does."""

    def __init__(self, recording: Recording, extension: str, replacement: Replacement) -> None:
        self._recording, self._replacement = recording, replacement
        bits = recording.flow.target.bits
        self.inputs = _inputs(replacement.arguments)
        self._may_be_damaged = False  # the guest, by a function that got the wrong arguments
        self._expected = tuple(_model(extension, replacement, each, bits) for each in self.inputs)
        # Plugins make their functions anew for each what-if, so a model is known by what it gives.
        self.fingerprint = tuple(replacement.arguments), self._expected

    @cached_property
    def _caller(self) -> "_Caller":
        return _Caller(self._recording, self._replacement.arguments)

    def verdict(self, address: int, length: int) -> Verdict:
        """`length` is how many instructions a call of the function took in the run."""
        # A new guest is dear, so only a function that takes no other arguments is given one.
        others = self._recording.flow.target.argument_registers[len(self._replacement.arguments) :]
        taken = analysis_of(self._recording).liveness.taken.get(address, others)
        if self._may_be_damaged and set(others).isdisjoint(taken):
            del self._caller
            self._may_be_damaged = False
        # A function with other arguments can run on for ever, so it gets about what it took.
        agrees = partial(self._agrees, address, 4 * length + 1000)
        if not all(map(agrees, range(-1, len(self.inputs) - 1))):
            self._may_be_damaged = True
            return Verdict.DIFFERS
        before = self._caller.variables()
        alone = agrees(-1) and self._caller.variables() == before
        return Verdict.SAME if alone else Verdict.DOES_MORE

    def _agrees(self, address: int, budget: int, number: int) -> bool:
        seen = self._caller.call(address, self.inputs[number], budget)
        expected = self._expected[number]
        if seen and expected.result is None:
            seen = replace(seen, result=None)
        return seen == expected


def _model(extension: str, replacement: Replacement, inputs: _Arguments, bits: int) -> _Behaviour:
    given = [bytearray(each) if isinstance(each, bytes) else each for each in inputs]
    with blaming(f"extension {extension}"):
        result = replacement.behaviour(*given)
    if not isinstance(result, int | None):
        raise PluginError(
            f"the replacement {replacement.name} of {extension} must return an int or None. "
            "It changes its buffers in place."
        )
    buffers = tuple(bytes(each) for each in given if isinstance(each, bytearray))
    return _Behaviour(result and result & (1 << bits) - 1, buffers)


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


def _variable_ranges(recording: Recording, stack: int) -> Iterator[range]:
    """The writable segments. Bare-metal programs keep their stack in one, which is left out."""
    deepest = stack - max(each.stack_bytes for each in recording.flow.contexts) - _STACK_MARGIN
    for module in recording.code.modules:
        for segment in module.image.segments:
            if segment.writable:
                start = segment.address + module.bias
                end = start + min(segment.size, _MOST_COMPARED)
                yield from (range(start, min(end, deepest)), range(max(start, stack), end))


class _Caller:
    """A copy of the guest, in which any function can be called."""

    def __init__(self, recording: Recording, arguments: Sequence[Integer | Buffer]) -> None:
        guest = recording.new_guest(recording.launch)
        self._machine = machine = guest.machine
        self._thumb = {block.address for block in recording.flow.blocks if block.ops[0].thumb}
        self._stack = machine.cpu.read("sp")
        self._variables = list(_variable_ranges(recording, self._stack))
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
        # A function that takes a further argument must not get a harmless one by luck.
        others = machine.target.argument_registers[len(arguments) :]
        junk = noise(len(others), 5) >> (64 - machine.target.bits)
        self._junk = dict(zip(others, junk.tolist(), strict=True))

    def variables(self) -> list[bytes]:
        return [self._machine.memory.peek(each.start, len(each)) for each in self._variables]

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
        for register, value in self._junk.items():
            machine.cpu.write(register, value)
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
