"""Line plots in braille, which has two dots across a cell and four down."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, pairwise

from rich.text import Text

from cyclescope.api.wording import short
from cyclescope.tui.look import plain

Point = tuple[float, float]

_STYLES = ("accent", "heat2", "good", "bad", "source", "heat1")
_DOTS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))  # by row, then column
_BRAILLE = 0x2800
_MARGIN = 7


def log_plot(series: Mapping[str, Sequence[Point]], width: int, height: int) -> list[Text]:
    """Both axes are logarithmic, so points that are not positive are left out."""
    logs = {
        name: [(math.log10(x), math.log10(y)) for x, y in points if x > 0 and 0 < y < math.inf]
        for name, points in series.items()
    }
    if not any(logs.values()):
        return []
    xs, ys = zip(*(point for points in logs.values() for point in points), strict=True)
    columns = width - _MARGIN - 1
    cells: dict[tuple[int, int], tuple[int, str]] = {}
    legend: list[Text] = []
    for (name, points), style in zip(logs.items(), cycle(_STYLES)):
        dots = [(_scale(x, xs, 2 * columns), _scale(y, ys, 4 * height)) for x, y in points]
        for x, y in _joined(dots):
            cell = x // 2, y // 4
            bits, first_style = cells.get(cell, (0, style))
            cells[cell] = bits | _DOTS[3 - y % 4][x % 2], first_style
        entry = Text.assemble(("━ ", style), plain(name), "  ")
        if not legend or legend[-1].cell_len + entry.cell_len > width:
            legend.append(Text())
        legend[-1].append(entry)
    labels = {0: min(ys), height - 1: max(ys)}
    lines = []
    for row in reversed(range(height)):
        label = f"{short(10 ** labels[row])} ┤" if row in labels else "│"
        lines.append(Text.assemble((label.rjust(_MARGIN + 1), "muted")))
        for column in range(columns):
            bits, style = cells.get((column, row), (0, ""))
            lines[-1].append(chr(_BRAILLE + bits) if bits else " ", style)
    ends = short(10 ** min(xs)), short(10 ** max(xs))
    axis = (
        f"{' ' * _MARGIN}{ends[0]} {' log scales '.center(columns - len(''.join(ends)) - 1, '─')} "
    )
    return [*lines, Text(axis + ends[1], "muted"), *legend]


def _scale(value: float, values: Sequence[float], dots: int) -> int:
    return round((value - min(values)) / (max(values) - min(values) or 1) * (dots - 1))


def _joined(dots: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    yield from dots
    for (x0, y0), (x1, y1) in pairwise(dots):
        steps = max(abs(x1 - x0), abs(y1 - y0))
        for step in range(1, steps):
            yield round(x0 + (x1 - x0) * step / steps), round(y0 + (y1 - y0) * step / steps)
