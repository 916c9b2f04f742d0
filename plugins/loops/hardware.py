"""Which loops a loop unit can count, and their code once it does."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from cyclescope.extend import (
    Block,
    Kind,
    Op,
    Scene,
    Transfer,
)
from cyclescope.plugins.loops.graph import Graph, Loop
from cyclescope.plugins.loops.steps import FLAGS, step_of

SETUP = 2  # instructions: one works out the count, and one starts the loop

Affine = tuple[str, int]  # what a register held at the top of the loop, plus a constant


def hardware_loops(
    scene: Scene,
    graph: Graph,
    code: dict[int, tuple[Op, ...]],
    levels: int,
    missed: dict[int, str],
) -> list[Loop]:
    taken: list[Loop] = []
    depths: dict[Loop, int] = {}
    for loop in sorted(graph.loops(), key=lambda each: (len(each.body), each.header)):
        leaving = [at for at in loop.body if not graph.edges[at].keys() <= loop.body]
        depth = 1 + max((depths[inner] for inner in taken if inner.body < loop.body), default=0)
        reason = _obstacle(scene, graph, loop, leaving)
        reason = reason or ("its loop lies outside the deepest levels" if depth > levels else None)
        if reason or any(leaving[0] in inner.body for inner in taken):
            missed |= {at: reason for at in loop.body if reason and at not in missed}
            continue
        _without_control(scene, code, loop, leaving[0])
        missed |= dict.fromkeys(loop.body - missed.keys(), "it is the work of a hardware loop")
        taken.append(loop)
        depths[loop] = depth
    return taken


def _obstacle(scene: Scene, graph: Graph, loop: Loop, leaving: Sequence[int]) -> str | None:
    if not graph.mixed.isdisjoint(loop.body) or any(
        graph.ops[at][-1].transfer in (Transfer.CALL, Transfer.TRAP) for at in loop.body
    ):
        return "its loop makes calls"
    if len(leaving) != 1 or leaving[0] not in (loop.header, loop.latch):
        return "its loop has no single exit at its top or bottom"
    if sum(at in loop.body for at in graph.sources[loop.header]) > 1:
        return "its loop goes round by several ways"
    if graph.ops[leaving[0]][-1].kind is not Kind.BRANCH or not _is_counted(
        scene, graph, loop, leaving[0]
    ):
        return "the rounds of its loop cannot be counted beforehand"
    if loop.rounds <= SETUP * loop.entries:
        return "its loop is too short to repay the set-up"
    return None


def _is_counted(scene: Scene, graph: Graph, loop: Loop, leaving: int) -> bool:
    """Whether the exit compares a register that steps by a constant with what never changes."""
    test = _test(graph.ops[leaving])
    held: dict[str, Affine | None] = {}
    compared: list[Affine | None] = []
    stored = {
        place
        for at in loop.body
        for op in graph.ops[at]
        if op.access and op.access.stores
        for place in _stack_bytes(op)
    }
    for address in sorted(loop.body, key=lambda at: (at != loop.header, at == loop.latch)):
        for index, op in enumerate(graph.ops[address]):
            if (address, index) == (leaving, test):
                compared = [held.get(name, (name, 0)) for name in op.reads]
            always = address in (loop.header, loop.latch)
            step = step_of(scene, op) if always else None
            source = step and held.get(step[1], (step[1], 0))
            held |= dict.fromkeys(op.writes)
            places = _stack_bytes(op)
            spilled = places and stored.isdisjoint(places)
            if step and source:
                held[step[0]] = source[0], source[1] + step[2]
            elif always and (spilled or not op.reads):
                held |= dict.fromkeys(op.writes, ("a constant", 0))
    ends = [value and held.get(value[0], (value[0], 0)) for value in compared]
    steady = all(
        end and value and end[0] == value[0] for end, value in zip(ends, compared, strict=True)
    )
    return steady and any(end and end[1] for end in ends)


def _test(ops: Sequence[Op]) -> int | None:
    """The index of the instruction that compares, for the branch that ends a block."""
    if FLAGS.isdisjoint(ops[-1].reads):
        return len(ops) - 1
    setters = [n for n, op in enumerate(ops) if not FLAGS.isdisjoint(op.writes)]
    return setters[-1] if setters and ops[setters[-1]].kind is Kind.ALU else None


def _stack_bytes(op: Op) -> range:
    """What it accesses at a fixed distance from the stack pointer."""
    access = op.access
    if not access or access.base != "sp" or access.index:
        return range(0)
    return range(access.offset, access.offset + access.size * access.count)


def _without_control(
    scene: Scene, code: dict[int, tuple[Op, ...]], loop: Loop, leaving: int
) -> None:
    """Drops the branch, its comparison, and a counter that nothing else in the loop uses."""
    ops, test = code[leaving], _test(code[leaving])
    assert test is not None
    flags_used = any(not FLAGS.isdisjoint(op.reads) for op in ops[test:-1])
    spare = test if set(ops[test].writes) <= FLAGS and not flags_used else None
    code[leaving] = tuple(op for n, op in enumerate(ops[:-1]) if n != spare)
    if leaving != loop.latch and any(op.kind is Kind.JUMP for op in code[loop.latch][-1:]):
        code[loop.latch] = code[loop.latch][:-1]
    for name in () if flags_used else ops[test].reads:
        users = [(at, op) for at in sorted(loop.body) for op in code[at] if name in op.reads]
        step = step_of(scene, users[0][1]) if len(users) == 1 else None
        if step and step[0] == step[1] and not users[0][1].access:
            at, counter = users[0]
            code[at] = tuple(op for op in code[at] if op is not counter)


def new_links(
    scene: Scene, graph: Graph, code: Mapping[int, tuple[Op, ...]], loops: Sequence[Loop]
) -> dict[int, tuple[Op, ...]]:
    near = defaultdict(list)
    for loop in loops:
        for address in loop.body if loop.called else graph.sources[loop.header]:
            near[address].append(loop)
    new = {}
    for number, link in enumerate(scene.flow.links):
        block = scene.flow.blocks[link.block]
        ops = code.get(block.address, block.ops)
        if len(block.ops) < len(graph.ops.get(block.address, ())):
            left_out = set(graph.ops[block.address]) - set(block.ops)
            ops = tuple(op for op in ops if op not in left_out)
        for loop in near[block.address]:
            if _starts(graph, loop, block, link.successor):
                ops = _with_setup(ops, loop.header)
        if ops != block.ops and scene.inside[link.context]:
            new[number] = ops
    return new


def _starts(graph: Graph, loop: Loop, block: Block, successor: int | None) -> bool:
    """Whether a link pays for the loop's set-up: on the way in, or else on the way out."""
    if loop.called:
        return block.address in loop.body and successor not in loop.body
    calls = bool(block.ops) and block.ops[-1].transfer is Transfer.CALL
    leads_in = block.address in graph.sources[loop.header] and block.address not in loop.body
    return leads_in and loop.header in (successor, block.end if calls else None)


def _with_setup(ops: tuple[Op, ...], header: int) -> tuple[Op, ...]:
    setup = (
        Op(header, 4, "loop.count", "", Kind.ALU, "alu", writes=("loop.count",)),
        Op(header, 4, "loop.start", f"{header:#x}", Kind.ALU, "alu", reads=("loop.count",)),
    )
    place = len(ops) - bool(ops and ops[-1].transfer is not Transfer.NONE)
    return (*ops[:place], *setup, *ops[place:])
