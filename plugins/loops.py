"""Hardware loops, and loads and stores that step their own pointer."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from cyclescope.extend import (
    Block,
    Change,
    Cost,
    Design,
    Extension,
    Kind,
    Op,
    Operator,
    Options,
    Parameter,
    Pass,
    Scene,
    Site,
    Target,
    Transfer,
)
from cyclescope.plugins.areas import synthesised

_FLAGS = frozenset("nzcv")
_SETUP = 2  # instructions: one works out the count, and one starts the loop

Affine = tuple[str, int]  # what a register held at the top of the loop, plus a constant


@dataclass(frozen=True)
class _Loop:
    """Blocks go by their address."""

    header: int
    latch: int
    body: frozenset[int]
    rounds: int
    entries: int
    called: bool  # it opens its function, so no block leads into it


class _Graph:
    """The recorded edges of the region, apart from calls and returns."""

    def __init__(self, scene: Scene) -> None:
        self.ops: dict[int, tuple[Op, ...]] = {}
        self.edges: dict[int, Counter[int]] = defaultdict(Counter)  # with their counts
        self.sources: dict[int, Counter[int]] = defaultdict(Counter)
        self.runs: Counter[int] = Counter()
        self.mixed: set[int] = set()  # blocks that an earlier pass made differ by link
        for link, was in zip(scene.flow.links, scene.recorded.links, strict=True):
            block, last = scene.flow.blocks[link.block], scene.recorded.blocks[was.block].ops[-1]
            if not scene.inside[link.context] or link.successor is None:
                continue
            self.runs[block.address] += link.count
            other = self.ops.get(block.address, block.ops)
            shorter, self.ops[block.address] = sorted((other, block.ops), key=len)
            if not block.ops or (
                other is not block.ops and not _is_part(shorter, self.ops[block.address])
            ):
                self.mixed.add(block.address)
            following = block.end if last.transfer is Transfer.CALL else link.successor
            if last.transfer is not Transfer.RETURN or following == block.end:
                self.edges[block.address][following] += link.count
                self.sources[following][block.address] += link.count

    def loops(self) -> Iterator[_Loop]:
        """The way round need not be a jump back: compilers often put the test at the bottom."""
        for header, latch in self._closing_edges():
            if body := self._body(header, latch):
                count, sources = self.edges[latch][header], self.sources[header]
                calls = max(0, self.runs[header] - sources.total())
                entries = calls + sum(n for at, n in sources.items() if at not in body)
                yield _Loop(header, latch, body, count + entries, entries, calls > 0)

    def _closing_edges(self) -> Iterator[tuple[int, int]]:
        """The target and the source of each edge that closes a cycle, in a depth-first search."""
        done: set[int] = set()
        called = [at for at in self.runs if self.runs[at] > self.sources[at].total()]
        for start in (*called, *self.runs):
            path = {} if start in done else {start: iter(self.edges[start])}
            while path:
                latch = next(reversed(path))
                following = next(path[latch], None)
                if following is None:
                    done.add(path.popitem()[0])
                elif following in path:
                    yield following, latch
                elif following not in done:
                    path[following] = iter(self.edges[following])

    def _body(self, header: int, latch: int) -> frozenset[int] | None:
        """None unless every way to the latch leads through the header."""
        body, pending = {header}, [latch]
        while pending:
            if (address := pending.pop()) not in body:
                if self.runs[address] > self.sources[address].total():
                    return None
                body.add(address)
                pending += self.sources[address]
        return frozenset(body) if body <= self.ops.keys() else None


def _is_part(some: Sequence[Op], ops: Sequence[Op]) -> bool:
    """Whether one form of a block only leaves out instructions of another, and ends as it does."""
    return some[-1:] == ops[-1:] and set(some) <= set(ops)


def _step(scene: Scene, op: Op) -> tuple[str, str, int] | None:
    """The destination, the source and the constant, if it only adds a constant to a register."""
    meaning = scene.semantics(op)
    writes = [pair for pair in meaning.writes if pair[0] not in _FLAGS] if meaning else []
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


def _test(ops: Sequence[Op]) -> int | None:
    """The index of the instruction that compares, for the branch that ends a block."""
    if _FLAGS.isdisjoint(ops[-1].reads):
        return len(ops) - 1
    setters = [n for n, op in enumerate(ops) if not _FLAGS.isdisjoint(op.writes)]
    return setters[-1] if setters and ops[setters[-1]].kind is Kind.ALU else None


def _stack_bytes(op: Op) -> range:
    """What it accesses at a fixed distance from the stack pointer."""
    access = op.access
    if not access or access.base != "sp" or access.index:
        return range(0)
    return range(access.offset, access.offset + access.size * access.count)


def _is_counted(scene: Scene, graph: _Graph, loop: _Loop, leaving: int) -> bool:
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
            step = _step(scene, op) if always else None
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


def _obstacle(scene: Scene, graph: _Graph, loop: _Loop, leaving: Sequence[int]) -> str | None:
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
    if loop.rounds <= _SETUP * loop.entries:
        return "its loop is too short to repay the set-up"
    return None


def _without_control(
    scene: Scene, code: dict[int, tuple[Op, ...]], loop: _Loop, leaving: int
) -> None:
    """Drops the branch, its comparison, and a counter that nothing else in the loop uses."""
    ops, test = code[leaving], _test(code[leaving])
    assert test is not None
    flags_used = any(not _FLAGS.isdisjoint(op.reads) for op in ops[test:-1])
    spare = test if set(ops[test].writes) <= _FLAGS and not flags_used else None
    code[leaving] = tuple(op for n, op in enumerate(ops[:-1]) if n != spare)
    if leaving != loop.latch and any(op.kind is Kind.JUMP for op in code[loop.latch][-1:]):
        code[loop.latch] = code[loop.latch][:-1]
    for name in () if flags_used else ops[test].reads:
        users = [(at, op) for at in sorted(loop.body) for op in code[at] if name in op.reads]
        step = _step(scene, users[0][1]) if len(users) == 1 else None
        if step and step[0] == step[1] and not users[0][1].access:
            at, counter = users[0]
            code[at] = tuple(op for op in code[at] if op is not counter)


def _with_setup(ops: tuple[Op, ...], header: int) -> tuple[Op, ...]:
    setup = (
        Op(header, 4, "loop.count", "", Kind.ALU, "alu", writes=("loop.count",)),
        Op(header, 4, "loop.start", f"{header:#x}", Kind.ALU, "alu", reads=("loop.count",)),
    )
    place = len(ops) - bool(ops and ops[-1].transfer is not Transfer.NONE)
    return (*ops[:place], *setup, *ops[place:])


def _flags_matter(ops: Sequence[Op], live: frozenset[str]) -> bool:
    """Whether anything reads the flags that the first instruction sets."""
    flags = _FLAGS.intersection(ops[0].writes)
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


def _post_incremented(
    scene: Scene, ops: Sequence[Op], live: frozenset[str]
) -> tuple[tuple[Op, ...], list[int]]:
    """Folds each step of a pointer into the access next to it. Also gives their addresses."""
    new: list[Op | None] = list(ops)
    places = []
    for index, op in enumerate(ops):
        step = None if op.access else _step(scene, op)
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


def _hardware_loops(
    scene: Scene,
    graph: _Graph,
    code: dict[int, tuple[Op, ...]],
    levels: int,
    missed: dict[int, str],
) -> list[_Loop]:
    taken: list[_Loop] = []
    depths: dict[_Loop, int] = {}
    for loop in sorted(graph.loops(), key=lambda each: (len(each.body), each.header)):
        leaving = [at for at in loop.body if not graph.edges[at].keys() <= loop.body]
        depth = 1 + max((depths[inner] for inner in taken if inner.body < loop.body), default=0)
        reason = _obstacle(scene, graph, loop, leaving)
        reason = reason or ("its loop lies outside the deepest levels" if depth > levels else None)
        if reason or any(leaving[0] in inner.body for inner in taken):
            missed |= {at: reason for at in loop.body if reason and at not in missed}
            continue
        _without_control(scene, code, loop, leaving[0])
        missed |= dict.fromkeys(loop.body, "it is the work of a hardware loop")
        taken.append(loop)
        depths[loop] = depth
    return taken


def _starts(graph: _Graph, loop: _Loop, block: Block, successor: int | None) -> bool:
    """Whether a link pays for the loop's set-up: on the way in, or else on the way out."""
    if loop.called:
        return block.address in loop.body and successor not in loop.body
    calls = bool(block.ops) and block.ops[-1].transfer is Transfer.CALL
    leads_in = block.address in graph.sources[loop.header] and block.address not in loop.body
    return leads_in and loop.header in (successor, block.end if calls else None)


