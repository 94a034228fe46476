"""Credentials that must never be written down."""

import json
import re
from collections.abc import Iterable, Mapping

REDACTED = "[redacted]"

_CREDENTIAL = re.compile(r"(?!-----)(.{16,}|(?=.*\d)(?=.*[A-Za-z]).{8,})")
"""Anything shorter or plainer, such as `postgres`, is too likely to be ordinary text."""
_ENV_LINE = re.compile(
    r"""^[ \t]*(?:export +)?([\w.]+) *= *(?:"([^"]*)"|'([^']*)'|(.*?)(?: +#.*)?$)""", re.MULTILINE
)
_RANDOM = re.compile(r"(?<![^\W_])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{16}")
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
_SECRET_NAME = re.compile(
    r"(^|_)(API_?KEY|ACCESS_KEY|PRIVATE_KEY|TOKEN|SECRET|PASS|PASSWORD|PASSWD|CREDENTIALS?)($|_)"
)
_POINTER_NAME = re.compile(r"_(FILE|PATH|DIR|URL|NAME)$")


def secrets_in(environment: Mapping[str, str]) -> list[str]:
    named = [
        value
        for name, value in environment.items()
        if (_SECRET_NAME.search(name.upper()) or _is_other_key(name, value))
        and not _POINTER_NAME.search(name.upper())
        and not value.startswith(("/", "~"))
    ]
    return named + _URL_PASSWORD.findall("\n".join(environment.values()))


def _is_other_key(name: str, value: str) -> bool:
    """PROJECT_KEY and CACHE_KEY hold names, which have no digits as a rule."""
    return "KEY" in name.upper().split("_") and any(map(str.isdigit, value))


def variables_in_env_file(text: str) -> dict[str, str]:
    return {name: "".join(forms) for name, *forms in _ENV_LINE.findall(text)}


def secrets_in_env_file(text: str) -> list[str]:
    """Values that are named or look like credentials. A region or a model's name is neither."""
    values = variables_in_env_file(text)
    unguessable = [value for value in values.values() if _RANDOM.search(value)]
    return [*secrets_in(values), *unguessable]


class Secrets:
    def __init__(self, values: Iterable[str] = ()) -> None:
        self._forms: list[bytes] = []
        self.add(values)

    def add(self, values: Iterable[str]) -> None:
        # Logs go line by line and events as JSON, so a secret is known in those forms too.
        lines = {line.strip() for value in values for line in value.splitlines()}
        lines = {line for line in lines if _CREDENTIAL.fullmatch(line)}
        lines |= {json.dumps(line, ensure_ascii=False)[1:-1] for line in lines}
        forms = {line.encode(errors="replace") for line in lines}
        self._forms = sorted(forms.union(self._forms), key=len, reverse=True)

    def __bool__(self) -> bool:
        return bool(self._forms)

    def found_in(self, data: bytes) -> set[bytes]:
        return {form for form in self._forms if form in data}

    def redact(self, data: bytes) -> bytes:
        for form in self._forms:
            data = data.replace(form, REDACTED.encode())
        return data

    def redact_text(self, text: str) -> str:
        """Also replaces lone surrogates, which JSON cannot hold."""
        return self.redact(text.encode(errors="replace")).decode()
