"""What a patch does to a project's tests, and how much of it is not tests.

This reads lines, not meaning. It catches the usual ways of silencing a test; only sealed tests
(`verify(sealed_from=...)`) rule out all of them.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import PurePosixPath
from typing import NamedTuple

from h5i_tui.model import suite_conventions as conventions

_COMMENT_OR_IMPORT = re.compile(r"\s*+(#(?!\[)|//|/?\*|(import|from|use)\b|\W*$)")
_ESCAPE = re.compile(
    r"\s*+(return(\s+None)?|(sys\.|os\._|process\.)?exit[( ]0?\)?|if (False|0):"
    r"|except(\s+(AssertionError|Exception|BaseException)[^:]*+)?:.*+);?\s*+(#.*|//.*)?$"
)
_DECLARATION = re.compile(r"\s*+((async\s+)?(def|function)|func|fn|class)\b|.*=>\s*+\{")
_DECORATOR = re.compile(r"\s*+(@|#\[)")
_INLINE_TESTS = re.compile(r"\s*+#\[(cfg\(test\)|(\w+::)?test\b)")


class Weakening(NamedTuple):
    path: str
    what: str
    grave: bool = True
    """False for a changed expectation, which a task may well call for."""


class Edits(NamedTuple):
    code_files: int
    code_lines: int
    """Lines added or removed outside tests."""
    test_lines: int
    """Lines added to tests."""
    weakenings: tuple[Weakening, ...]


@dataclass
class _Block:
    """Changed lines with no unchanged one between them."""

    removed: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)


@dataclass
class _File:
    before: str
    after: str
    created: bool = False
    deleted: bool = False
    blocks: list[_Block] = field(default_factory=list)

    @property
    def removed(self) -> list[str]:
        return [*block.removed for block in self.blocks]

    @property
    def added(self) -> list[str]:
        return [*block.added for block in self.blocks]


def read_edits(patch: str, *, checkers: Collection[str] = ()) -> Edits:
    """`checkers` are paths that count as tests whatever their names, such as a verify script."""
    files = list(_parse(patch))
    tests = {
        path
        for file in files
        for path in (file.before, file.after)
        if path in checkers or conventions.is_test_path(path)
    }
    code = [size for file in files if file.after not in tests and (size := _code_size(file))]
    test_lines = sum(
        len(file.added) if file.after in tests else _inline_test_lines(file) for file in files
    )
    inspection = _Inspection(files, tests)
    found = dict.fromkeys(*inspection.weakenings(file) for file in files)
    return Edits(len(code), sum(code), test_lines, tuple(found))


def _code_size(file: _File) -> int:
    changed = len(file.added) + len(file.removed)
    return changed - _inline_test_lines(file) if changed else 1  # A binary file, mode or rename.


def _inline_test_lines(file: _File) -> int:
    """Rust keeps unit tests in the file that they test."""
    if not file.after.endswith(".rs"):
        return 0
    return sum(
        len(block.added) - len([*takewhile(lambda one: not _INLINE_TESTS.match(one), block.added)])
        for block in file.blocks
    )


class _Inspection:
    """Looks at the whole patch, so that a test which only moved is not taken for a loss."""

    def __init__(self, files: list[_File], tests: set[str]) -> None:
        self._tests = tests
        added = [*file.added for file in files if self._has_tests(file.after)]
        removed = [*file.removed for file in files if self._has_tests(file.before)]
        self._lost = Counter(map(_essence, removed)) - Counter(map(_essence, added))
        self._gained = Counter(map(_essence, added)) - Counter(map(_essence, removed))
        self._lost_tests = _names(removed) - _names(added)
        self._new_tests = _names(added) - _names(removed)

    def _has_tests(self, path: str) -> bool:
        return path in self._tests or path.endswith(".rs")

    def weakenings(self, file: _File) -> Iterator[Weakening]:
        path = file.before
        if conventions.is_runner_settings(path) and _deselects(file):
            yield Weakening(path, f"keeps tests from running in {path}")
        if path.endswith("package.json") and _test_scripts(file.removed) - _test_scripts(
            file.added
        ):
            yield Weakening(path, f"changes the test script in {path}", grave=False)
        if path in self._tests and _no_longer_collected(file):
            yield Weakening(path, f"renames {path} to {file.after}, which is no test's name")
        elif path in self._tests and file.deleted:
            if not file.blocks or any(map(self._is_lost, file.removed)):
                yield Weakening(path, f"deletes {path}")
        elif self._has_tests(path):
            for block in file.blocks:
                yield from self._removals(path, block)
                if not file.created or conventions.is_runner_settings(path):
                    yield from self._additions(path, block)

    def _is_lost(self, line: str) -> bool:
        return _essence(line) in self._lost and not _COMMENT_OR_IMPORT.match(line)

    def _removals(self, path: str, block: _Block) -> Iterator[Weakening]:
        lost = [
            line
            for line in block.removed
            if self._is_lost(line) and not conventions.skips_a_test(line)
        ]
        live = [line for line in block.added if not _COMMENT_OR_IMPORT.match(line)]
        gone = _names(lost) & self._lost_tests
        if gone and len(_names(live)) < len(gone):
            yield Weakening(path, f"removes a test from {path}")
        elif path not in self._tests:
            return
        elif checks := sum(map(conventions.asserts, lost)):
            if sum(map(conventions.asserts, live)) < checks:
                yield Weakening(path, f"removes an assertion from {path}")
            else:
                yield Weakening(path, f"changes an assertion in {path}", grave=False)
        elif lost and not live:
            yield Weakening(path, f"removes lines from {path}", grave=False)

    def _additions(self, path: str, block: _Block) -> Iterator[Weakening]:
        outside_new_tests = [*self._outside_new_tests(block.added)]
        for line in outside_new_tests:
            if _essence(line) in self._gained and conventions.skips_a_test(line):
                yield Weakening(path, f"skips a test in {path}")
        if path in self._tests:
            in_old_code = takewhile(lambda line: not _DECLARATION.match(line), outside_new_tests)
            if any(_ESCAPE.match(line) and _essence(line) in self._gained for line in in_old_code):
                yield Weakening(path, f"cuts a test short in {path}")

    def _outside_new_tests(self, added: list[str]) -> Iterator[str]:
        """A new test may skip itself, say on another platform: that takes nothing away."""
        pending: list[str] = []
        depth: int | None = None  # The indentation of the new test that we are in.
        is_marked = False  # By an attribute such as #[test], with the function still to come.
        for line in filter(str.strip, added):
            indent = len(line) - len(line.lstrip())
            if is_marked or (depth is not None and indent > depth):
                is_marked = is_marked and bool(_DECORATOR.match(line))
                continue
            depth = None
            if conventions.defined_test(line) in self._new_tests and ".only" not in line:
                pending, depth, is_marked = [], indent, bool(_DECORATOR.match(line))
            elif pending or _DECORATOR.match(line):
                pending.append(line)
            else:
                yield line
        yield from pending


def _deselects(file: _File) -> bool:
    def count(lines: list[str]) -> int:
        return sum(map(conventions.deselects_tests, lines))

    return count(file.added) > count(file.removed)


def _test_scripts(lines: list[str]) -> set[str]:
    return {line for line in map(_essence, lines) if line.startswith('"test":')}


def _no_longer_collected(file: _File) -> bool:
    """Runners go by a file's own name, so it may stop being a test inside tests/ too."""
    before, after = PurePosixPath(file.before), PurePosixPath(file.after)
    if conventions.is_test_path(before.name):
        is_set_aside = after.name.startswith(f"{before.name}.")  # As in test_a.py.bak.
        return is_set_aside or not conventions.is_test_path(after.name)
    return before != after and not conventions.is_test_path(file.after)