def _new_links(
    scene: Scene, graph: _Graph, code: Mapping[int, tuple[Op, ...]], loops: Sequence[_Loop]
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


def _apply(options: Options, scene: Scene) -> Change:
    graph, missed = _Graph(scene), dict[int, str]()
    code = {at: ops for at, ops in graph.ops.items() if at not in graph.mixed}
    loops = _hardware_loops(scene, graph, code, int(options["levels"]), missed)
    sites = [Site(loop.header, "hardware loop", loop.rounds) for loop in loops]
    blocks = {block.address: block for block in scene.recorded.blocks}
    for address in code if options["post_increment"] else ():
        live = scene.live_after(blocks[address])
        code[address], places = _post_incremented(scene, code[address], live)
        sites += [Site(at, "post-increment", graph.runs[address]) for at in places]
    new = _new_links(scene, graph, code, loops)
    assumptions = [
        f"A hardware loop takes {_SETUP} instructions to start, and none to go round. Its count "
        "must follow from a register that steps by a constant, and it must make no calls.",
        "An access that steps its pointer costs what a plain one does, and keeps its offset, as "
        "it could with the pointer biased once.",
    ]
    return Change(
        scene.with_links(new) if new else None,
        sites,
        dict.fromkeys(graph.ops, "it is in no loop, and steps no pointer") | missed,
        assumptions if sites else (),
    )


def _design(options: Options, target: Target) -> Design:
    writes = 1 + bool(options["post_increment"])
    area = synthesised(f"loops {options['levels']}", target, writes=writes)
    return Design([Pass(partial(_apply, options))], area=area)


LOOPS = Extension(
    "loops",
    "Hardware loops, and loads and stores that step their pointer",
    _design,
    (
        Parameter("levels", 2, "how many hardware loops can be nested", minimum=0, maximum=4),
        Parameter("post_increment", True, "also fold pointer steps into loads and stores"),
    ),
)
