"""Sorts a lifted instance into the data that goes into lanes and the control that stays scalar."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cyclescope.extend import Op, Operator
from cyclescope.plugins.simd.control import steering_ops
from cyclescope.plugins.simd.graph import (
    COMMUTATIVE,
    SHIFTS,
    Extra,
    Node,
    UnfitError,
    base_and_offset,
    cone,
)
from cyclescope.plugins.simd.lift import Lifter, Place, Written

_REDUCTIONS = (Operator.ADD, Operator.XOR, Operator.OR, Operator.AND)
_CARRIES = (Operator.LTU, Operator.MULHU, Operator.SHR, Operator.SAR)
_STACK = 1 << 16  # how far below the stack pointer a call's own frames are looked for


@dataclass(frozen=True, eq=False)
class Result:
    """A value that leaves an instance: stored, or folded into a register, or returned in one."""

    value: Node
    bits: int
    place: Place | None = None
    register: str = ""
    reduction: Operator | None = None


@dataclass(frozen=True, eq=False)
class Kernel:
    """What all instances with one path through the code have in common."""

    ops: tuple[Op, ...]
    control: Sequence[int]  # the positions in `ops` of those that make addresses, count and branch
    results: Sequence[Result]
    loads: Mapping[Node, Place]
    lookups: frozenset[Node]  # loads whose address is data
    passed: frozenset[Node]  # stored by one function of the instance, and loaded by another
    demand: Mapping[Node, int]  # how many low bits of each data node are used, in program order
    shapes: Mapping[Node, int]  # equal for nodes that are computed alike
    inputs: frozenset[str]  # registers that it depends on
    outputs: frozenset[str]  # registers that it leaves data in
    counters: frozenset[str]  # inputs that step with each iteration
    irregular: bool  # a counter's step is not fixed
    tallies: frozenset[int]  # the positions in `ops` of stores that step a counter in memory
    loaded_inputs: frozenset[str]
    accesses: NDArray[np.intp]  # the positions in `ops` of those that move its data


def make_kernel(lifter: Lifter, ops: Sequence[Op], live: Iterable[str], loop: bool) -> Kernel:
    """`live` names the registers that are used afterwards."""
    current = lifter.builder.current
    stores = list(
        dict.fromkeys(
            each for each, start in lifter.memory.values() if loop or not _own(lifter, start)
        )
    )
    outs = {
        name: current(lifter.registers[name])
        for name in sorted(live)
        if lifter.registers.get(name, lifter.inputs.get(name)) is not lifter.inputs.get(name)
    }
    values = [current(each.value) for each in stores]
    conditions = [current(each) for each in lifter.conditions]
    targets = [current(each.address) for each in stores]
    steering = [*conditions, *targets]
    order = _settle([*values, *outs.values(), *steering], lifter)

    moving = set(lifter.registers) if loop else set()
    data = _data(order, moving, loop)
    if data.intersection(targets):
        raise UnfitError("it stores to addresses that depend on its data")
    results = [Result(v, v.bits, each.place) for v, each in zip(values, stores, strict=True)]
    counters, irregular = set[str](), False
    if loop:
        counters, irregular, reductions = _carried(outs, order, data, values, steering)
        results += reductions
    else:
        results += [Result(node, node.bits, register=name) for name, node in outs.items()]
    if data.intersection(conditions) or (not loop and _tests_argument(conditions, results)):
        raise UnfitError("its branches depend on its data")
    if not results:
        raise UnfitError("it only moves control: it stores nothing and gives no result")

    lookups = frozenset(n for n in order if n.operator is Operator.LOAD and n.args[0] in data)
    demand = _demand(order, results, lookups)
    loads = {node: lifter.loads[node.value] for node in demand if node.operator is Operator.LOAD}
    accesses = {loads[node].position for node in loads.keys() - lookups}
    accesses |= {each.place.position for each in stores}
    reduced = {each.register for each in results if each.reduction}
    return Kernel(
        ops=tuple(ops),
        control=steering_ops(ops, accesses, counters),
        results=results,
        loads=loads,
        lookups=lookups,
        passed=frozenset(_passed(lifter)),
        demand=demand,
        shapes=_shapes(demand, lookups, lifter.addresses),
        inputs=frozenset(_registers(order) - reduced),
        outputs=frozenset(name for name, node in outs.items() if node in data or not loop),
        counters=frozenset(counters),
        irregular=irregular,
        tallies=frozenset(_tallies(stores, values, order, steering)),
        loaded_inputs=frozenset(lifter.loaded_inputs),
        accesses=np.array(sorted(accesses), np.intp),
    )


def _tallies(
    stores: Sequence[Written],
    values: Sequence[Node],
    order: Sequence[Node],
    steering: Sequence[Node],
) -> Iterator[int]:
    """A counter that is only data, such as a stream cipher's, is known for each lane in advance."""
    addresses = [node.args[0] for node in order if node.operator is Operator.LOAD]
    steers = set(cone([*steering, *addresses]))
    for store, value in zip(stores, values, strict=True):
        base, step = base_and_offset(_bare(value))
        old = base and _bare(base)
        reloaded = old and old.operator is Operator.LOAD and old.args[0] is store.address
        if step and reloaded and old not in steers:
            yield store.place.position


