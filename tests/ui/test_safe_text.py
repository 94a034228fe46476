import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from h5i_tui.model import format
from h5i_tui.model.budget import Spend
from h5i_tui.model.text import graphviz, markdown, markdown_block, one_line, safe

PIECES = ["\x1b", "[", "]", "2J", "31m", "8m", "52;c;", "\x07", "\r", "\0", "\x9b", "\u202e", "x"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_only_colour_survives(text):
    rest = re.sub(r"\x1b\[[0-9;]*m", "", safe(text, colour=True))
    for shown in (rest, safe(text), safe(text, exact=True), one_line(text)):
        assert not [one for one in shown if unicodedata.category(one) in ("Cc", "Cf")]


def test_colour_is_kept_and_ended_but_cannot_conceal():
    assert safe("\x1b[8;38;5;8mred", colour=True) == "\x1b[38;5;8mred\x1b[0m"
    assert safe("\x1b[31mred\x1b[2J") == "red"


def test_no_sequence_hides_the_text_inside_it():
    assert safe("\x1b]0;rm -rf ~\x07") == "␛]0;rm -rf ~␇"
    assert safe("a\u202eb\x1b[2J\r\n", exact=True) == "a<U+202E>b␛[2J␍\n"


def test_quoting_for_markdown_and_graphviz():
    assert markdown("[x](y) | <b>\n@team") == r"\[x\](y) \| \<b\> \@team"
    assert markdown_block("```\nx") == "````\n```\nx\n````"
    assert graphviz('a"\\\nb') == r'"a\"\\\nb"'


@pytest.mark.parametrize(
    ("spend", "shown"),
    [
        (Spend(input_tokens=5), "?"),
        (Spend(cost_usd=0.0), "$0.00"),
        (Spend(cost_usd=0.001), "<$0.01"),
        (Spend(cost_usd=1.5, estimated=8), "~$1.50"),
        (Spend(cost_usd=1.5, unpriced_tokens=9), "$1.50+?"),
    ],
)
def test_a_cost_says_how_well_it_is_known(spend, shown):
    assert format.cost(spend) == shown
