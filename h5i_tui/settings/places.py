"""Where the operator's settings and this machine's state live."""

from pathlib import Path

from platformdirs.unix import Unix

# The XDG layout on macOS too, as git and most terminal tools have it.
_DIRECTORIES = Unix("h5i-tui")


def config_file() -> Path:
    return _DIRECTORIES.user_config_path / "config.toml"


def state_directory() -> Path:
    return _DIRECTORIES.user_state_path
