"""Whatever an agent writes, what is shown of it can do nothing to a terminal or a document."""

import re
import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from h5i_tui.model import text

FRAGMENTS = [
    *"\x1b\x07\x08\r\n\t\x00\x7f\x9b\x9d\u202e\u2066\u200b\u2028\U000e0041\udc80",
    *("\x1b[", "\x1b]", "\x1b(B", "\x1bP", "\x1b\\", "\x1b[8m", "\x1b[38;5;", "2J", "8", "05"),
    *"m;?[]()<>`*_#|!&\\-+=~. 1",
    *("```", "http://a.b", "<b>", "&lt;", "word"),
]
hostile = st.lists(st.sampled_from(FRAGMENTS) | st.characters(), max_size=20).map("".join)
often = settings(max_examples=150)
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
REORDERING = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def acted_on(shown):
    return {
        one
        for one in shown
        if unicodedata.category(one) in ("Cc", "Cs", "Zl", "Zp")
        or unicodedata.bidirectional(one) in REORDERING
    } - {"\n", "\t"}


@often
@given(hostile)
def test_nothing_is_left_that_a_terminal_acts_on(written):
    shown, exact = text.safe(written), text.safe(written, exact=True)
    coloured = text.safe(written, colour=True)

    assert not acted_on(shown + exact + re.sub(r"\x1b\[[0-9;]+m", "", coloured))
    assert text.safe(shown) == shown
    assert "\x1b[8m" not in coloured and ("\x1b" not in coloured or coloured.endswith(text.RESET))
    kept = iter(exact)
    assert all(one in kept for one in written if one.isascii() and one.isprintable())


@often
@given(hostile)
def test_markdown_shows_it_as_typed(written):
    line = text.one_line(written, 2000)
    tokens = MARKDOWN.parse(text.markdown(written))
    pieces = [piece for token in tokens for piece in token.children or ()]

    assert {token.type for token in tokens} <= {"paragraph_open", "inline", "paragraph_close"}
    assert [(piece.type, piece.content) for piece in pieces] == [("text", line)] * bool(line)
    assert [token.type for token in MARKDOWN.parse(text.markdown_block(written))] == ["fence"]


def test_a_cut_text_says_how_much_is_missing():
    assert text.cut("abcdef", 6) == text.cut_middle("abcdef", 6) == "abcdef"
    assert text.cut("abcdef", 4) == "abcd\n[2 characters are left out]"
    assert text.cut_middle("abcdef", 3) == "a\n[4 characters are left out]\nf"
