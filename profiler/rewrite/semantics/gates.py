"""Estimates the area of an instruction that states none, from the operators in its semantics."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from cyclescope.profiler.isa.expr import Expr, Operator
from cyclescope.profiler.rewrite.area import Area
from cyclescope.profiler.rewrite.semantics.bounds import (
    Bounds,
    anything,
    combined,
    needed_of_arguments,
    width_of,
)
from cyclescope.profiler.rewrite.semantics.datapath import Datapath
from cyclescope.profiler.rewrite.semantics.logic import Logic

DATA = Path(__file__).with_name("gates.json")

_ADDERS = (Operator.ADD, Operator.SUB, Operator.LTU, Operator.LTS)
_PRODUCTS = (Operator.MUL, Operator.MULHU, Operator.MULHS, Operator.MULHSU)
_DIVISIONS = (Operator.DIVU, Operator.DIVS, Operator.REMU, Operator.REMS)
_SHIFTS = (Operator.SHL, Operator.SHR, Operator.SAR, Operator.ROR)


@cache
def _prices() -> Any:
    """Gate equivalents for one bit of each kind of operator, as bench/areas.py measured them."""
    return json.loads(DATA.read_text())


def estimated_area(datapath: Datapath) -> Area:
    """With its own registers, and the ports that it needs beyond two to read and one to write."""
    prices, bits = _prices(), datapath.logic.bits
    gates = logic_gates(datapath.logic) + len(datapath.state) * bits * prices["register"]
    if not (datapath.cost and datapath.cost.stall):
        gates += max(0, datapath.general_reads - 2) * bits * prices["read port"]
        gates += max(0, datapath.general_writes - 1) * bits * prices["write port"]
    return Area(round(gates), "estimated from its operators and register ports")


def logic_gates(logic: Logic) -> float:
    exprs: list[Expr] = []
    bounds: list[Bounds] = []
    ranges = {name: (min(values), max(values)) for name, values in logic.immediates}
    for node in logic.nodes:
        exprs.append(Expr(node.operator, node.bits, tuple(exprs[n] for n in node.args), node.value))
        if node.operator is Operator.REG:
            bounds.append(ranges.get(node.name, anything(node.bits)))
        else:
            bounds.append(combined(exprs[-1], [bounds[n] for n in node.args]))
    needed = [0] * len(exprs)
    for result in logic.results:
        needed[result] = (1 << logic.bits) - 1
    total = 0.0
    for number in reversed(range(len(exprs))):
        expr, args = exprs[number], logic.nodes[number].args
        wanted = needed[number] & (1 << expr.bits) - 1
        for arg in args if wanted else ():
            needed[arg] |= needed_of_arguments(expr, wanted)
        if wanted and args:
            width = min(wanted.bit_length(), width_of(bounds[number]))
            total += _gates(expr, width, [width_of(bounds[arg]) for arg in args])
    return total


def _gates(expr: Expr, width: int, widths: list[int]) -> float:
    prices: dict[str, float] = _prices()
    operator, last = expr.operator, expr.args[-1]
    constant = last.value if last.operator is Operator.CONST else None
    if operator in _ADDERS:
        return prices["add"] * (min(width, max(widths)) if operator in _ADDERS[:2] else max(widths))
    if operator in (*_PRODUCTS, Operator.CLMUL, Operator.CLMULH):
        a, b = widths
        if constant is not None:  # an adder for each change between runs of ones and zeros
            number = min(constant, (1 << expr.bits) - constant)
            return prices["add"] * max(0, (number ^ 3 * number).bit_count() - 1) * min(a, width)
        low = sum(
            max(0, min(a, (width if operator is Operator.MUL else expr.bits) - row))
            for row in range(b)
        )
        cells = low if operator in (Operator.MUL, Operator.CLMUL) else a * b - low
        return cells * (
            prices["multiply"] if operator in _PRODUCTS else prices["and"] + prices["xor"]
        )
    if operator in _DIVISIONS:
        return (prices["add"] + prices["select"]) * widths[1] * max(1, widths[0] - widths[1] + 1)
    if operator in _SHIFTS:
        return 0 if constant is not None else prices["select"] * width * min(widths[1], 6)
    if operator in (Operator.AND, Operator.OR, Operator.XOR):
        price = prices["xor" if operator is Operator.XOR else "and"]
        return 0 if constant is not None else price * min(width, *widths)
    if operator is Operator.SELECT:
        return prices["select"] * width
    wiring = operator in (Operator.ZEXT, Operator.SEXT, Operator.TRUNC)
    return 0 if wiring else prices["xor" if operator is Operator.EQ else "add"] * max(widths)
