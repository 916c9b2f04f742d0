"""Tells which part each register plays in an instruction, since cores forward to them apart."""

import re

from cyclescope.profiler.isa.op import Op
from cyclescope.profiler.timing.core import Reads

FLAGS = frozenset(("n", "z", "c", "v", "ge", "q"))
_ALIASES = {"sb": "r9", "sl": "r10", "fp": "r11", "ip": "r12", "r13": "sp", "r14": "lr"}


def read_offsets(op: Op, reads: Reads) -> list[int]:
    """For each of `op.reads`, how many cycles after issue it is needed."""
    special: dict[str | None, int] = {}
    if reads.data is not None and op.access and op.access.stores:
        special |= dict.fromkeys(op.reads, reads.data)
    if reads.accumulator is not None:
        special |= dict.fromkeys(_accumulators(op), reads.accumulator)
    if reads.shifted is not None:
        special |= dict.fromkeys(_shifted(op), reads.shifted)
    if reads.flags is not None:
        special |= dict.fromkeys(FLAGS, reads.flags)
    if op.access:
        address = reads.other if reads.address is None else reads.address
        special[op.access.base] = special[op.access.index] = address
    return [special.get(name, reads.other) for name in op.reads]


def _named(op: Op) -> list[str]:
    """The general registers in the operand text, in order, under the names that `Op` uses."""
    words = [_ALIASES.get(word, word) for word in re.findall(r"\w+", op.operands)]
    names = [re.sub(r"^w(?=\d)", "x", word) for word in words]
    return [name for name in names if name in op.reads or name in op.writes]


def _accumulators(op: Op) -> set[str]:
    named = _named(op)
    if len(named) == 4 and len(set(op.writes) - FLAGS) == 1:  # mla rd, rn, rm, ra
        return {named[3]} - set(named[1:3])
    factors = named[-2:] if len(named) >= 3 else []
    return set(op.reads) & set(op.writes) - set(factors)


def _shifted(op: Op) -> list[str]:
    named = _named(op)
    if op.form == "alu_shifted_reg":
        return named[-2:]
    return named[-1:] or list(op.reads[-1:])
