"""A table that sorts and filters. Textual's DataTable measures every cell first, which is slow."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Generic, TypeVar

from rich.text import Text
from textual import events
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from cyclescope.tui.keys import Keys, key
from cyclescope.tui.look import fitted, plain, strip_of, style_of
from cyclescope.tui.widgets.columns import GAP, Column, natural_width, share_out, text_of

T = TypeVar("T")


def matches(query: str, text: str) -> bool:
    """Whether the text holds every word of the query, in any letter case."""
    text = text.lower()
    return all(word in text for word in query.lower().split())


class Table(ScrollView, Generic[T], can_focus=True):
    """`rows` are those that pass the filter, in the order shown. The headings stay in place."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "Table { height: 1fr; overflow-x: hidden; scrollbar-gutter: stable; }"
    BINDINGS: ClassVar[Keys] = [
        key("up,k", "move(-1)"),
        key("down,j", "move(1)"),
        key("pageup", "page(-1)"),
        key("pagedown", "page(1)"),
        key("home", "edge(0)"),
        key("end", "edge(1)"),
        key("s,greater_than_sign", "sort(1)", "Sort", "Sort by the next column"),
        key("less_than_sign", "sort(-1)", "", "Sort by the previous column"),
        key("S", "reverse", "", "Reverse the order"),
    ]

    class Chosen(Message):
        """A row was double-clicked, which means what Enter does."""

    def __init__(
        self,
        searched: Callable[[T], str] = str,
        sort_by: int | None = None,
        moved: Callable[[], object] = lambda: None,
        id: str | None = None,
    ) -> None:
        """Without `sort_by`, the rows keep their order and cannot be sorted."""
        super().__init__(id=id)
        self.rows: list[T] = []
        self.cursor = 0
        self.empty_text = ""
        self.unmatched_text = "Nothing matches. Esc clears the filter."
        self._searched, self._moved = searched, moved
        self._sort_by, self._reversed = sort_by, False
        self._query = ""
        self._every: Sequence[T] = ()
        self._columns: Sequence[Column[T]] = ()
        self._natural: list[int] = []
        self._drawn: dict[tuple[int, str, str], Strip] = {}  # by place, role and theme
        self._widths: dict[int, int] = {}
        self._room: int | None = None  # that they share

    @property
    def current(self) -> T | None:
        return self.rows[self.cursor] if self.rows else None

    def fill(self, columns: Sequence[Column[T]], rows: Sequence[T]) -> None:
        self._columns, self._every = columns, rows
        self._natural = [natural_width(column, rows) for column in columns]
        self._arrange()
        self.move_to(self.cursor)

    def filter(self, query: str) -> None:
        kept, self._query = self.current, query
        self._arrange()
        if query or not self.seek(lambda row: row is kept):
            self.move_to(0)

    def seek(self, wanted: Callable[[T], bool]) -> bool:
        """Put the cursor on the first such row, if there is one."""
        place = next((place for place, row in enumerate(self.rows) if wanted(row)), None)
        if place is not None:
            self.move_to(place, centre=True)
        return place is not None

    def move_to(self, place: int, centre: bool = False) -> None:
        self.cursor = max(0, min(place, len(self.rows) - 1))
        self._reveal(centre)
        self.refresh()
        self._moved()

    def scroll_rows(self, top: int) -> None:
        self.scroll_to(y=top, animate=False, immediate=True, force=True)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._sort_by is not None or action not in ("sort", "reverse")

    def action_move(self, rows: int) -> None:
        self.move_to(self.cursor + rows)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(1, self.size.height - 2))

    def action_edge(self, end: int) -> None:
        self.move_to(end * len(self.rows))

    def action_sort(self, step: int) -> None:
        places = [place for place in self._widths if self._columns[place].key]
        if places:
            now = places.index(self._sort_by) if self._sort_by in places else -1
            self._sort(places[(now + step) % len(places)])

    def action_reverse(self) -> None:
        self._sort(self._sort_by)

    def on_resize(self) -> None:
        self._fit()
        self._reveal(centre=True)

    def on_focus(self) -> None:
        self.refresh()

    def on_blur(self) -> None:
        self.refresh()

    def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) is None:
            return
        if at.y == 0:
            self._click_heading(at.x)
        elif (place := at.y - 1 + self.scroll_offset.y) < len(self.rows):
            self.move_to(place)
            if event.chain == 2:
                self.post_message(self.Chosen())

    def render_line(self, y: int) -> Strip:
        if y == 0:
            self._fit()
        place = min(y - 1 + self.scroll_offset.y, max(2, len(self.rows))) if y else -1
        role = "none" if y else "header"
        if self.rows and place == self.cursor:
            role = "cursor" if self.has_focus or not self.can_focus else "resting"
        theme = self.app.theme
        if (what := (place, role, theme)) not in self._drawn:
            base = self.rich_style + style_of(role, theme)
            self._drawn[what] = strip_of(self._line(place), self.size.width, theme, base)
        return self._drawn[what]

    def _fit(self) -> None:
        """Also while drawing, as a new table is drawn before it is told of its size."""
        if (room := self.scrollable_content_region.width) != self._room:
            self._room, self._widths = room, share_out(self._columns, self._natural, room - 2)
            self._drawn.clear()

    def _arrange(self) -> None:
        query = self._query
        self.rows = [row for row in self._every if not query or matches(query, self._searched(row))]
        if self._sort_by is not None and self._columns:
            column = self._columns[self._sort_by]
            self.rows.sort(key=column.key or str, reverse=column.figures != self._reversed)
        self.virtual_size = Size(0, len(self.rows) + 1)
        self._room = None
        self._fit()
        self.refresh()

    def _sort(self, place: int | None) -> None:
        self._reversed = place == self._sort_by and not self._reversed
        self._sort_by = place
        self._arrange()
        self.move_to(0)

    def _click_heading(self, x: int) -> None:
        for place, width in self._widths.items():
            x -= width + GAP
            if x < 0:
                if self._sort_by is not None and self._columns[place].key:
                    self._sort(place)
                return

    def _reveal(self, centre: bool) -> None:
        top, height = self.scroll_offset.y, self.size.height - 1
        if height > 0 and not top <= self.cursor < top + height:
            nearest = self.cursor if self.cursor < top else self.cursor - height + 1
            self.scroll_rows(self.cursor - height // 2 if centre else nearest)

    def _headings(self) -> Text:
        """The arrow of the sorted column stands in the gap after it."""
        line = Text(" ")
        for place, width in self._widths.items():
            column, is_sorted = self._columns[place], place == self._sort_by
            arrow = "▴▾"[column.figures != self._reversed] if is_sorted else ""
            heading = column.heading.rjust(width if column.figures else 0) + arrow
            line.append(fitted(plain(heading, "accent" if is_sorted else ""), width + GAP))
        return line

    def _line(self, place: int) -> Text:
        if place < 0:
            return self._headings()
        if place >= len(self.rows):
            absent = self.unmatched_text if self._every else self.empty_text
            return plain(f" {absent}" if place == 1 and not self.rows else "", "muted")
        row, columns = self.rows[place], self._columns
        cells = (
            fitted(text_of(columns[each], row), width, columns[each].figures)
            for each, width in self._widths.items()
        )
        return Text.assemble(" ", Text(" " * GAP).join(cells))
