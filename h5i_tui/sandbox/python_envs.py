"""How Python environments point back at the project, so that we can make them test a checkout."""

import re
from collections.abc import Iterator
from pathlib import Path

_FINDER_MAPPING = re.compile(r"^MAPPING\b.*", re.MULTILINE)
_FINDER_ENTRY = re.compile(r"'([\w.]+)': '(/[^']*)'")
_EDITABLE = re.compile(r'"editable":\s*true')


def environment_of(programs: Path) -> Path | None:
    root = programs.parent
    return root if (root / "pyvenv.cfg").is_file() or (root / "conda-meta").is_dir() else None


def pointer_files(environment: Path) -> Iterator[Path]:
    """The files through which an editable install names its sources."""
    for pattern in ("*.pth", "*.egg-link", "_*editable*.py", "*.dist-info/direct_url.json"):
        yield from _site_files(environment, pattern)


def editable_sources(environment: Path) -> Iterator[Path]:
    """The folders from which editable installs are imported."""
    for file in _site_files(environment, "*.pth"):
        yield from (Path(line) for line in _text(file).splitlines() if line.startswith("/"))
    for file in _site_files(environment, "__editable__*finder.py"):
        for mapping in _FINDER_MAPPING.findall(_text(file)):
            for module, place in _FINDER_ENTRY.findall(mapping):
                if Path(place).parts[-len(names := module.split(".")) :] == tuple(names):
                    yield Path(place).parents[len(names) - 1]


def installs_from(environment: Path, project: Path, *, editable: bool) -> list[str]:
    """The names of the distributions that were installed from a folder of the project."""
    origin = re.compile(re.escape(f'"{project.as_uri()}') + '["/]')
    return [
        file.parent.name.partition("-")[0]
        for file in _site_files(environment, "*.dist-info/direct_url.json")
        if origin.search(text := _text(file))
        and '"dir_info"' in text
        and bool(_EDITABLE.search(text)) == editable
    ]


def _site_files(environment: Path, pattern: str) -> Iterator[Path]:
    return (f for f in environment.glob(f"lib/python*/site-packages/{pattern}") if f.is_file())


def _text(file: Path) -> str:
    with file.open(errors="replace") as opened:
        return opened.read(1 << 20)
