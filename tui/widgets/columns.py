"""The columns of a table, and how they share its width."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from rich.cells import cell_len
from rich.text import Text

from cyclescope.tui.look import fitted, named, plain

T = TypeVar("T")

GAP = 2
_NARROWEST = 8  # of a column that gives way


@dataclass(frozen=True)
class Column(Generic[T]):
    """Without a `width`, it is as wide as its cells with the extreme keys."""

    heading: str
    cell: Callable[[T], str | Text]
    key: Callable[[T], Any] | None = None  # to sort by
    figures: bool = False  # set to the right, and sorted greatest first
    width: int | None = None
    most: int = 40
    stretches: bool = False  # it takes what the others leave, and `width` is its least
    spare: int = 0  # where room is short, the columns with the highest go first; 0 always stays


def words(heading: str, text: Callable[[T], str], style: str = "", **more: Any) -> Column[T]:
    return Column(heading, lambda row: plain(text(row), style), lambda r: text(r).lower(), **more)


def names(heading: str, name: Callable[[T], str], style: str = "", **more: Any) -> Column[T]:
    return replace(words(heading, name, **more), cell=lambda row: named(name(row), style))


def number(heading: str, value: Callable[[T], int], **more: Any) -> Column[T]:
    return Column(heading, lambda row: f"{value(row):,}", value, figures=True, **more)


def natural_width(column: Column[T], rows: Sequence[T]) -> int:
    if column.width is not None:
        return column.width
    key, extremes = column.key, rows
    if key is not None and rows:
        size = key if column.figures else lambda row: cell_len(key(row))
        extremes = min(rows, key=size), max(rows, key=size)
    widest = max((text_of(column, row).cell_len for row in extremes), default=0)
    return max(min(widest, column.most), len(column.heading))


def share_out(columns: Sequence[Column[T]], natural: Sequence[int], room: int) -> dict[int, int]:
    """The width of each column that fits, by its number."""
    widths = dict(enumerate(natural))

    def left_over() -> int:
        return room - sum(widths.values()) - GAP * (len(widths) - 1)

    for place in sorted(widths, key=lambda each: -columns[each].spare):
        if left_over() < 0 and columns[place].spare:
            del widths[place]
    for place in widths:
        if columns[place].stretches:
            widths[place] = max(_NARROWEST, widths[place] + left_over())
    for place in widths:  # words give way, as a figure that is cut reads as another
        if left_over() < 0 and not columns[place].figures and widths[place] > _NARROWEST:
            widths[place] = max(_NARROWEST, widths[place] + left_over())
    return widths


def text_of(column: Column[T], row: T) -> Text:
    cell = column.cell(row)
    return plain(cell) if isinstance(cell, str) else cell


def tabulate(columns: Sequence[Column[T]], rows: Sequence[T], room: int) -> list[Text]:
    """A small table as lines, the headings first."""
    widths = share_out(columns, [natural_width(each, rows) for each in columns], room)

    def line(cell: Callable[[Column[T]], Text]) -> Text:
        cells = (fitted(cell(columns[n]), size, columns[n].figures) for n, size in widths.items())
        return fitted(Text(" " * GAP).join(cells), room)

    def row_line(row: T) -> Text:
        return line(lambda column: text_of(column, row))

    return [line(lambda column: plain(column.heading, "muted")), *map(row_line, rows)]
