"""Settling a conflicted file by rule, without an agent: the second rung of the merge ladder."""

from h5i_tui.merge.resolver import Resolution, explain, resolve

__all__ = ["Resolution", "explain", "resolve"]
