"""Local files that only save time. One that is missing, torn or of other code counts as empty."""

import hashlib
import io
import pickle
import sys
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import pydantic


def _code_version() -> bytes:
    """Of all the code that turns a ref into state, so that no upgrade meets an older reading."""
    digest = hashlib.sha256(f"{sys.version} {pydantic.VERSION}".encode())
    package = Path(__file__).parent.parent
    for source in sorted([*package.glob("model/*.py"), *package.glob("store/*.py")]):
        digest.update(source.read_bytes())
    return digest.digest()


CODE_VERSION = _code_version()


class _ModelUnpickler(pickle.Unpickler):
    """Builds only the classes of `model`, which does no I/O, so that no file can run a program."""

    def find_class(self, module: str, name: str) -> type:
        if module.startswith("h5i_tui.model."):
            found = super().find_class(module, name)
            if isinstance(found, type) and found.__module__ == module:
                return found
        raise pickle.UnpicklingError(f"{module}.{name} is no class of the model")


def _header(body: bytes) -> bytes:
    return CODE_VERSION + zlib.crc32(body).to_bytes(4)


def load(path: Path) -> Any:
    """What `save` was given, or None."""
    with suppress(OSError, pickle.UnpicklingError), path.open("rb") as file:
        header, body = file.read(len(_header(b""))), file.read()
        if header == _header(body):
            return _ModelUnpickler(io.BytesIO(body)).load()
    return None


def save(path: Path, value: object) -> None:
    body = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    with suppress(OSError):  # The repository may be somebody else's.
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            file.writelines((_header(body), body))