def _names(lines: list[str]) -> Counter[str]:
    return Counter(filter(None, map(conventions.defined_test, lines)))


def _essence(line: str) -> str:
    """Without what a formatter changes."""
    return "".join(line.split()).replace("'", '"').rstrip(",;")


def _parse(patch: str) -> Iterator[_File]:
    for section in re.split(r"^diff --git ", patch, flags=re.MULTILINE)[1:]:
        head, _, hunks = section.partition("\n@@")
        names, *facts = head.split("\n")
        # Both halves name the same path, unless the facts below say that it was renamed.
        path = _unquoted(names[: len(names) // 2]).partition("/")[2]
        file = _File(path, path)
        for fact in facts:
            file.created |= fact.startswith(("new file", "copy from"))
            file.deleted |= fact.startswith("deleted file")
            if fact.startswith("rename from "):
                file.before = _unquoted(fact.removeprefix("rename from "))
            elif fact.startswith("rename to "):
                file.after = _unquoted(fact.removeprefix("rename to "))
        for run in re.findall(r"(?:^[-+\\].*\n?)+", f"@@{hunks}", flags=re.MULTILINE):
            lines = run.split("\n")
            removed, added = ([one[1:] for one in lines if one[:1] == sign] for sign in "-+")
            file.blocks.append(_Block(removed, added))
        yield file


def _unquoted(path: str) -> str:
    """git writes an unusual name in quotes, with its bytes escaped as in C."""
    if not path.startswith('"'):
        return path
    escaped = path.strip('"').encode().decode("unicode_escape", errors="replace")
    return escaped.encode("latin-1", errors="replace").decode(errors="replace")
