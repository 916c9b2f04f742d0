"""The base of a tab."""

from typing import ClassVar, cast

from rich.text import Text
from textual.containers import Vertical

from cyclescope.tui.session import Session
from cyclescope.tui.shell import shell
from cyclescope.tui.widgets.frame import Frame


class View(Vertical):
    """One way to look at a session. It is made when its tab is first opened."""

    FILTERS: ClassVar[bool] = False

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session

    @property
    def function(self) -> str | None:
        """The function under the cursor, which the next tab starts at."""
        return None

    def show(self) -> None:
        """Draw `session`, which is new."""
        raise NotImplementedError

    def visit(self, function: str | None, address: int | None = None) -> None:
        """The tab was opened, from one whose cursor was on `function`, and at `address` in it."""

    def filter(self, query: str) -> None:
        """Only called if FILTERS is set."""

    def back(self) -> bool:
        """Undo a step within the tab, such as a zoom, if there is one."""
        return False

    def status(self) -> Text | None:
        return None

    def on_unmount(self) -> None:
        shell(self).jobs.drop(self)

    def changed(self) -> None:
        """What `status` says is out of date."""
        cast(Frame, self.screen).redraw_status()
