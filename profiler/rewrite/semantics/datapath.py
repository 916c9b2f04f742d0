"""An Instruction, worked out for one word size: its operands, and what it computes from them."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations, product
from math import prod
from operator import itemgetter

import numpy as np

from cyclescope.profiler.blame import blaming
from cyclescope.profiler.errors import PluginError
from cyclescope.profiler.isa.build import Term, const
from cyclescope.profiler.isa.evaluate import Vector, apply
from cyclescope.profiler.isa.expr import Expr, Operator, Semantics
from cyclescope.profiler.isa.forms import FORMS
from cyclescope.profiler.isa.op import Cost, Kind
from cyclescope.profiler.rewrite.block.graph import nodes_of
from cyclescope.profiler.rewrite.extension import Instruction
from cyclescope.profiler.rewrite.semantics.vectors import noise
from cyclescope.profiler.rewrite.semantics.words import operand, register_value, word_of
from cyclescope.profiler.trace.custom import Node

REGISTER_FIELDS = 4  # in an encoding
MOST_OPERANDS = 6
_MOST_IMMEDIATES = 4096
_NATIVE: dict[Operator, Callable[..., Vector]] = {  # at 64 bits these need no masking
    Operator.ADD: np.add,
    Operator.SUB: np.subtract,
    Operator.MUL: np.multiply,
    Operator.AND: np.bitwise_and,
    Operator.OR: np.bitwise_or,
    Operator.XOR: np.bitwise_xor,
    Operator.SHL: np.left_shift,
    Operator.SHR: np.right_shift,
}


@dataclass(frozen=True)
class Logic:
    """A function from registers and immediates to results. Equal ones match the same code."""

    bits: int
    registers: tuple[str, ...]
    immediates: tuple[tuple[str, range], ...]
    nodes: tuple[Node, ...]
    results: tuple[int, ...]  # nodes

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.registers, self.immediates, self.nodes, self.results))

    @cached_property
    def cones(self) -> list[list[int]]:
        """For each result, the nodes that it needs, in order."""
        found = []
        for result in self.results:
            needed = {result}
            for number in range(result, -1, -1):
                needed.update(self.nodes[number].args if number in needed else ())
            found.append(sorted(needed))
        return found

    def support(self, result: int) -> tuple[int, ...]:
        """The places of the register operands on which a result depends."""
        names = {self.nodes[number].name for number in self.cones[result]}
        return tuple(place for place, name in enumerate(self.registers) if name in names)

    @cached_property
    def multiplies(self) -> bool:
        """Whether it multiplies two variables, which code can only do by multiplying."""
        return any(
            node.operator in (Operator.MUL, Operator.MULHU, Operator.MULHS)
            and all(self.nodes[arg].operator is not Operator.CONST for arg in node.args)
            for node in self.nodes
        )

    @cached_property
    def choices(self) -> list[tuple[int, ...]]:
        """Every setting of the immediates."""
        return list(product(*(values for _, values in self.immediates)))

    @cached_property
    def settings(self) -> Vector:
        """`choices`, as [choice, immediate]."""
        return np.array(self.choices, np.int64).view(np.uint64) & np.uint64((1 << self.bits) - 1)

    @cached_property
    def symmetries(self) -> list[tuple[int, ...]]:
        """The orders of the register operands that give the same results."""
        mask = np.uint64((1 << self.bits) - 1)
        inputs = [noise(256, 2 * place) & mask for place in range(len(self.registers))]
        constants = list(self.settings[noise(256, 99) % np.uint64(len(self.choices))].T)

        def outcome(order: Sequence[int]) -> list[bytes]:
            given = [*(inputs[place] for place in order), *constants]
            return [self.evaluate(n, given).tobytes() for n in range(len(self.results))]

        plain, places = outcome(range(len(inputs))), range(len(inputs))
        # Only operands that can be swapped as a pair are taken to be interchangeable.
        swaps = {
            (a, b)
            for a, b in permutations(places, 2)
            if outcome([b if n == a else a if n == b else n for n in places]) == plain
        }
        return [
            order
            for order in permutations(places)
            if all(a == b or (a, b) in swaps for a, b in enumerate(order))
        ]

    def evaluate(self, result: int, operands: Sequence[Vector]) -> Vector:
        """One result, given the registers and then the immediates."""
        values: dict[int, Vector] = {}
        for number, compute, args in self._programs[result]:
            values[number] = compute(*[values[arg] for arg in args]) if args else compute(operands)
        return values[self.results[result]]

    @cached_property
    def _programs(self) -> list[list[tuple[int, Callable[..., Vector], tuple[int, ...]]]]:
        return [
            [
                (number, self._function(self.nodes[number]), self.nodes[number].args)
                for number in cone
            ]
            for cone in self.cones
        ]

    def _function(self, node: Node) -> Callable[..., Vector]:
        """Of the node's arguments; or, if it has none, of all the operands."""
        if node.operator is Operator.CONST:
            value = np.array([node.value], np.uint64)
            return lambda operands: value
        if node.operator is Operator.REG:
            names = (*self.registers, *(name for name, _ in self.immediates))
            return itemgetter(names.index(node.name))
        if node.operator is Operator.ZEXT:
            return lambda value: value
        if node.bits == 64 and node.operator in _NATIVE:
            return _NATIVE[node.operator]
        widths = [self.nodes[arg].bits for arg in node.args]
        return lambda *args: apply(node.operator, node.bits, args, widths)

    def exprs(self, operands: Mapping[str, Expr]) -> list[Expr]:
        """The results, with an expression in place of each operand."""
        built: list[Expr] = []
        for node in self.nodes:
            args = tuple(built[arg] for arg in node.args)
            plain = Expr(node.operator, node.bits, args, node.value)
            built.append(operands[node.name] if node.operator is Operator.REG else plain)
        return [built[number] for number in self.results]


