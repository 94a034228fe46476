"""A step's result or exception as JSON, and back. Live and replayed values take the same way."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticCustomError, from_json, to_json

from h5i_tui.errors import OrchestraError
from h5i_tui.model.events import Failure
from h5i_tui.model.secrets import Secrets

LARGEST_RESULT = 64 << 20
_LONGEST_DETAIL = 1 << 20


class Result(NamedTuple):
    value: Any
    typed: bool = False


def record_result(key: str, value: Any, secrets: Secrets) -> Result:
    models: list[BaseModel] = []

    def tag(model: object) -> Any:
        if not isinstance(model, BaseModel):
            raise TypeError(f"a {type(model).__name__} is neither JSON nor a pydantic model")
        models.append(model)
        dumped = model.model_dump(mode="json", by_alias=True, round_trip=True)
        return {"$model": _name(type(model)), "value": dumped}

    try:
        # Wrapped as deep as it will lie in its event, so whatever passes here can be read back.
        data = json.dumps([value], default=tag, allow_nan=False, ensure_ascii=False).encode()
        if len(data) > LARGEST_RESULT:
            raise OrchestraError(
                f"The result of step {key} is {len(data):,} bytes of JSON; the limit is 64 MB.",
                remedy="Write bulk data to a file, and return its path.",
            )
        result = Result(from_json(data)[0], bool(models))
        if models:
            restore_result(key, result)
    except (TypeError, ValueError, RecursionError) as error:
        raise OrchestraError(
            f"The result of step {key} cannot be recorded: {error}.",
            remedy="Return JSON values (dict, list, str, number, bool, None) or pydantic models.",
        ) from None
    if secrets.found_in(data):
        raise OrchestraError(
            f"The result of step {key} holds a credential, and the journal is shared by git push.",
            remedy="Read credentials outside of steps, and return only what may be shown.",
        )
    return result


def restore_result(key: str, result: Result) -> Any:
    """A value of the score's own, which it may change without changing the run's state."""
    data = to_json(result.value)
    if not result.typed:
        return from_json(data)

    def revive(found: dict[str, Any]) -> Any:
        if found.keys() != {"$model", "value"}:
            return found
        if model := _loaded(BaseModel, found["$model"]):
            return model.model_validate_json(to_json(found["value"]))
        raise OrchestraError(
            f"Step {key} returned a {found['$model']}, and that class is not loaded.",
            remedy="Define or import it outside of the step's function, under the same name.",
        )

    return json.loads(data, object_hook=revive)


def record_failure(error: BaseException) -> Failure:
    details = dict(vars(error))
    if isinstance(error, ValidationError):
        details = {"title": error.title, "errors": from_json(error.json(include_url=False))}
    arguments = error.args
    if isinstance(error, OSError) and error.filename is not None:
        arguments = (*arguments, str(error.filename))
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    kept = {name: _as_json(value) for name, value in details.items()}
    return Failure(
        classes=tuple(_name(kind) for kind in type(error).__mro__ if issubclass(kind, Exception)),
        message=str(error)[:_LONGEST_DETAIL].encode(errors="replace").decode(),
        args=next(iter(_as_json(arguments)), ()),
        attributes={name: value[0] for name, value in kept.items() if value},
        members=tuple(map(record_failure, members)),
    )


def restore_failure(failure: Failure) -> Exception:
    """The same class, or its nearest base that is loaded. No constructor of the score's runs."""
    if failure.members:
        members = [restore_failure(member) for member in failure.members]
        return ExceptionGroup(failure.message.rpartition(" (")[0], members)
    kinds = (kind for name in failure.classes if (kind := _loaded(Exception, name)))
    kind = next(kinds, Exception)
    if kind is ValidationError:
        return _validation_error(failure)
    with suppress(AttributeError):  # Its __str__ may need a detail that was not JSON.
        if str(error := _instance_of(kind, failure)) == failure.message:
            return error
    members_of_class = {"__str__": lambda _: failure.message, "__module__": kind.__module__}
    return _instance_of(type(kind.__name__, (kind,), members_of_class), failure)


def _instance_of(kind: type[Exception], failure: Failure) -> Exception:
    def revive(found: dict[str, Any]) -> Any:
        return found["$bytes"].encode("latin-1") if found.keys() == {"$bytes"} else found

    arguments, attributes = json.loads(
        to_json([failure.args, failure.attributes]), object_hook=revive
    )
    built_in = next(base for base in kind.__mro__ if base.__module__ == "builtins")
    error: Exception = built_in.__new__(kind, *arguments)
    with suppress(TypeError):  # UnicodeError, for one, insists on the arguments that it was given.
        built_in.__init__(error, *arguments)  # type: ignore[misc]
    vars(error).update(attributes)
    return error


def _validation_error(failure: Failure) -> ValidationError:
    title, found = failure.attributes.get("title", ""), failure.attributes.get("errors", [])
    problems: list[Any] = [{**problem, "loc": tuple(problem["loc"])} for problem in found]
    try:
        return ValidationError.from_exception_data(title, problems)
    except KeyError, TypeError:  # A type of error that the score made up.
        for problem in problems:
            problem["type"] = PydanticCustomError(problem["type"], problem["msg"])
        return ValidationError.from_exception_data(title, problems)


def _as_json(value: object) -> list[Any]:
    """The value in a list, or an empty list if it is large or has no form in JSON."""

    def simplify(inner: object) -> Any:
        if isinstance(inner, bytes):  # Not base64, which would hide a credential from redaction.
            return {"$bytes": inner.decode("latin-1")}
        return os.fspath(inner)  # type: ignore[call-overload]

    with suppress(TypeError, ValueError, RecursionError):
        data = json.dumps([[[[[value]]]]], default=simplify, allow_nan=False, ensure_ascii=False)
        if len(data) <= _LONGEST_DETAIL:
            return list(from_json(data.encode())[0][0][0][0])
    return []


def _name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _loaded[Base](base: type[Base], name: str) -> type[Base] | None:
    """The newest class of that name: a function may define its own anew on every call."""
    module, _, qualified = name.partition(":")
    found = vars(sys.modules[module]).get(qualified) if module in sys.modules else None
    if isinstance(found, type) and issubclass(found, base):
        return found
    return next((kind for kind in _descendants(base) if _name(kind) == name), None)


def _descendants[Base](base: type[Base]) -> Iterator[type[Base]]:
    for kind in reversed(base.__subclasses__()):
        yield kind
        yield from _descendants(kind)