def _own(lifter: Lifter, address: int) -> bool:
    return lifter.stack is not None and lifter.stack - _STACK <= address < lifter.stack


def _passed(lifter: Lifter) -> Iterator[Node]:
    """A pair of registers counts once, by its low half."""
    for node in lifter.passed:
        whole = _bare(lifter.builder.current(node))
        high_half = whole.bits > node.bits and whole.operator is Operator.SHR
        if whole.args and not high_half:
            yield whole


def _registers(nodes: Iterable[Node]) -> set[str]:
    return {node.name for node in nodes if node.operator is Operator.REG}


def _settle(roots: Sequence[Node], lifter: Lifter) -> list[Node]:
    """Puts superseded halves out of use. Gives the nodes in program order, arguments first."""
    nodes: set[Node] = set()
    pending = list(roots)
    while pending:
        node = pending.pop()
        if node not in nodes:
            nodes.add(node)
            node.args = tuple(map(lifter.builder.current, node.args))
            pending += node.args
    done: dict[Node, None] = {}
    for first in sorted(nodes, key=lambda node: node.order):
        path = [first]
        while path:
            waiting = next((arg for arg in path[-1].args if arg not in done), None)
            if waiting in path:
                raise UnfitError("it is a carry chain, which is serial")
            if waiting is None:
                done[path.pop()] = None
            else:
                path.append(waiting)
    for number, node in enumerate(done):
        node.order = number
    return list(done)


def _data(order: Sequence[Node], moving: set[str], loop: bool) -> set[Node]:
    """What depends on a load that gives each instance another value."""
    varying: set[Node] = set()
    data: set[Node] = set()
    for node in order:
        if node.operator is Operator.REG:
            varies = node.name in moving if loop else node.name != "sp"
        else:
            varies = any(arg in varying for arg in node.args)
        if varies:
            varying.add(node)
            if node.operator is Operator.LOAD or any(arg in data for arg in node.args):
                data.add(node)
    return data


def _tests_argument(conditions: Sequence[Node], results: Sequence[Result]) -> bool:
    """Pointers and counts may be tested. A function that stores nothing is given only data."""
    tested = _registers(cone(conditions)) - {"sp"}
    if any(each.place for each in results):
        tested &= _registers(cone((each.value for each in results), addresses=False))
    return bool(tested)


def _bare(node: Node) -> Node:
    while node.operator is Extra.EXTEND:
        node = node.args[0]
    return node


def _carried(
    outs: Mapping[str, Node],
    order: Sequence[Node],
    data: set[Node],
    values: Sequence[Node],
    steering: Sequence[Node],
) -> tuple[set[str], bool, list[Result]]:
    """Each register that one iteration hands the next must be a counter or a reduction.

    One that only steers may count in any way. It is then irregular: each lane has to step it.
    """
    carried = {name: outs[name] for name in sorted(_registers(order) & outs.keys())}
    counters = set()
    for name, node in carried.items():
        steps = _terms(node, (Operator.ADD, Operator.SUB), name)
        if node not in data and steps is not None and not _registers(cone(steps)) & carried.keys():
            counters.add(name)
    in_lanes = _registers(cone([*values, *data.intersection(outs.values())], addresses=False))
    steers = _registers(
        cone([*steering, *(each for each in order if each.operator is Operator.LOAD)])
    )
    irregular, reductions = False, []
    for name, node in carried.items():
        sources = _registers(cone([node])) & carried.keys()
        regular = name in counters or sources <= counters
        if node not in data and (regular or (name in steers and not sources & in_lanes)):
            counters.add(name)
            irregular |= not regular
            continue
        operator = next((each for each in _REDUCTIONS if each is _bare(node).operator), None)
        terms = _terms(node, (operator,), name) if operator else None
        others = [each for other, each in carried.items() if other != name]
        if not terms or name in _registers(cone([*values, *steering, *others, *terms])):
            raise UnfitError(_serial(carried, counters, data))
        bits = node.value if node.operator is Extra.EXTEND else node.bits
        reductions += [Result(term, bits, None, name, operator) for term in terms]
    return counters, irregular, reductions


