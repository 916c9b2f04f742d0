"""The parts of the timeline, as text. `inside` marks the contexts of the region in view."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import groupby

from rich.text import Text

from cyclescope.api.opened import OpenRun
from cyclescope.api.timeline import Slice, Step, Steps, Timeline
from cyclescope.api.wording import percent
from cyclescope.tui.drawing.charts import frame
from cyclescope.tui.look import frame_style, named, plain
from cyclescope.tui.widgets.columns import Column

_LONGEST_BLOCK = 100  # instructions shown


def ruler(window: tuple[int, int], instructions: int, position: int, width: int) -> list[Text]:
    start, end = window
    left, right = f"{start:,}", f"{end:,}"
    zoom = "" if end - start == instructions else f", zoom {instructions / (end - start):,.0f}x"
    middle = f"instructions{zoom}".center(width - len(left) - len(right))
    cursor = ((position - start + 1) * width - 1) // (end - start)
    line = Text("─" * cursor + "▼" + "─" * (width - cursor - 1), "faint")
    line.stylize("heading", cursor, cursor + 1)
    return [Text(left + middle + right, "muted"), line]


def stacks(
    timeline: Timeline, slices: Sequence[Slice], inside: Sequence[bool], width: int, height: int
) -> list[Text]:
    """Where the stacks are too deep, the callers that nearly all of them share are left out."""
    paths = [slices[x * len(slices) // width].path for x in range(width)] if slices else []
    deepest, top = max(map(len, paths), default=0), 0
    while top + height < deepest and len({path[top] for path in paths if top < len(path)}) == 1:
        top += 1
    lines = [Text() for _ in range(height)]
    for depth, line in enumerate(lines, top):
        for context, group in groupby(path[depth] if depth < len(path) else 0 for path in paths):
            size = len(list(group))
            if context:
                name = timeline.name(context)
                style = frame_style(name, depth) if inside[context] else "dimmed"
                line.append(frame(name, size, style))
            else:
                line.append(" " * size)
    return lines


def busiest(slices: Sequence[Slice], position: int) -> Text:
    """The functions that ran most in the cursor's column."""
    place = bisect_right(slices, position, key=lambda each: each.start) - 1
    if place < 0:
        return Text()
    here = slices[place]
    shares = (f"{name} {percent(count, here.end - here.start)}" for name, count in here.busiest)
    return Text.assemble(("At ▼ ", "heading"), plain(", ".join(shares), "muted"))


def step_columns(
    timeline: Timeline, steps: Steps, inside: Sequence[bool], deepest: int
) -> list[Column[int]]:
    """A row is a place in `steps`."""
    flow, depths = timeline.flow, timeline.depths
    levels = [int(depths[flow.links[link].context]) for link in set(steps.links.tolist())]
    least = max(min(levels), max(levels) - deepest)

    def function(place: int) -> Text:
        step = steps[place]
        indent = "│" * (int(depths[step.context]) - least)
        name = named(step.function, "" if inside[step.context] else "muted")
        return Text.assemble((indent, "faint"), name)

    def address(place: int) -> Text:
        return Text(f"{steps[place].block.address:x}", "muted")

    def size(place: int) -> str:
        return f"{len(steps[place].block.ops):,}"

    positions = max(len("Instruction"), len(f"{steps[-1].start:,}"))
    addresses = max(len("Block"), len(f"{max(block.address for block in flow.blocks):x}"))
    return [
        Column("Instruction", lambda p: f"{steps[p].start:,}", figures=True, width=positions),
        Column("Block", address, figures=True, width=addresses),
        Column("Size", size, figures=True, width=5, spare=1),
        Column("Function", function, width=24, stretches=True),
    ]


def block_lines(run: OpenRun, step: Step) -> list[Text]:
    """Its instructions, with their mean cycles on this call path and for this way out."""
    count = run.stored.recording.flow.links[step.link].count
    means = (run.timing.by_op(step.link).sum(axis=1) / count).tolist()
    lines = [Text(f"{sum(means):6.1f} cycles on average", "muted")]
    for op, mean in zip(step.block.ops[:_LONGEST_BLOCK], means, strict=False):
        cycles = (f"{mean:6.1f} ", "heat2" if mean >= 1.5 else "muted")
        lines.append(Text.assemble(cycles, plain(f"{op.mnemonic:7} {op.operands}")))
    if len(means) > _LONGEST_BLOCK:
        lines.append(Text(f"       … Enter shows all {len(means):,}", "muted"))
    return lines
