"""Lines of text that are drawn again when the width or the theme changes."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from cyclescope.tui.keys import Keys, key
from cyclescope.tui.look import fitted, strip_of

Drawing = Callable[[int], Sequence[Text]]  # from a width to the lines


class Lines(Widget):
    """A few lines. Their number is set by CSS."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "Lines { height: 1; padding: 0 1; }"

    def __init__(self, drawing: Drawing = lambda width: (), id: str | None = None) -> None:
        super().__init__(id=id)
        self.auto_links = False
        self._drawing = drawing
        self._drawn: tuple[tuple[Size, str], list[Strip]] | None = None

    def draw(self, drawing: Drawing | None = None) -> None:
        self._drawing, self._drawn = drawing or self._drawing, None
        self.refresh()

    def render_line(self, y: int) -> Strip:
        size, theme = self.size, self.app.theme
        if self._drawn is None or self._drawn[0] != (size, theme):
            lines, base = [*self._drawing(size.width)[: size.height], Text()], self.rich_style
            strips = [strip_of(fitted(line, size.width), size.width, theme, base) for line in lines]
            self._drawn = (size, theme), strips
        strips = self._drawn[1]
        return strips[min(y, len(strips) - 1)]


class Canvas(Lines, can_focus=True):
    """Lines that take the mouse. `wheeled` is told 1 for down and -1 for up."""

    def __init__(
        self,
        drawing: Drawing,
        clicked: Callable[[int, int, events.Click], object],
        wheeled: Callable[[int], object],
    ) -> None:
        super().__init__(drawing)
        self._clicked, self._wheeled = clicked, wheeled

    def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) is not None:
            self._clicked(at.x, at.y, event)

    def on_mouse_scroll_down(self) -> None:
        self._wheeled(1)

    def on_mouse_scroll_up(self) -> None:
        self._wheeled(-1)


class Page(ScrollView, can_focus=True):
    """Lines that scroll."""

    ALLOW_SELECT = False
    DEFAULT_CSS = """
    Page { height: 1fr; padding: 0 0 0 1; overflow-x: hidden; scrollbar-gutter: stable; }
    """
    BINDINGS: ClassVar[Keys] = [key("j", "scroll_down"), key("k", "scroll_up")]

    def __init__(self, drawing: Drawing = lambda width: ()) -> None:
        super().__init__()
        self.auto_links = False
        self._drawing = drawing
        self.lines: Sequence[Text] = ()
        self._width: int | None = None  # of those
        self._drawn: dict[tuple[int, str], Strip] = {}  # by line and theme

    def draw(self, drawing: Drawing | None = None) -> None:
        self._drawing, self._width = drawing or self._drawing, None
        self._fit()
        self.refresh()

    def on_resize(self) -> None:
        self._fit()

    def _fit(self) -> None:
        """Also while drawing, as a new page is drawn before it is told of its size."""
        width = self.scrollable_content_region.width - 1
        if width > 0 and width != self._width:
            self._width, self.lines = width, self._drawing(max(width, 20))
            self._drawn.clear()
            self.virtual_size = Size(width, len(self.lines))

    def render_line(self, y: int) -> Strip:
        if y == 0:
            self._fit()
        y += self.scroll_offset.y
        y, theme = min(y, len(self.lines)), self.app.theme
        if (y, theme) not in self._drawn:
            line = self.lines[y] if y < len(self.lines) else Text()
            self._drawn[y, theme] = strip_of(line, self.size.width, theme, self.rich_style)
        return self._drawn[y, theme]