def _terms(node: Node, operators: Sequence[Operator], register: str) -> list[Node] | None:
    """What is combined with the register to give `node`, if the register is there just once."""
    found, terms, pending = 0, list[Node](), [node]
    while pending and len(terms) < 1024:
        each = pending.pop()
        bare = _bare(each)
        if bare.operator is Operator.REG and bare.name == register:
            found += 1
        elif bare.operator in operators and register in _registers(cone([bare])):
            if bare.operator is Operator.SUB and register in _registers(cone(bare.args[1:])):
                return None
            pending += bare.args
        else:
            terms.append(each)
    return terms if found == 1 and not pending else None


def _serial(carried: Mapping[str, Node], counters: set[str], data: set[Node]) -> str:
    names = [name for name in carried if name not in counters]
    for name in (each for each in names if carried[each] in data):
        top = _bare(carried[name])
        if top.operator in _CARRIES or any(_bare(a).operator is Operator.LTU for a in top.args):
            return f"a carry chain runs through its iterations, in {name}"
    listed = ", ".join(names[:3]) + ", ..." * (len(names) > 3)
    return f"each iteration needs the result of the one before, in {listed}"


def _demand(
    order: Sequence[Node], results: Sequence[Result], lookups: frozenset[Node]
) -> dict[Node, int]:
    demand: Counter[Node] = Counter()
    for each in results:
        demand[each.value] = max(demand[each.value], each.bits)
    for node in reversed(order):
        if node in demand and (node.operator is not Operator.LOAD or node in lookups):
            for arg, bits in zip(node.args, _needed(node, demand[node]), strict=False):
                demand[arg] = max(demand[arg], min(bits, arg.bits), 1)
    return {node: demand[node] for node in order if node in demand}


def _needed(node: Node, bits: int) -> Iterator[int]:
    """The low bits of each argument that the low `bits` of a node depend on."""
    operator, constant = node.operator, node.args[-1].constant if node.args else None
    if operator is Extra.EXTEND:
        yield min(bits, node.value)
    elif operator is Operator.AND and constant is not None and constant >= 0:
        yield from [min(bits, constant.bit_length())] * 2
    elif operator in (*_REDUCTIONS, Operator.SUB, Operator.MUL):
        yield from (bits, bits)
    elif operator is Operator.SHL:
        yield from (bits - (constant or 0), 8)
    elif operator in (Operator.SHR, Operator.SAR) and constant is not None:
        yield from (bits + constant, 8)
    elif operator is Operator.SELECT:
        yield from (64, bits, bits)
    else:
        yield from (32 if operator is Operator.LOAD else 64, 64)


def _shapes(
    nodes: Iterable[Node], lookups: frozenset[Node], addresses: Sequence[int]
) -> dict[Node, int]:
    """Also orders the arguments of commutative nodes, so that alike nodes line up.

    Arguments of one shape go by where their data lies, which keeps two arrays apart.
    """
    shapes: dict[Node, int] = {}
    origins: dict[Node, int] = {}
    numbers: dict[object, int] = {}
    for node in nodes:
        if node.operator in COMMUTATIVE and node.args[1].constant is None:
            node.args = tuple(sorted(node.args, key=lambda arg: (shapes[arg], origins[arg])))
        detail: object = node.value if node.operator is Extra.EXTEND else None
        if node.operator in SHIFTS:
            detail = node.args[1].constant
        args = () if node.operator is Operator.LOAD and node not in lookups else node.args
        key = node.operator, node.bits, node.signed, detail, *map(shapes.get, args)
        shapes[node] = numbers.setdefault(key, len(numbers))
        if node.operator is Operator.LOAD:
            origins[node] = addresses[node.value]
        else:
            origins[node] = max((origins[arg] for arg in node.args), default=0)
    return shapes
