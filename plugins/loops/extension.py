"""The options of `loops`, and its pass."""

from functools import partial

from cyclescope.extend import (
    Change,
    Design,
    Extension,
    Options,
    Parameter,
    Pass,
    Scene,
    Site,
    Target,
)
from cyclescope.plugins.areas import synthesised
from cyclescope.plugins.loops.graph import Graph
from cyclescope.plugins.loops.hardware import SETUP, hardware_loops, new_links
from cyclescope.plugins.loops.steps import post_incremented


def _apply(options: Options, scene: Scene) -> Change:
    graph, missed = Graph(scene), dict[int, str]()
    code = {at: ops for at, ops in graph.ops.items() if at not in graph.mixed}
    loops = hardware_loops(scene, graph, code, int(options["levels"]), missed)
    sites = [Site(loop.header, "hardware loop", loop.rounds) for loop in loops]
    blocks = {block.address: block for block in scene.recorded.blocks}
    for address in code if options["post_increment"] else ():
        live = scene.live_after(blocks[address])
        code[address], places = post_incremented(scene, code[address], live)
        sites += [Site(at, "post-increment", graph.runs[address]) for at in places]
    new = new_links(scene, graph, code, loops)
    assumptions = [
        f"A hardware loop takes {SETUP} instructions to start, and none to go round. Its count "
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
