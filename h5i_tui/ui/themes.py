"""Dark, light and the terminal's own colours, and the filter that draws everything in ASCII."""

import locale
import os
import unicodedata
from functools import lru_cache

from rich.cells import cell_len
from rich.segment import Segment
from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.filter import LineFilter
from textual.theme import Theme

# Black, red, green, yellow, blue, magenta, cyan and white; then the same, bright.
_DARK = "5c6370 f07a85 8fd18a e9c46a 7aa9f7 c9a0f5 62cfd8 d7dce5 7f8799 ff9aa2 b0e6a8 f5d98f a5c3ff f0a6d8 8fe3c8 ffffff"  # noqa: E501
_LIGHT = "24292f c4262e 1a7f37 8f5f00 0b5fd0 8250df 0a7383 57606a 57606a a40e26 116329 7d4e00 3b4cca b0307f 0f7a62 24292f"  # noqa: E501


def _pair(name: str, background: str, panel: str, colours: str) -> tuple[Theme, TerminalTheme]:
    shades = [f"#{colour}" for colour in colours.split()]
    foreground = shades[7 if name == "dark" else 0]
    edge = Color.parse(background).blend(Color.parse(foreground), 0.28).hex
    theme = Theme(
        name, dark=name == "dark", foreground=foreground, background=background,
        surface=background, panel=panel, primary=shades[4], secondary=shades[6], accent=shades[4],
        error=shades[1], success=shades[2], warning=shades[3], text_alpha=1.0,
        variables={"border-blurred": edge, "scrollbar": edge, "scrollbar-background": background},
    )  # fmt: skip
    rgb = [Color.parse(shade).rgb for shade in (background, foreground, *shades)]
    return theme, TerminalTheme(rgb[0], rgb[1], rgb[2:10], rgb[10:])


DARK, DARK_COLOURS = _pair("dark", "#14171f", "#283044", _DARK)
LIGHT, LIGHT_COLOURS = _pair("light", "#fcfcfa", "#dde6f3", _LIGHT)
TERMINAL = Theme(
    "terminal", ansi=True, foreground="ansi_default", background="ansi_default",
    surface="ansi_default", panel="ansi_default", boost="ansi_default", primary="ansi_blue",
    secondary="ansi_cyan", accent="ansi_blue", error="ansi_red", success="ansi_green",
    warning="ansi_yellow",
    variables={
        "ansi-background": "ansi_default",
        "ansi-foreground": "ansi_default",
        "border-blurred": "ansi_default",
        "block-cursor-foreground": "ansi_default",
        "block-cursor-background": "ansi_default",
        "block-cursor-text-style": "reverse",
        "input-cursor-foreground": "ansi_default",
        "input-cursor-background": "ansi_default",
        "input-cursor-text-style": "reverse",
    },
)  # fmt: skip
THEMES = {theme.name: theme for theme in (DARK, LIGHT, TERMINAL)}


def starting_theme(color_system: str | None) -> str:
    """H5I_THEME, else what suits the terminal."""
    if "NO_COLOR" in os.environ:
        return TERMINAL.name
    if (asked := os.environ.get("H5I_THEME")) in THEMES:
        return asked
    if color_system not in ("256", "truecolor"):
        return TERMINAL.name
    is_light = os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
    return LIGHT.name if is_light else DARK.name


def wants_ascii() -> bool:
    return bool(os.environ.get("H5I_ASCII")) or locale.getencoding().upper() != "UTF-8"


_ASCII = {
    glyph: plain
    for glyphs, plain in {
        "─═╌┄┅╴╶╺▔−–—": "-", "│┃║╎┆┇▏▎▕‖▖": "|", "✓": "+", "✗×⊘": "x", "●•★": "*", "◆": "?",
        "○◇": "o", "█▉▊▋■▇▆": "#", "━╸▍▅▄▃▀": "=", "▂▁": "_", "·…░": ".", "→▶▸›»▌⏵": ">",
        "←◀‹": "<", "↑▲␛": "^", "↓▼▾": "v", "“”": '"', "‘’": "'", "↵↳": ">",
    }.items()
    for glyph in glyphs
}  # fmt: skip


@lru_cache(4096)
def _plain(character: str) -> str:
    if character in _ASCII:
        return _ASCII[character]
    if "\u2500" <= character <= "\u257f":  # The corners and joins of boxes.
        return "+"
    unaccented = unicodedata.normalize("NFD", character)[0]
    return unaccented if unaccented.isascii() else "?" * cell_len(character)


class Ascii(LineFilter):
    """Replaces each character with ASCII of the same width, so that no layout changes."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [
            one if one.text.isascii() else one._replace(text="".join(map(_plain, one.text)))
            for one in segments
        ]
