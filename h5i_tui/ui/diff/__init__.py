"""A diff with a list of its files, as a pane and as a screen."""

from h5i_tui.ui.diff.pane import DiffPane, DiffScreen

__all__ = ["DiffPane", "DiffScreen"]
