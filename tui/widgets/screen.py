"""The base of full screens and dialogs."""

from textual.screen import Screen

from cyclescope.tui.shell import shell


class BaseScreen(Screen[None]):
    def on_unmount(self) -> None:
        shell(self).jobs.drop(self)

    def _compositor_refresh(self) -> None:
        """Textual would draw a new screen during a key's batch, and then throw the drawing away."""
        if not getattr(self.app, "_batch_count", 0):  # private, so it may go
            super()._compositor_refresh()
