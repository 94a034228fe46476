"""The user's working tree, which no sandbox shows: what in it does a checkout have too?"""

from pathlib import Path, PurePath
from typing import Self

import pygit2


class WorkingTree:
    def __init__(self, repository: pygit2.Repository) -> None:
        self._repository = repository
        self._head = None if repository.head_is_unborn else repository.head.peel(pygit2.Tree)
        self.root = Path(repository.workdir)

    @classmethod
    def around(cls, folder: Path) -> Self | None:
        found = pygit2.discover_repository(folder)
        repository = pygit2.Repository(found) if found else None
        return cls(repository) if repository and repository.workdir else None

    def is_committed(self, name: PurePath | str) -> bool:
        return self._head is not None and str(name) in self._head

    def is_own(self, name: str) -> bool:
        """Whether that file is new, edited or ignored. Behind a committed link it is none."""
        if self.is_committed(name):
            return self._repository.status_file(name) != pygit2.enums.FileStatus.CURRENT
        holders = (str(folder) for folder in PurePath(name).parents[:-1])
        head = self._head
        return head is None or all(head[one].type_str == "tree" for one in holders if one in head)
