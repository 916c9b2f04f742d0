"""Charts, as lines of text."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest

from rich.text import Text

from cyclescope.api.wording import percent
from cyclescope.tui.look import action, fitted, named, plain

_LONGEST_LABEL = 40


def bar(part: float, whole: float, width: int, style: str = "accent") -> Text:
    """A thin bar, to half a cell, so that bars on neighbouring lines stay apart."""
    halves = max(0, min(2 * width, round(2 * width * part / whole))) if whole else 0
    return Text("━" * (halves // 2) + "╸" * (halves % 2), style)


def frame(name: str, width: int, style: str, note: str = "") -> Text:
    """A labelled box of a flame graph. A thin edge parts it from its neighbour."""
    label = named(name) if width > 3 else Text()
    if label.cell_len + len(note) + 2 <= width:
        label.append(f" {note}")
    return Text.assemble("▏", fitted(label, width - 1) if width > 1 else "", style=style)


def heading(title: str, width: int, note: str = "") -> Text:
    name = named(title, "heading")
    name = fitted(name, min(name.cell_len, max(width // 2, width - len(note) - 4)))
    line = Text.assemble(name, plain(f" {note}" if note else "", "muted"), " ")
    line.append("─" * (width - line.cell_len), "faint")
    return fitted(line, width)


def bar_chart(
    values: Sequence[tuple[str, int]],
    whole: int,
    width: int,
    style: str = "accent",
    actions: Mapping[str, str] | None = None,
) -> list[Text]:
    """Each value with its share of `whole`. A narrow chart leaves the values out."""
    if not values:
        return [Text("none", "muted")]
    greatest = max(value for _, value in values)
    labels = min(_LONGEST_LABEL, width // 2, max(plain(name).cell_len for name, _ in values))
    figures = len(f" {whole:,}")
    figures = figures if width - labels - figures >= 16 else 0
    lines = []
    for name, value in values:
        line = Text.assemble(
            fitted(named(name), labels),
            (f"{value:,}".rjust(figures) if figures else "", "muted"),
            f" {percent(value, whole):>6} ",
            bar(value, greatest, width - labels - figures - 8, style),
        )
        lines.append(action(line, actions[name]) if actions else line)
    return lines


def beside(panels: Sequence[Sequence[Text]], width: int, gap: int) -> list[Text]:
    """Panels of `width` each, side by side."""
    rows = zip_longest(*panels, fillvalue=Text())
    return [Text(" " * gap).join(fitted(cell, width) for cell in row) for row in rows]
