"""The base of full screens and dialogs."""

from textual.screen import Screen

from cyclescope.tui.shell import shell


class BaseScreen(Screen[None]):
    def on_unmount(self) -> None:
        shell(self).jobs.drop(self)

    def _compositor_refresh(self) -> None:
        """Textual would draw a new screen during a key's batch, and then throw the drawing away."""
        if not self.app._batch_count:
            super()._compositor_refresh()
