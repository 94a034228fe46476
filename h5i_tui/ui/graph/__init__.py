"""The run as a drawing: its steps and what flowed between them, or a flow's spec and its path."""

from h5i_tui.ui.graph.screen import GraphScreen

__all__ = ["GraphScreen"]