@dataclass(frozen=True)
class Datapath:
    """An instruction as the rewriter, the engine and the header all see it."""

    name: str
    logic: Logic
    updates: tuple[str | None, ...]  # for each result, the operand that it overwrites
    state: tuple[str, ...]
    cost: Cost | None  # None if the core's own rule for `form` times it
    form: str
    extension: str
    _meanings: dict[tuple[int, ...], Semantics] = field(default_factory=dict, compare=False)

    @property
    def general_reads(self) -> int:
        return len(self.logic.registers) - len(self.state)

    @property
    def general_writes(self) -> int:
        return sum(name not in self.state for name in self.updates)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The names that its operands have in a step, until registers are allocated."""
        return tuple(map(self._placeholder, self.logic.registers))

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        return tuple(self._placeholder(name or str(n)) for n, name in enumerate(self.updates))

    def meaning(self, immediates: tuple[int, ...]) -> Semantics:
        if immediates not in self._meanings:
            logic = self.logic
            operands = {
                name: Expr(Operator.REG, logic.bits, name=placeholder)
                for name, placeholder in zip(logic.registers, self.inputs, strict=True)
            }
            for (name, _), value in zip(logic.immediates, immediates, strict=True):
                operands[name] = const(value, logic.bits).expr
            writes = zip(self.outputs, logic.exprs(operands), strict=True)
            self._meanings[immediates] = Semantics(tuple(writes))
        return self._meanings[immediates]

    def _placeholder(self, name: str) -> str:
        unit = re.sub(r"\W", "_", self.extension)
        return f"{unit}.{name}" if name in self.state else f"${name}"


def compile_instruction(instruction: Instruction, bits: int, extension: str) -> Datapath:
    """Runs the plugin's function on symbolic words, and checks what it declared."""
    with blaming(f"extension {extension}"):
        names = tuple(inspect.signature(instruction.compute).parameters)
    registers = tuple(name for name in names if name not in instruction.immediates)
    _check_declaration(instruction, names, registers, extension)
    with blaming(f"extension {extension}"):
        words = [operand(name, bits, instruction.immediates.get(name)) for name in names]
        returned = instruction.compute(*words)
    results = list(returned) if isinstance(returned, tuple | list) else [returned]
    try:
        terms = [register_value(word_of(result, bits)) for result in results]
    except TypeError:
        terms = []
    if not terms or len(instruction.updates) > len(terms):
        wanted = "a Word, or a tuple of Words with one for each operand that it updates"
        raise PluginError(
            f"the instruction {instruction.name} of {extension} must return {wanted}."
        )
    immediates = tuple(
        (name, instruction.immediates[name]) for name in names if name not in registers
    )
    logic = logic_of(bits, registers, immediates, terms)
    updates = _updates(instruction, registers, len(terms))
    form = instruction.timed_as or "custom"
    cost = _cost(instruction, registers, updates) if form == "custom" else None
    return Datapath(
        instruction.name, logic, updates, tuple(instruction.state), cost, form, extension
    )


