"""Reading the files that people write, with errors that name the file and the place."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from h5i_tui.errors import BadInput, suggest

MAX_FILE_BYTES = 1 << 20

Model = TypeVar("Model", bound=BaseModel)


def read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(
            f"Cannot read {path}: {error.strerror}.", remedy="Check the path and its permissions."
        ) from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text.", remedy="Save it as UTF-8.") from None
    if "\0" in text:
        raise BadInput(f"{path} holds NUL bytes, as UTF-16 does.", remedy="Save it as UTF-8.")
    if len(text) > MAX_FILE_BYTES:
        raise BadInput(f"{path} is larger than 1 MB.", remedy="Shorten it, or check the path.")
    return text


def read_toml(path: Path, model: type[Model]) -> Model:
    text = read_text(path)
    try:
        return model.model_validate(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        # Not the line itself, which may hold a token: only what cannot be seen in it.
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else ""
        odd = [unicodedata.name(one, repr(one)).lower() for one in line if not one.isascii()]
        hint = f" It has a {odd[0]}, where TOML may want plain ASCII." if odd else ""
        raise BadInput(
            f"{path} is not valid TOML: {error}.", remedy=f"Correct that line.{hint}"
        ) from None
    except ValidationError as error:
        problems = "\n".join(f"  {place}: {what}" for place, what in explain(error, model))
        raise BadInput(
            f"{path} has settings that cannot be used:\n{problems}",
            remedy="Correct or remove them.",
        ) from None


def explain(error: ValidationError, model: type[BaseModel]) -> Iterator[tuple[str, str]]:
    """Each problem as (dotted place, message). An unknown key gets the nearest known one."""
    for problem in error.errors():
        *table, last = problem["loc"] or ("",)
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            message = f"unknown key. {suggest(str(last), _keys_at(model, table))}"
        yield ".".join(map(str, problem["loc"])), message


def _keys_at(model: type[BaseModel], table: list[int | str]) -> list[str]:
    root = model.model_json_schema()

    def resolve(schema: dict[str, Any]) -> dict[str, Any]:
        if "anyOf" in schema:
            return resolve(schema["anyOf"][0])
        return root["$defs"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema

    schema = resolve(root)
    for part in table:
        inner = schema.get("properties", {}).get(part) or schema.get("items")
        schema = resolve(inner or schema.get("additionalProperties") or {})
    return list(schema.get("properties", ()))
