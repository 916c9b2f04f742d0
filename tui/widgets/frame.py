"""What every screen has: a title, a filter, a status line and the key bar."""

import time
from collections.abc import Callable, Iterable
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widget import Widget

from cyclescope.tui.jobs import Job
from cyclescope.tui.keys import Keys, key, offered
from cyclescope.tui.look import action, fitted, plain
from cyclescope.tui.shell import shell
from cyclescope.tui.widgets.entry import Entry
from cyclescope.tui.widgets.lines import Lines
from cyclescope.tui.widgets.screen import BaseScreen

_WIDE = 120  # columns
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_RANKS = {"Open": -1, "Filter": 1, "Sort": 2, "Core": 3, "Back": 4, "Region": 5}  # in the key bar
_ALWAYS_SHOWN = ("app.help", "app.quit")


def spread(left: Text, right: Text, width: int) -> Text:
    """One line with a part at each end. The left part gives way."""
    return Text.assemble(fitted(left, max(1, width - right.cell_len - 1)), " ", right)


class _FilterBar(Horizontal):
    BINDINGS: ClassVar[Keys] = [
        key("enter,down,tab", "screen.keep_filter", "Keep the filter", shown="Enter")
    ]


class Frame(BaseScreen):
    """The base of every full screen. Give it `body` and `title_line`; the rest is optional."""

    AUTO_FOCUS = ""
    BINDINGS: ClassVar[Keys] = [
        key("slash", "filter", "Filter", "Filter or search"),
        key("escape", "back", "Back", "Clear the filter, cancel work, or go back"),
        key("t", "app.toggle_theme", "", "Switch between the dark and the light theme"),
        key("colon,ctrl+p", "app.command_palette", "", "Open the command palette", ": ^p"),
        key("question_mark,f1", "app.help", "Help", "Show the keys"),
        key("q", "app.quit", "Quit", "Quit"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._title = Lines(lambda width: [self.title_line(width)], id="title")
        self._status = Lines(lambda width: [self._status_line(width)], id="status")
        self._keys = Lines(lambda width: [self._key_line(width)], id="keys")
        self._field = Entry(compact=True, select_on_focus=False)
        self._filter_bar = _FilterBar(Lines(lambda _: [Text("/", "heading")]), self._field)
        self._before_filter: Widget | None = None
        self._query = ""
        self._was_busy = False

    def body(self) -> Iterable[Widget]:
        raise NotImplementedError

    def title_line(self, width: int) -> Text:
        raise NotImplementedError

    def status(self) -> Text:
        """The status line, while no job has it."""
        return Text()

    def can_filter(self) -> bool:
        return False

    def filter(self, query: str) -> None:
        """Called as the user types after `/`, and with no text to show everything again."""

    def places(self) -> Iterable[tuple[str, Callable[[], object]]]:
        """What the command palette can open by name."""
        return ()

    def can_leave(self) -> bool:
        return True

    def leave(self) -> None:
        """What Esc does when there is no filter to clear and no job to cancel."""
        self.app.pop_screen()

    def compose(self) -> ComposeResult:
        self.on_resize()
        yield self._title
        yield from self.body()
        self._filter_bar.id, self._filter_bar.display = "filter", False
        yield Vertical(self._filter_bar, self._status, self._keys, id="bottom")

    def on_mount(self) -> None:
        self.set_interval(0.1, self._tick)
        self.bindings_updated_signal.subscribe(self, lambda _: self._keys.draw())

    def on_resize(self) -> None:
        """Textual's breakpoints would style each new screen a second time."""
        self.set_class(self.app.size.width >= _WIDE, "-wide")

    def redraw(self) -> None:
        for lines in (self._title, self._status, self._keys):
            lines.draw()

    def redraw_status(self) -> None:
        self._status.draw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "back":
            return self.can_leave() or self._filter_bar.display or bool(self._jobs())
        if self.focused is self._field:
            return action == "keep_filter"
        return action != "filter" or self.can_filter()

    def action_next_pane(self) -> None:
        self.focus_next("Table, Page")

    def action_filter(self) -> None:
        self._before_filter = self.focused
        self._filter_bar.display = True
        self.set_focus(self._field)

    def action_keep_filter(self) -> None:
        self.on_input_changed()
        self._filter_bar.display = bool(self._field.value)
        self.set_focus(self._before_filter)

    def clear_filter(self) -> None:
        if self._filter_bar.display:
            self._field.value = ""
            self.action_keep_filter()

    def action_back(self) -> None:
        jobs = [job for job in self._jobs() if job.cancellable and self.heeds(job)]
        if self._filter_bar.display:
            self.clear_filter()
        elif jobs:
            shell(self).jobs.cancel(jobs[-1])
        elif self.can_leave():
            self.leave()

    def heeds(self, job: Job) -> bool:
        """Whether Esc here cancels the job."""
        return job.owner is not self.app or not self.can_leave()

    def on_input_changed(self) -> None:
        if self._field.value != self._query:
            self._query = self._field.value
            self.filter(self._query)
            self.redraw_status()

    async def on_table_chosen(self) -> None:
        self.app.simulate_key("enter")

    def _jobs(self) -> list[Job]:
        """Those of this screen, of its widgets and of the app."""
        own = {self.app, *self.walk_children(with_self=True)}
        return [job for job in shell(self).jobs.running if job.owner in own]

    def _tick(self) -> None:
        busy = self.is_active and bool(shell(self).jobs.running)
        if busy or self._was_busy:
            self._status.draw()
        self._was_busy = busy

    def _status_line(self, width: int) -> Text:
        now = time.monotonic()
        jobs = [job for job in self._jobs() if now - job.started > 0.1]  # or else it would flicker
        if not jobs:
            return self.status()
        job = jobs[-1]
        spinner = _SPINNER[int(now * 10) % len(_SPINNER)]
        doing = Text.assemble((f"{spinner} ", "accent"), plain(job.label, "bold"), "  ")
        cancels = "  Esc cancels" if job.cancellable and self.heeds(job) else ""
        time_taken = action(Text(f"{now - job.started:.0f} s{cancels}", "muted"), "screen.back")
        return spread(doing + plain(job.detail, "muted"), time_taken, width)

    def _key_line(self, width: int) -> Text:
        """As many keys as fit."""
        left: list[Text] = []
        right: list[Text] = []
        for each in sorted(offered(self), key=lambda each: _RANKS.get(each.binding.description, 0)):
            if each.binding.show:
                hint = Text.assemble((each.shown, "heading"), f" {each.binding.description}")
                action(hint, f"app.simulate_key({each.binding.key!r})")
                (right if each.binding.action in _ALWAYS_SHOWN else left).append(hint)
        end = Text("  ").join(right)
        while left and sum(hint.cell_len + 2 for hint in left) + end.cell_len > width:
            left.pop()
        return spread(Text("  ").join(left), end, width)