def logic_of(
    bits: int,
    registers: tuple[str, ...],
    immediates: tuple[tuple[str, range], ...],
    results: Sequence[Term],
) -> Logic:
    numbers: dict[Node, int] = {}
    placed: dict[int, int] = {}
    for result in results:
        for expr in nodes_of(result.expr):
            args = tuple(placed[id(arg)] for arg in expr.args)
            node = Node(expr.operator, expr.bits, args, expr.value, expr.name)
            placed[id(expr)] = numbers.setdefault(node, len(numbers))
    outputs = tuple(placed[id(result.expr)] for result in results)
    return Logic(bits, registers, immediates, tuple(numbers), outputs)


def _check_declaration(
    instruction: Instruction, names: Sequence[str], registers: Sequence[str], extension: str
) -> None:
    counts = [instruction.latency, instruction.interval]
    counts += [n for n in (instruction.read_ports, instruction.write_ports) if n is not None]
    ranges = list(instruction.immediates.values())
    stray = {*instruction.updates, *instruction.state} - set(registers)
    stray |= set(instruction.immediates) - set(names)
    if not re.fullmatch(r"[A-Za-z_][\w.]*", instruction.name):
        problem = "needs a name of letters, digits, dots and underscores"
    elif not all(isinstance(count, int) and 1 <= count <= 1_000_000 for count in counts):
        problem = "needs whole numbers from 1 up for its latency, interval and ports"
    elif not 1 <= len(registers) <= MOST_OPERANDS:
        problem = f"must take from 1 to {MOST_OPERANDS} register operands"
    elif FORMS.get(instruction.timed_as or "alu") not in (Kind.ALU, Kind.SHIFT, Kind.MUL, Kind.DIV):
        problem = "can be timed only as a class of arithmetic, such as alu, shift or mul"
    elif stray:
        problem = f"has no operand '{min(stray)}' to use so; its operands are {', '.join(names)}"
    elif not all(isinstance(values, range) and values for values in ranges):
        problem = "needs a range that is not empty for each immediate"
    elif prod(map(len, ranges)) > _MOST_IMMEDIATES:
        problem = f"has more than {_MOST_IMMEDIATES} settings of its immediates"
    else:
        return
    raise PluginError(f"the instruction {instruction.name} of {extension} {problem}.")


def _updates(
    instruction: Instruction, registers: Sequence[str], results: int
) -> tuple[str | None, ...]:
    updated = tuple(instruction.updates)
    if not updated:
        general = [name for name in registers if name not in instruction.state]
        excess = min(len(general) + results - REGISTER_FIELDS, results, len(general))
        updated = tuple(general[len(general) - excess :]) if excess > 0 else ()
    return (*[None] * (results - len(updated)), *updated)


def _cost(
    instruction: Instruction, registers: Sequence[str], updates: Sequence[str | None]
) -> Cost:
    """Operands beyond the ports take further cycles, which hold the pipeline."""
    reads = sum(name not in instruction.state for name in registers)
    writes = sum(name not in instruction.state for name in updates)
    extra = sum(
        max(0, -(-count // ports) - 1)
        for count, ports in ((reads, instruction.read_ports), (writes, instruction.write_ports))
        if ports
    )
    return Cost(instruction.latency, instruction.interval, stall=extra)
