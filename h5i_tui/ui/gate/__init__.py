"""One gate, full screen: the question, the evidence, the diff and the answer."""

from h5i_tui.ui.gate.screen import GateScreen

__all__ = ["GateScreen"]
