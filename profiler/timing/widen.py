"""Makes a core issue more or fewer instructions a cycle."""

from collections.abc import Iterator

from msgspec.structs import replace

from cyclescope.profiler.errors import InputError
from cyclescope.profiler.isa.forms import FORMS
from cyclescope.profiler.isa.op import Kind
from cyclescope.profiler.timing.checks import forms_matching
from cyclescope.profiler.timing.core import Core, Rule, validation_after
from cyclescope.profiler.timing.encode import CUSTOM_UNIT

MAX_WIDTH = 8

# The units that a single-issue core is taken to have, where its file names none.
_UNITS = {
    Kind.ALU: "alu",
    Kind.SHIFT: "alu",
    Kind.MUL: "multiply",
    Kind.DIV: "divide",
    Kind.LOAD: "memory",
    Kind.STORE: "memory",
    Kind.BRANCH: "branch",
    Kind.JUMP: "branch",
    Kind.SIMD: "simd",
    Kind.FLOAT: "float",
}
_MEMORY_UNITS = ("memory", "load", "store")


def widen(
    core: Core, width: int, *, multipliers: int = 0, memory_ports: int = 0, custom_units: int = 0
) -> Core:
    """`core`, issuing `width` instructions a cycle, with an ALU for each added slot.

    Other units are duplicated only on request; 0 keeps the core's own number. A core that is
    already like that comes back unchanged.
    """
    wanted = {
        "multipliers": multipliers,
        "memory_ports": memory_ports,
        "custom_units": custom_units,
    }
    if not 1 <= width <= MAX_WIDTH:
        raise InputError(f"the issue width must be from 1 to {MAX_WIDTH}, not {width}.")
    for name, count in wanted.items():
        if not 0 <= count <= width:
            raise InputError(f"{name}={count} needs an issue width of at least {count}.")
    if width == core.pipeline.width == 1:
        return core

    rules = core.rules
    if core.pipeline.width == 1:
        rules = tuple(part for rule in rules for part in _with_units(rule))
    units = {unit: 1 for rule in rules for unit in rule.units} | core.units
    if "alu" in units and width != core.pipeline.width:
        units["alu"] = max(1, units["alu"] + width - core.pipeline.width)
    units |= {"multiply": multipliers} if multipliers else {}
    units |= {unit: memory_ports for unit in _MEMORY_UNITS if memory_ports and unit in units}
    units |= {CUSTOM_UNIT: custom_units} if custom_units else {}
    for rule in rules:  # an instruction that takes two copies at once must still find them
        units |= {unit: max(units[unit], rule.units.count(unit)) for unit in rule.units}
    if width == core.pipeline.width and units == core.units:
        return core
    return replace(
        core,
        pipeline=replace(core.pipeline, width=width),
        units=units,
        rules=rules,
        validation=validation_after(core, "another issue width or other units"),
    )


def _with_units(rule: Rule) -> Iterator[Rule]:
    """`rule`, split so that each part names the unit of its forms."""
    if rule.units:
        yield rule
        return
    groups: dict[Kind, list[str]] = {}
    for form in sorted(forms_matching(rule.forms)):
        groups.setdefault(FORMS[form], []).append(form)
    for kind, forms in groups.items():
        units = (_UNITS[kind],) if kind in _UNITS else ()
        slot = "alone" if kind is Kind.SYSTEM else rule.slot
        yield replace(rule, forms=tuple(forms), units=units, slot=slot)
