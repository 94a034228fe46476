"""Putting a diff or a program's output into a prompt."""

from h5i_tui.model.text import cut_middle, fenced


def quoted(text: str, most: int) -> str:
    """In a fence that the text cannot close. Past `most` characters, the middle is left out."""
    return fenced(cut_middle(text, most).rstrip())
