"""The form that starts a run."""

from h5i_tui.ui.start.screen import StartScreen

__all__ = ["StartScreen"]
