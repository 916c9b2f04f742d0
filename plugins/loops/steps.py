"""Registers that step by a constant, and the folding of such steps into loads and stores."""

from collections.abc import Sequence
from dataclasses import replace

from cyclescope.extend import (
    Cost,
    Kind,
    Op,
    Operator,
    Scene,
)

FLAGS = frozenset("nzcv")


def step_of(scene: Scene, op: Op) -> tuple[str, str, int] | None:
    """The destination, the source and the constant, if it only adds a constant to a register."""
    meaning = scene.semantics(op)
    writes = [pair for pair in meaning.writes if pair[0] not in FLAGS] if meaning else []
    if op.access and op.access.writeback:
        writes = [pair for pair in writes if pair[0] == op.access.base]
    if len(writes) != 1 or op.conditional:
        return None
    name, expr = writes[0]
    while expr.operator in (Operator.SEXT, Operator.ZEXT):  # a 32-bit counter in a wider register
        expr = expr.args[0]
    source, amount = expr, 0
    if expr.operator in (Operator.ADD, Operator.SUB) and expr.args[1].operator is Operator.CONST:
        source, amount = expr.args[0], expr.args[1].value
        amount -= amount >> expr.bits - 1 << expr.bits
        amount *= 1 if expr.operator is Operator.ADD else -1
    source = source.args[0] if source.operator is Operator.TRUNC else source
    return (name, source.name, amount) if source.operator is Operator.REG else None


def post_incremented(
    scene: Scene, ops: Sequence[Op], live: frozenset[str]
) -> tuple[tuple[Op, ...], list[int]]:
    """Folds each step of a pointer into the access next to it. Also gives their addresses."""
    new: list[Op | None] = list(ops)
    places = []
    for index, op in enumerate(ops):
        step = None if op.access else step_of(scene, op)
        if not step or step[0] != step[1] or step[0] == "sp" or _flags_matter(ops[index:], live):
            continue
        name = step[0]
        touching = [n for n, each in enumerate(new) if each and name in (*each.reads, *each.writes)]
        around = touching.index(index)
        for near in touching[max(0, around - 1) : around + 2]:
            other = new[near]
            access = other and other.access
            if not (other and access and access.base == name) or other.conditional:
                continue
            if name not in other.writes and other.kind in (Kind.LOAD, Kind.STORE):
                when = "after" if near < index else "first"
                new[index], new[near] = None, _stepping(other, f"{name} += {step[2]} {when}")
                places.append(other.address)
                break
    return tuple(op for op in new if op), places


def _flags_matter(ops: Sequence[Op], live: frozenset[str]) -> bool:
    """Whether anything reads the flags that the first instruction sets."""
    flags = FLAGS.intersection(ops[0].writes)
    for op in ops[1:]:
        if not flags.isdisjoint(op.reads):
            return True
        flags -= set(op.writes)
    return not flags.isdisjoint(live)


def _stepping(op: Op, text: str) -> Op:
    """The access, with a write-back to its pointer."""
    assert op.access and op.access.base
    return replace(
        op,
        operands=f"{op.operands}, {text}",
        writes=(*op.writes, op.access.base),
        access=replace(op.access, writeback=True),
        size=4,
        encoding=b"",
        cost=op.cost or (Cost(1) if op.access.count == 1 else None),
    )
