"""Putting a diff or a program's output into a prompt."""

from h5i_tui.model.text import fenced


def quoted(text: str, most: int) -> str:
    """In a fence that the text cannot close. Past `most` characters, the middle is left out."""
    if len(text) > most:
        gap = f"\n[{len(text) - most:,} characters are left out here]\n"
        text = text[: most // 2] + gap + text[len(text) - most // 2 :]
    return fenced(text.rstrip())
