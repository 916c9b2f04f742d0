"""`issue`: a core that issues more instructions a cycle, and code that is scheduled for it."""

from collections.abc import Sequence
from dataclasses import replace

from cyclescope.extend import (
    Area,
    Change,
    Core,
    CoreChange,
    Design,
    Extension,
    Figure,
    Options,
    Parameter,
    Pass,
    Scene,
    Site,
    Target,
    reschedule,
    widen,
)
from cyclescope.plugins.areas import synthesised

_UNITS = ("multipliers", "memory_ports", "custom_units")
_OPTIONAL_UNITS = {"simd": {"neon"}, "float": {"f", "fp"}}  # and the features that they serve
_COLD = 1e-4  # a block with less of the instructions than this is not worth scheduling

_UNCHANGED = (
    "Its clock, latencies, branch costs and limits on pairing stay, and fetch keeps up with it."
)
_AS_BUILT = (
    "The code was not rescheduled: it runs in the order it was built in. "
    "Add reschedule=true to reorder it for this core."
)
_RESCHEDULED = (
    "The code was rescheduled within basic blocks, with its registers as they are. "
    "The baseline runs as it was built."
)
_NO_BETTER = "The code was not rescheduled, since no order that was tried ran faster."


def _design(options: Options, target: Target) -> Design:
    width, units = int(options["width"]), {name: int(options[name]) for name in _UNITS}
    area: list[Area | None] = [None]  # only the change of the core sees both the old and the new

    def widened(core: Core) -> Core:
        wider = widen(core, width, **units)
        area[0] = _area(core, wider, target)
        return wider

    def scheduled(scene: Scene) -> Change:
        change = _rescheduled(scene) if options["reschedule"] else _change(scene, _AS_BUILT, ())
        return replace(change, area=area[0])

    return Design([CoreChange(widened), Pass(scheduled, stage="final")])


def _area(old: Core, new: Core, target: Target) -> Area | None:
    """None where the datapaths are not the story: out of order, or with custom units copied."""
    if new == old:
        return Area(0, "the core is unchanged")

    def added(*names: str) -> int:
        return max(new.units.get(name, 1) - old.units.get(name, 1) for name in names)

    parts = [
        (new.pipeline.width - old.pipeline.width, synthesised("issue slot", target, 4, 2)),
        (added("multiply"), synthesised("issue multiplier", target)),
        (added("memory", "load", "store"), synthesised("issue memory port", target)),
    ]
    if old.pipeline.window or added("custom") or any(n < 0 or not each for n, each in parts):
        return None
    source = "synthesised ALUs, register ports and units; not decode, fetch or the memory's ports"
    return Area(sum(count * each.gates for count, each in parts if each), source)


def _rescheduled(scene: Scene) -> Change:
    blocks = scene.flow.blocks
    weights = {number: runs * len(blocks[number].ops) for number, runs in scene.executions.items()}
    least = _COLD * sum(weights.values())
    orders = {n: reschedule(blocks[n].ops, scene.core) for n in weights if weights[n] >= least}
    changed = {number: ops for number, ops in orders.items() if ops != blocks[number].ops}
    flow, as_built = scene.with_blocks(changed), scene.cycles()
    # Each block was judged alone, and a new order can still clash with the block before it.
    if not changed or scene.cycles(flow) >= as_built:
        return _change(scene, _NO_BETTER, ())
    sites = [Site(blocks[n].address, "rescheduled", scene.executions[n]) for n in changed]
    figure = Figure("cycles_as_built", "Without rescheduling", as_built, "cycles")
    return replace(_change(scene, _RESCHEDULED, [figure]), flow=flow, sites=sites)


def _change(scene: Scene, schedule: str, figures: Sequence[Figure]) -> Change:
    done = Figure("rescheduled", "Rescheduled", "yes" if schedule is _RESCHEDULED else "no")
    return Change(
        assumptions=[f"{_described(scene.core, scene.flow.target)} {_UNCHANGED}", schedule],
        figures=[done, *figures],
    )


def _described(core: Core, target: Target) -> str:
    """A sentence on how `core` issues, and to which of the units that `target` can use."""
    order = "out of order" if core.pipeline.window else "in order"
    absent = [unit for unit, needed in _OPTIONAL_UNITS.items() if not target.features & needed]
    units = ", ".join(f"{n} {unit}" for unit, n in core.units.items() if unit not in absent)
    sentence = f"The core issues up to {core.pipeline.width} instructions a cycle, {order}"
    return f"{sentence}, to these units: {units}." if units else f"{sentence}."


def _unit(name: str, what: str) -> Parameter:
    return Parameter(name, 0, f"how many {what}; 0 keeps the core's own", minimum=0, maximum=8)


ISSUE = Extension(
    "issue",
    "Issue several instructions a cycle, with an ALU for each",
    _design,
    (
        Parameter("width", 2, "instructions a cycle", minimum=1, maximum=8),
        Parameter("reschedule", False, "reorder each block, as a compiler for the core would"),
        _unit("multipliers", "multipliers"),
        _unit("memory_ports", "loads and stores a cycle"),
        _unit("custom_units", "units for the custom instructions of other extensions"),
    ),
)
