"""The app: its themes, its jobs, and the way from one screen to another."""

import sys
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import ClassVar

from textual import events
from textual.actions import ActionParseResult
from textual.app import App
from textual.dom import DOMNode
from textual.screen import Screen

from cyclescope.api.common import FilePath
from cyclescope.api.registry import Registry
from cyclescope.db.connection import database_path
from cyclescope.db.runs import RunSummary
from cyclescope.db.store import Store
from cyclescope.profiler.errors import InputError
from cyclescope.profiler.text import printable
from cyclescope.tui import look
from cyclescope.tui.dialogs import Choice, Picker
from cyclescope.tui.help import Commands, Help
from cyclescope.tui.jobs import Jobs, explain
from cyclescope.tui.keys import Keys, key
from cyclescope.tui.runs import RunsScreen
from cyclescope.tui.widgets.entry import Entry

_PATIENCE = 1.0  # seconds that quitting leaves a confirmed change to the database


class Browser(App[None]):
    """The trace browser. It starts at `run` if there is one, and else at the list of runs."""

    TITLE = "Cyclescope"
    CSS_PATH = "app.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012
    COMMANDS = {Commands}  # noqa: RUF012
    BINDINGS: ClassVar[Keys] = [key("ctrl+c", "quit")]

    def __init__(
        self,
        run: int | str | None = None,
        db: FilePath | None = None,
        plugins: Iterable[FilePath] = (),
    ) -> None:
        """Raises where the database, the run or a plugin cannot be used."""
        super().__init__()
        self.store = Store(database_path(db))
        self.plugins = tuple(plugins)
        self.jobs = Jobs(self.call_later, self.report)
        self._first = None if run is None else self.store.summaries([run])[0]
        self.runs_screen = RunsScreen(self.store.runs())
        if self.plugins:
            _ = self.registry
        self.animation_level = "none"
        built_in = list(self.available_themes)
        for theme in look.themes():
            self.register_theme(theme)
        self.theme = look.DARK
        for name in built_in:
            self.unregister_theme(name)

    @cached_property
    def registry(self) -> Registry:
        """Loading the plugins takes a while, so ask for this in a job."""
        return Registry(self.plugins)

    def browse(self) -> bool:
        """Run until the user quits. False means that some background work has yet to end."""
        sys.setswitchinterval(0.0005)  # a key takes the lock from a busy job many times over
        self.run()
        return self.jobs.close(_PATIENCE)

    def get_default_screen(self) -> Screen[None]:
        return self.runs_screen

    async def on_mount(self) -> None:
        if self._first:
            await self.open_run(self._first)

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

    async def open_run(self, summary: RunSummary) -> None:
        from cyclescope.tui.run import RunScreen

        await self.push_screen(RunScreen(summary))

    async def compare(
        self, before: RunSummary, core: str | None = None, region: str | None = None
    ) -> None:
        """Ask which run to compare it with. `core` is for `before` alone."""
        from cyclescope.tui.compare import CompareScreen, Question

        others = {str(run.id): run for run in self.runs_screen.runs if core or run.id != before.id}
        if not others:
            raise InputError("there is no other run to compare with. Record one first.")

        def picked(text: str) -> object:
            after = others.get(text) or self.store.summaries([text])[0]
            return self.push_screen(CompareScreen(Question((before, after), (core, None), region)))

        choices = [
            Choice(text, f"{run.name} #{text}", f"{run.cycles:>15,} cycles on {run.core}")
            for text, run in reversed(others.items())
        ]
        await self.push_screen(Picker(f"Compare {before.name} #{before.id} with", choices, picked))

    async def action_record(self) -> None:
        from cyclescope.tui.recording import picker

        await self.push_screen(picker(self))

    async def action_help(self) -> None:
        await self.push_screen(Help(self.screen))

    def tell(self, message: str) -> None:
        self.notify(printable(message), markup=False, timeout=4)

    def report(self, error: BaseException) -> None:
        message = printable(explain(error), keep="\n")
        self.notify(message, title="Error", severity="error", markup=False, timeout=12)

    async def run_action(
        self,
        action: "str | ActionParseResult",
        default_namespace: DOMNode | None = None,
        namespaces: Mapping[str, DOMNode] | None = None,
    ) -> bool:
        """An action that fails leaves a message, and the app goes on."""
        try:
            return await super().run_action(action, default_namespace, namespaces)
        except Exception as error:
            self.report(error)
            return True

    def action_toggle_theme(self) -> None:
        self.theme = look.LIGHT if self.theme == look.DARK else look.DARK
