"""The ranking, the case for and against each candidate, and landing any one of them."""

from h5i_tui.ui.candidates.screen import CandidatesScreen

__all__ = ["CandidatesScreen"]
