"""Reading the files that people write, with errors that name the file and the place."""

import codecs
import os
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from h5i_tui.errors import BadInput, suggest

MAX_FILE_BYTES = 1 << 20
MOST_PROBLEMS = 20

type Schema = dict[str, Any]

_IN_PLAIN_WORDS = {
    "tuple_type": 'it must be a list, such as ["one", "two"]',
    "string_type": "it must be one piece of text, in quotes",
    "int_parsing": "it must be a whole number, with no unit or separator",
    "float_parsing": "it must be a number, with no unit or separator",
    "int_type": "it must be a whole number, with no quotes",
    "float_type": "it must be a number, with no quotes",
    "bool_type": "it must be true or false, with no quotes",
    "bool_parsing": "it must be true or false",
    "dict_type": "it must be a table",
    "model_type": "it must be a table",
}
"""Pydantic names Python's types, which mean nothing to somebody who writes a file."""


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(
            f"Cannot read {path}: {error.strerror}.", remedy="Check the path and its permissions."
        ) from None
    if len(data) > MAX_FILE_BYTES:
        raise BadInput(f"{path} is larger than 1 MB.", remedy="Shorten it, or check the path.")
    if b"\0" in data:
        raise BadInput(f"{path} holds NUL bytes, as UTF-16 does.", remedy="Save it as UTF-8.")
    data = re.sub(rb"\r\n?", b"\n", data.removeprefix(codecs.BOM_UTF8))
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(
            f"{path} is not UTF-8 text, from line {line}.", remedy="Save it as UTF-8."
        ) from None


def read_optional_toml[Model: BaseModel](path: Path, model: type[Model]) -> Model:
    """The defaults if there is no such file. A broken link is an error: it may hide a ceiling."""
    return read_toml(path, model) if os.path.lexists(path) else model()


def read_toml[Model: BaseModel](path: Path, model: type[Model]) -> Model:
    text = read_text(path)
    try:
        return model.model_validate(tomllib.loads(text))
    except ValidationError as error:
        found = islice(explain(error, model), MOST_PROBLEMS)
        problems = "\n".join(f"  {place}: {what}" for place, what in found)
        raise BadInput(
            f"{path} has settings that cannot be used:\n{problems}",
            remedy="Correct or remove them.",
        ) from None
    except (ValueError, RecursionError) as error:
        raise BadInput(
            f"{path} is not valid TOML: {error}.", remedy=_syntax_remedy(text, str(error))
        ) from None


def _syntax_remedy(text: str, problem: str) -> str:
    """Never the line itself, which may hold a token: only what is hard to see in it."""
    place = re.search(r"at line (\d+)", problem)
    line = text.split("\n")[int(place[1]) - 1] if place else text.rpartition("\n")[2]
    if odd := [unicodedata.name(one, repr(one)).lower() for one in line if not one.isascii()]:
        return f"Correct that line. It has a {odd[0]}, where TOML may want plain ASCII."
    if line.startswith("```"):
        return "Remove the Markdown fence around it."
    if "\\" in line:
        return "Correct that line. A backslash stays as typed only between 'single quotes'."
    return "Correct that line."


def explain(error: ValidationError, model: type[BaseModel]) -> Iterator[tuple[str, str]]:
    """Each problem as (dotted place, message). An unknown key gets the nearest known one."""
    for problem in error.errors():
        *table, last = problem["loc"] or ("",)
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            message = f"unknown key. {_where_it_goes(model, table, str(last))}"
        yield ".".join(map(str, problem["loc"])), _IN_PLAIN_WORDS.get(problem["type"], message)


def _where_it_goes(model: type[BaseModel], table: Sequence[int | str], key: str) -> str:
    """A line added at the end of a file falls into its last table, which is seldom meant."""
    top = _keys_at(model, ())
    if table and key in top:
        return "It belongs at the top, before any table."
    homes = [name for name in top if _is_table(model, name) and key in _keys_at(model, [name])]
    if len(homes) == 1:
        return f"It belongs under [{homes[0]}]."
    known = _keys_at(model, table)
    return suggest(key.lower() if key.lower() in known else key, known)


def _is_table(model: type[BaseModel], name: str) -> bool:
    return "properties" in _schema_at(model, [name])


def _keys_at(model: type[BaseModel], table: Sequence[int | str]) -> list[str]:
    return list(_schema_at(model, table).get("properties", ()))


def _schema_at(model: type[BaseModel], table: Sequence[int | str]) -> Schema:
    root = _schema(model)

    def resolve(schema: Schema) -> Schema:
        if "anyOf" in schema:
            return resolve(schema["anyOf"][0])
        return root["$defs"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema

    schema = resolve(root)
    for part in table:
        inner = schema.get("properties", {}).get(part) or schema.get("items")
        schema = resolve(inner or schema.get("additionalProperties") or {})
    return schema


@cache
def _schema(model: type[BaseModel]) -> Schema:
    return model.model_json_schema()
