"""The app: its themes, its first screen, and the order of keys."""

import gc
import sys
from collections.abc import Iterable
from typing import ClassVar

from textual import events
from textual.screen import Screen

from cyclescope.api.common import FilePath
from cyclescope.tui import look
from cyclescope.tui.keys import Keys, key
from cyclescope.tui.screens.help import Commands, Help
from cyclescope.tui.screens.recording import subject_picker
from cyclescope.tui.screens.run import RunScreen
from cyclescope.tui.screens.runs import RunsScreen
from cyclescope.tui.shell import Shell
from cyclescope.tui.widgets.entry import Entry

_PATIENCE = 1.0  # seconds that quitting leaves a confirmed change to the database
_FULL_COLLECTION_EVERY = 200  # partial ones. At Python's 10, every fifth key would wait 50 ms


class Browser(Shell):
    """The trace browser. It starts at `run` if there is one, and else at the list of runs."""

    TITLE = "Cyclescope"
    CSS_PATH = "app.tcss"
    COMMANDS = {Commands}  # noqa: RUF012
    BINDINGS: ClassVar[Keys] = [key("ctrl+c", "quit")]

    def __init__(
        self,
        run: int | str | None = None,
        db: FilePath | None = None,
        plugins: Iterable[FilePath] = (),
    ) -> None:
        """Raises where the database, the run or a plugin cannot be used."""
        super().__init__(db, plugins)
        self._first = None if run is None else self.store.summaries([run])[0]
        self.runs_screen = RunsScreen()
        if self.plugins:
            _ = self.registry
        self.animation_level = "none"
        built_in = list(self.available_themes)
        for theme in look.themes():
            self.register_theme(theme)
        self.theme = look.DARK
        for name in built_in:
            self.unregister_theme(name)

    def browse(self) -> bool:
        """Run until the user quits. False means that some background work has yet to end."""
        sys.setswitchinterval(0.0005)  # a key takes the lock from a busy job many times over
        gc.set_threshold(*gc.get_threshold()[:2], _FULL_COLLECTION_EVERY)
        self.run()
        return self.jobs.close(_PATIENCE)

    def get_default_screen(self) -> Screen[None]:
        return self.runs_screen

    async def on_mount(self) -> None:
        if self._first:
            await self.push_screen(RunScreen(self._first))

    async def on_event(self, event: events.Event) -> None:
        typed = isinstance(event, events.Key) and event.is_printable and event.character
        text = event.text if isinstance(event, events.Paste) else typed
        if text and isinstance(self.focused, Entry):
            self.focused.write(text)
        elif isinstance(event, events.Key):
            with self.batch_update():  # a screen is drawn once it is whole, not as it is built
                await super().on_event(event)
        else:
            await super().on_event(event)

    async def action_record(self) -> None:
        await self.push_screen(subject_picker(self.runs_screen))

    async def action_help(self) -> None:
        await self.push_screen(Help(self.screen))

    def action_toggle_theme(self) -> None:
        self.theme = look.LIGHT if self.theme == look.DARK else look.DARK
