"""The blocks that a what-if rewrote, each beside its old assembly."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import starmap, zip_longest
from typing import ClassVar

from rich.text import Text
from textual.widget import Widget

from cyclescope.profiler.rewrite.result import Estimate, Listing
from cyclescope.tui.keys import Keys, key
from cyclescope.tui.look import plain
from cyclescope.tui.shell import shell
from cyclescope.tui.widgets.columns import Column, names, number
from cyclescope.tui.widgets.frame import Frame
from cyclescope.tui.widgets.table import Table

_LEAST_MATCH = 6


@dataclass(frozen=True)
class Line:
    before: str
    after: str


def aligned(listing: Listing) -> list[Line]:
    """Stretches that stayed the same are level. Short ones match by chance, and leave gaps."""
    old, new = listing.before, listing.after
    lines: list[Line] = []
    done_old = done_new = 0
    for a, b, size in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks():
        if size >= _LEAST_MATCH or (a + size, b + size) == (len(old), len(new)):
            lines += starmap(Line, zip_longest(old[done_old:a], new[done_new:b], fillvalue=""))
            lines += (Line(text, text) for text in old[a : a + size])
            done_old, done_new = a + size, b + size
    return lines


class RewritesScreen(Frame):
    DEFAULT_CSS = "RewritesScreen #blocks { height: auto; max-height: 25%; margin-bottom: 1; }"
    BINDINGS: ClassVar[Keys] = [
        key("tab,enter", "next_pane", "Pane", "Go to the other pane"),
    ]

    def __init__(self, estimate: Estimate) -> None:
        super().__init__()
        self.estimate = estimate
        self.blocks: Table[Listing] = Table(lambda each: each.function, 0, self._moved, "blocks")
        self.lines: Table[Line] = Table()
        self._shown: Listing | None = None

    def body(self) -> Iterable[Widget]:
        return self.blocks, self.lines

    def on_mount(self) -> None:
        self.blocks.fill(_COLUMNS, self.estimate.listings)
        self.set_focus(self.blocks)

    def title_line(self, width: int) -> Text:
        spec = plain(self.estimate.spec, "bold")
        return Text.assemble(("Rewritten by ", "muted"), spec, plain(f" on {self.estimate.core}"))

    def status(self) -> Text:
        if (block := self.blocks.current) is None:
            return Text()
        times = max(1, block.executions)
        cycles = f"{block.baseline_cycles / times:,.1f} → {block.cycles / times:,.1f} cycles each"
        sizes = f"{len(block.before):,} → {len(block.after):,} instructions"
        return Text(f"{sizes}, {cycles} · {self.estimate.evidence}", "muted")

    def can_filter(self) -> bool:
        return True

    def filter(self, query: str) -> None:
        self.blocks.filter(query)

    def _moved(self) -> None:
        if (block := self.blocks.current) is self._shown:
            return
        self._shown = block
        self.lines.fill([], [])
        self.redraw_status()
        shell(self).jobs.start(
            self, "Aligning", lambda: aligned(block) if block else [], self._take
        )

    def _take(self, lines: list[Line]) -> None:
        kept = {line.before for line in lines} & {line.after for line in lines} | {""}

        def cell(text: str, sign: str, style: str) -> Text:
            mnemonic, _, operands = text.partition(" ")
            sign, style = (" ", "muted") if text in kept else (sign, style)
            return plain(f"{sign} {mnemonic:9} {operands}", style)

        width = min(50, self.size.width // 2 - 4)
        columns: list[Column[Line]] = [
            Column("  Before", lambda line: cell(line.before, "-", "bad"), width=width),
            Column("  After", lambda line: cell(line.after, "+", "good"), width=8, stretches=True),
        ]
        self.lines.fill(columns, lines)
        self.lines.seek(lambda line: line.before != line.after)


_COLUMNS: list[Column[Listing]] = [
    number("Saved", lambda each: each.baseline_cycles - each.cycles),
    number("Baseline", lambda each: each.baseline_cycles),
    number("Estimate", lambda each: each.cycles, spare=2),
    number("Executed", lambda each: each.executions, spare=1),
    Column("Block", lambda each: f"{each.address:x}", lambda each: each.address, figures=True),
    names("Function", lambda each: each.function, width=20, stretches=True),
]
