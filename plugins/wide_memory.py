"""A wider data port: one load or store moves several neighbouring words."""

import re
from collections.abc import Sequence
from dataclasses import replace

from cyclescope.extend import (
    Access,
    Change,
    Cost,
    Design,
    Extension,
    InputError,
    Kind,
    Op,
    Options,
    Parameter,
    Pass,
    Scene,
    Site,
    Target,
    Transfer,
    block_cycles,
    reschedule,
)
from cyclescope.plugins.areas import synthesised

_REACH = 48  # instructions between two accesses that may be joined


class _Joiner:
    """Joins the accesses of one block. One of two moves to the other, where nothing forbids it."""

    def __init__(self, ops: Sequence[Op], live: frozenset[str], target: Target, width: int) -> None:
        self.ops, self._live, self._target, self._width = list(ops), live, target, width

    def run(self) -> list[Op]:
        index = 0
        while index < len(self.ops):
            index += not self._join(index)
        return [self._in_fewer_beats(op) for op in self.ops]

    def _joinable(self, op: Op) -> Access | None:
        access = op.access
        if not access or access.base is None or access.index or access.writeback or op.conditional:
            return None
        general = set(op.reads + op.writes) <= {"sp", *self._target.general_registers}
        whole = access.size == self._target.bits // 8 and op.form in ("load", "store")
        return access if general and whole and op.transfer is Transfer.NONE else None

    def _join(self, first: int) -> bool:
        one = self._joinable(self.ops[first])
        for second in range(first + 1, min(first + _REACH, len(self.ops))) if one else ():
            if one is None or one.base in self.ops[second - 1].writes:
                return False
            other = self._joinable(self.ops[second])
            if other and self._are_neighbours(one, other):
                if self._can_pass(self.ops[first], self.ops[first + 1 : second + 1]):
                    self.ops[second] = self._joined(self.ops[first], self.ops[second])
                    del self.ops[first]
                    return True
                if self._brought_up(first, second):
                    self.ops[first] = self._joined(self.ops[first], self.ops.pop(second))
                    return True
        return False

    def _are_neighbours(self, a: Access, b: Access) -> bool:
        low, high = sorted((a, b), key=lambda access: access.offset)
        fits = (a.count + b.count) * a.size <= self._width
        return fits and (a.base, a.loads) == (b.base, b.loads) and _end(low) == high.offset

    def _can_pass(self, op: Op, others: Sequence[Op]) -> bool:
        return not any(_share_registers(op, each) or _may_collide(op, each) for each in others)

    def _brought_up(self, first: int, second: int) -> bool:
        """Whether the later can move up, if need be once it loads into a register that is free."""
        op, between = self.ops[second], self.ops[first:second]
        if any(_may_collide(op, each) for each in between):
            return False
        if self._can_pass(op, between):
            return True
        if len(op.writes) != 1 or op.writes[0] in op.reads:
            return False
        name = op.writes[0]
        redefined = (n for n in range(second + 1, len(self.ops)) if _defines(self.ops[n], name))
        end = next(redefined, len(self.ops))
        users = [n for n in range(second, end) if name in self.ops[n].reads + self.ops[n].writes]
        if (end == len(self.ops) and name in self._live) or not all(
            _can_rename(self.ops[n], name) for n in users
        ):
            return False
        spare = next((each for each in self._pool if self._is_free(each, first, users[-1])), None)
        for number in users if spare else ():
            self.ops[number] = _renamed(self.ops[number], name, str(spare))
        return spare is not None

    @property
    def _pool(self) -> Sequence[str]:
        thumb1 = self._target.isa == "arm" and "thumb2" not in self._target.features
        return self._target.general_registers[: 8 if thumb1 else None]

    def _is_free(self, name: str, start: int, last: int) -> bool:
        for number, op in enumerate(self.ops[start:], start):
            if name in op.reads or name in op.writes:
                return number > last and _defines(op, name)
        return name not in self._live

    def _joined(self, a: Op, b: Op) -> Op:
        low, high = sorted((a, b), key=lambda op: op.access.offset if op.access else 0)
        assert low.access and high.access
        access = replace(low.access, count=low.access.count + high.access.count)
        registers = f"{_moved(low)}, {_moved(high)}"
        return replace(
            low,
            size=4,
            mnemonic="load.wide" if access.loads else "store.wide",
            operands=f"{{{registers}}}, {access.offset}({access.base})",
            reads=tuple(dict.fromkeys(a.reads + b.reads)),
            writes=a.writes + b.writes,
            access=access,
            encoding=b"",
            cost=Cost(1),
        )

    def _in_fewer_beats(self, op: Op) -> Op:
        """The target's own transfers of several registers use the wide port too."""
        access = op.access
        if not access or op.cost or access.count == 1 or op.kind not in (Kind.LOAD, Kind.STORE):
            return op
        beats = -(-access.size * access.count // self._width)
        return replace(op, cost=Cost(1, stall=beats - 1))


def _end(access: Access) -> int:
    return access.offset + access.size * access.count


def _moved(op: Op) -> str:
    return op.operands[1:].partition("}")[0] if op.operands[0] == "{" else op.operands.split(",")[0]


def _defines(op: Op, name: str) -> bool:
    return name in op.writes and name not in op.reads


def _share_registers(a: Op, b: Op) -> bool:
    return not (set(a.writes).isdisjoint(b.reads + b.writes) and set(a.reads).isdisjoint(b.writes))


def _may_collide(op: Op, other: Op) -> bool:
    """Two pointers are taken to overlap, as a compiler would have to."""
    a, b = op.access, other.access
    if a is None or b is None:
        return other.kind is Kind.SYSTEM or other.form == "it"
    apart = a.base == b.base and not b.index and (_end(a) <= b.offset or _end(b) <= a.offset)
    return (a.stores or b.stores) and not apart


def _spelling(name: str) -> str:
    return rf"\b[wx]{name[1:]}\b" if name[0] == "x" else rf"\b{name}\b"


def _can_rename(op: Op, name: str) -> bool:
    listed = "{" in op.operands and not op.cost
    call = op.transfer not in (Transfer.NONE, Transfer.JUMP)
    return not (listed or call) and re.search(_spelling(name), op.operands) is not None


def _renamed(op: Op, old: str, new: str) -> Op:
    def swap(name: str) -> str:
        return new if name == old else name

    access = op.access
    if access:
        access = replace(
            access,
            base=access.base and swap(access.base),
            index=access.index and swap(access.index),
        )
    return replace(
        op,
        operands=re.sub(
            _spelling(old), lambda found: "w" + new[1:] if found[0][0] == "w" else new, op.operands
        ),
        reads=tuple(map(swap, op.reads)),
        writes=tuple(map(swap, op.writes)),
        access=access,
        encoding=b"",
    )


def _apply(scene: Scene, width: int) -> Change:
    new, sites, missed = {}, [], {}
    for number, count in scene.executions.items():
        block = scene.flow.blocks[number]
        missed[block.address] = "it has no neighbouring words to load or store together"
        if not any(op.access for op in block.ops):
            continue
        live = scene.live_after(block)
        ops = tuple(_Joiner(block.ops, live, scene.flow.target, width).run())
        if ops == block.ops:
            continue
        cycles = block_cycles(block.ops, scene.core)
        if block_cycles(reschedule(block.ops, scene.core), scene.core) >= cycles:
            ops = reschedule(ops, scene.core)  # as well scheduled as it was
        if block_cycles(ops, scene.core) < cycles:
            new[number], old = ops, set(block.ops)
            sites += [
                Site(op.address, f"wide {op.kind}", count)
                for op in ops
                if op.access and op not in old and op.access.count > 1
            ]
        else:
            missed[block.address] = "wider accesses would not make it faster on this core"
    assumption = (
        f"A load or store moves up to {8 * width} bits at the cost of one word, from any address "
        "of a word, and with any registers. Accesses through two pointers keep their order."
    )
    if not new:
        return Change(missed=missed)
    return Change(scene.with_blocks(new), sites, missed, [assumption])


def _design(options: Options, target: Target) -> Design:
    bits = int(options["bits"]) or 2 * target.bits
    if bits <= target.bits:
        raise InputError(f"{target.name} moves {target.bits} bits already. Give wide-memory more.")
    words = bits // target.bits
    area = synthesised(f"wide-memory {words}", target, words + 1, words)
    return Design([Pass(lambda scene: _apply(scene, bits // 8))], area=area)


WIDE_MEMORY = Extension(
    "wide-memory",
    "Loads and stores of several neighbouring words at once",
    _design,
    (Parameter("bits", 0, "the width of the data port; 0 for two words", (0, 64, 128, 256)),),
)
