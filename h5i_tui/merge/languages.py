"""What the resolver knows of a file from its name."""

import re
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import PurePosixPath
from typing import Literal

import tree_sitter


@dataclass(frozen=True)
class Language:
    name: str
    family: Literal["code", "data", "prose", "list", "unknown"]
    """A `list` file holds one independent entry a line."""
    grammar: str | None = None
    """The function, as `module.function`, that gives its tree-sitter grammar."""
    indented: bool = False
    """Whether indentation may carry meaning."""


PYTHON = Language("python", "code", "tree_sitter_python.language", indented=True)
JAVASCRIPT = Language("javascript", "code", "tree_sitter_javascript.language")
TYPESCRIPT = Language("typescript", "code", "tree_sitter_typescript.language_typescript")
TSX = Language("tsx", "code", "tree_sitter_typescript.language_tsx")
GO = Language("go", "code", "tree_sitter_go.language")
RUST = Language("rust", "code", "tree_sitter_rust.language")
JSON = Language("json", "data", "tree_sitter_json.language")
TOML = Language("toml", "data", "tree_sitter_toml.language")
YAML = Language("yaml", "data", "tree_sitter_yaml.language", indented=True)
MARKDOWN = Language("markdown", "prose", "tree_sitter_markdown.language")
TEXT = Language("text", "prose")
LIST = Language("list", "list")
UNKNOWN = Language("unknown", "unknown", indented=True)
SCRIPTS = (JAVASCRIPT, TYPESCRIPT, TSX)

_BY_SUFFIX = {
    suffix: language
    for language, suffixes in {
        PYTHON: ".py .pyi",
        JAVASCRIPT: ".js .jsx .mjs .cjs",
        TYPESCRIPT: ".ts .mts .cts",
        TSX: ".tsx",
        GO: ".go",
        RUST: ".rs",
        JSON: ".json .jsonc",
        TOML: ".toml",
        YAML: ".yaml .yml",
        MARKDOWN: ".md .markdown .mdx",
        TEXT: ".rst .txt .adoc",
    }.items()
    for suffix in suffixes.split()
}
_LISTS = re.compile(
    r"(^|/)(\.\w+ignore|go\.(mod|sum)|(authors|contributors)(\.txt)?)$"
    r"|(requirements|constraints)[^/]*(/[^/]+)?\.(txt|in)$"
)
_PROSE = {"changelog", "changes", "history", "news", "readme", "todo"}


def language_of(path: str) -> Language:
    file = PurePosixPath(path.lower())
    if _LISTS.search(str(file)):
        return LIST
    if file.name == "cmakelists.txt":
        return UNKNOWN
    return TEXT if file.name in _PROSE else _BY_SUFFIX.get(file.suffix, UNKNOWN)


@cache
def load_grammar(grammar: str) -> tree_sitter.Language:
    module, function = grammar.split(".")
    return tree_sitter.Language(getattr(import_module(module), function)())
