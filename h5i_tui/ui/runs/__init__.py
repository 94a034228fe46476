"""Every run of a repository, or of this person, with those that need somebody on top."""

from h5i_tui.ui.runs.screen import RunsScreen

__all__ = ["RunsScreen"]
