"""Figures before and after, for the comparison of runs and for the what-if."""

from collections.abc import Callable
from dataclasses import dataclass

from rich.text import Text

from cyclescope.api.wording import change
from cyclescope.tui.widgets.columns import Column, names


@dataclass(frozen=True)
class Pair:
    """A figure of which less is better. A side is None where it has no such thing."""

    name: str
    before: int | None
    after: int | None

    @property
    def difference(self) -> int:
        return (self.after or 0) - (self.before or 0)

    @property
    def style(self) -> str:
        return "good" if self.difference < 0 else "bad" if self.difference else "muted"


def pair_columns(title: str, before: str, after: str, most: int = 24) -> list[Column[Pair]]:
    def side(heading: str, value: Callable[[Pair], int | None]) -> Column[Pair]:
        def cell(pair: Pair) -> str:
            return "-" if value(pair) is None else f"{value(pair):,}"

        return Column(heading, cell, lambda pair: value(pair) or 0, figures=True)

    def difference(pair: Pair) -> Text:
        return Text(f"{pair.difference:+,}" if pair.difference else "0", pair.style)

    def relative(pair: Pair) -> Text:
        return Text(change(pair.before, pair.after), pair.style)

    def ratio(pair: Pair) -> float:
        return pair.difference / (pair.before or 1)

    widest = Column("Difference", difference, lambda pair: abs(pair.difference), True, spare=1)
    return [
        names(title, lambda pair: pair.name, most=most),
        side(before, lambda pair: pair.before),
        side(after, lambda pair: pair.after),
        widest,
        Column("Change", relative, ratio, figures=True, width=9),
    ]
