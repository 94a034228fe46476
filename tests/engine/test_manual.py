import inspect
import re
from pathlib import Path

import pytest

from h5i_tui import Agent, Conductor, patterns

DOCS = Path(__file__).parents[2] / "docs"


def named_in(page):
    return " ".join(re.findall(r"`([^`]+)`", re.sub(r"```.*?```", "", page, flags=re.DOTALL)))


@pytest.mark.parametrize("kind", [Conductor, Agent])
def test_the_page_on_scores_has_every_call_with_its_options(kind):
    code = named_in((DOCS / "scores.md").read_text())
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        if not name.startswith("_"):
            shown = " ".join(re.findall(rf"\b{name}\([^)]*\)", code))
            parameters = inspect.signature(method).parameters.values()
            options = [one.name for one in parameters if one.kind is one.KEYWORD_ONLY]
            assert shown and all(option in shown for option in options), name


def test_the_page_on_patterns_has_every_function():
    code = named_in((DOCS / "patterns.md").read_text())
    assert [name for name in patterns.__all__ if name.islower() and name not in code] == []
