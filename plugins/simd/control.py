"""The scalar instructions that stay beside vector code."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace

from cyclescope.extend import Core, Cost, Op, Transfer


def steering_ops(ops: Sequence[Op], accesses: Container[int], counters: Iterable[str]) -> list[int]:
    """The positions of the transfers, and of all that they, the accesses and the counters need.

    An access steps its own pointer.
    """
    needed, kept = set(counters), []
    for position, op in reversed(list(enumerate(ops))):
        pointers = {op.access.base, op.access.index} if op.access else set()
        stepped = {op.access.base} if op.access and op.access.writeback else set()
        if op.transfer in (Transfer.CALL, Transfer.RETURN):
            kept.append(position)
        elif op.transfer is Transfer.JUMP or needed & set(op.writes) - stepped:
            kept.append(position)
            needed = needed - set(op.writes) | set(op.reads)
        elif position in accesses:
            needed |= {name for name in pointers if name}
    return kept[::-1]


def kept_ops(ops: Sequence[Op], positions: Iterable[int], core: Core) -> Iterator[Op]:
    """Vector code is timed as one block, so a jump that is taken within it has to bring its cost.

    Otherwise lanes would be credited with unrolling every inner loop.
    """
    for position in positions:
        op, following = ops[position], ops[position + 1 : position + 2]
        taken = op.transfer is Transfer.JUMP and any(each.address != op.end for each in following)
        lost = core.branches.taken if op.conditional else core.branches.jump
        yield replace(op, encoding=b"", cost=Cost(1, stall=lost) if taken and lost else op.cost)


def glue_work(glue: Sequence[Op], iteration: Sequence[Op]) -> list[Op]:
    """What the code between two runs of a loop computes, besides pointers and counts.

    Runs that share a vector share those, and their loads. Each still has to do the rest.
    """
    ops = [*glue, *iteration] * 2  # twice, for what one run of the glue hands the next
    accesses = {position for position, op in enumerate(ops) if op.access}
    shared = {ops[position].address for position in steering_ops(ops, accesses, ())}
    return [replace(op, encoding=b"") for op in glue if not (op.access or op.address in shared)]
