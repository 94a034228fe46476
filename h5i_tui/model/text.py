"""Text from agents, files and fetched refs is data. This makes it safe to show, everywhere."""

import json
import re

_UNSAFE = re.compile(
    r"(?P<sequence>\x1b\[[0-?]{0,64}[ -/]{0,2}[@-~]|\x1b\(B)"
    r"|\r\n"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f"  # control characters, but not tab and newline
    r"\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff"  # bidirectional and invisible marks
    r"\u2028\u2029\ud800-\udfff\U000e0000-\U000e007f]"  # separators, bad UTF-8, hidden tags
)
_GRAPHIC = re.compile(r"\x1b\[[0-9;]*m")
_ATTRIBUTE = re.compile(r"[34]8;(?:5;\d+|2;\d+;\d+;\d+)|\d+")
_NOT_COLOUR = {5, 6, 8}  # Blinking, and concealed text.
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|~&#@!$]|^[-+=]|(?<=\d)[.)](?= |$)|:(?=//)")

RESET = "\x1b[0m"


def safe(text: str, *, colour: bool = False, exact: bool = False) -> str:
    """`text` with nothing left in it that a terminal would act on, but tabs and newlines.

    Sequences that move the cursor or erase are dropped, and so is colour unless `colour` keeps it.
    Every other control is made visible, so none can hide the words after it. With `exact`, for a
    diff under review, nothing at all is dropped.
    """

    def replace(found: re.Match[str]) -> str:
        unsafe = found[0]
        if not exact and found["sequence"]:
            return _colour_only(unsafe) if colour else ""
        if unsafe == "\r\n":
            return "␍\n" if exact else "\n"
        return _visible(unsafe[0]) + unsafe[1:]

    shown = _UNSAFE.sub(replace, text)
    return shown + RESET if "\x1b" in shown and not shown.endswith(RESET) else shown


def one_line(text: str, limit: int = 200) -> str:
    """For a title or a table cell: safe, with runs of white space as one space, and cut short."""
    line = " ".join(safe(text.strip()[: limit * 8]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def left_out(characters: int) -> str:
    """Stands where part of a long text was cut."""
    return f"[{characters:,} characters are left out]"


def cut(text: str, longest: int) -> str:
    """Its start, and a line that says how much more there was."""
    return text if len(text) <= longest else f"{text[:longest]}\n{left_out(len(text) - longest)}"


def cut_middle(text: str, longest: int) -> str:
    """Its start and its end, since a program's output often ends with what matters."""
    if len(text) <= longest:
        return text
    head, tail = text[: longest // 2], text[len(text) - longest // 2 :]
    return f"{head}\n{left_out(len(text) - len(head) - len(tail))}\n{tail}"


def markdown(text: str, limit: int = 2000) -> str:
    """One line that Markdown shows as typed, also in a table cell or a heading."""
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text, limit))


def markdown_block(text: str, language: str = "") -> str:
    """A fenced block that nothing in `text` can close."""
    return fenced(safe(text).strip("\n"), language)


def fenced(body: str, language: str = "") -> str:
    """For a prompt: `body` as it is, between fences longer than any run of backticks in it."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", body)), default=0))
    return f"{fence}{language}\n{body}\n{fence}"


def as_text(value: object, *, indent: int | None = None) -> str:
    """A string as it is, and any other value as JSON. It is not yet safe to show."""
    if isinstance(value, str):
        return value
    return json.dumps(value, indent=indent, ensure_ascii=False)


def graphviz(text: str) -> str:
    """A quoted Graphviz string, which keeps the line breaks of `text`."""
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "&": "&amp;"}
    return '"' + safe(text).translate(str.maketrans(escapes)) + '"'


def _colour_only(sequence: str) -> str:
    if not _GRAPHIC.fullmatch(sequence):
        return ""
    attributes = _ATTRIBUTE.findall(sequence) or ["0"]
    kept = [one for one in attributes if ";" in one or int(one) not in _NOT_COLOUR]
    return f"\x1b[{';'.join(kept)}m" if kept else ""


def _visible(character: str) -> str:
    code = ord(character)
    if code < 0x20:
        return chr(0x2400 + code)  # Unicode has a picture of each.
    return "\ufffd" if 0xD800 <= code <= 0xDFFF else f"<U+{code:04X}>"
