"""`[sharing]`: whose fetched answers a driver acts on, and how this person's are signed."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from h5i_tui.settings.places import config_file
from h5i_tui.settings.section import Section


def _existing(path: Path) -> Path:
    found = config_file().parent / os.path.expanduser(path)  # noqa: PTH111 - Path's raises
    if not found.is_file():
        raise ValueError(f"there is no file {found}")
    return found


class SharingSettings(Section, frozen=True):
    allowed_signers: Annotated[Path, AfterValidator(_existing)] | None = None
    """A file in OpenSSH's allowed-signers format."""
    signing_key: Annotated[Path, AfterValidator(_existing)] | None = None
    """A private key, or the public half of one that ssh-agent holds."""
