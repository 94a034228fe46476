"""The repository that the demo's agents work on."""

import tempfile
from pathlib import Path

from h5i_tui.errors import BadInput
from h5i_tui.store.git import git
from h5i_tui.store.repository import Repository

RUN = "demo"

_FILES = {
    ".gitignore": "__pycache__/\n",
    ".h5i-tui.toml": 'verify = "python3 -m unittest"\n',
    "README.md": """\
# tally

Works out what an invoice comes to.

## Prices

Every amount is a whole number of cents.

## Tests

Run `python3 -m unittest`.

## Totals

`Invoice.total()` is what the customer pays.
""",
    "tally/__init__.py": '''\
"""Works out what an invoice comes to."""

from tally.invoice import Invoice, Line
''',
    "tally/money.py": '''\
"""Amounts are whole cents, so that no sum drifts."""


def percent(cents, rate):
    """`rate` percent of an amount, with half a cent rounded up."""
    return (cents * rate + 50) // 100


def show(cents):
    return f"{cents // 100}.{cents % 100:02d}"
''',
    "tally/invoice.py": """\
from dataclasses import dataclass

from tally.money import show


@dataclass
class Line:
    item: str
    cents: int
    quantity: int = 1


@dataclass
class Invoice:
    lines: list

    def subtotal(self):
        return sum(line.cents * line.quantity for line in self.lines)

    def total(self):
        return self.subtotal()

    def __str__(self):
        return f"{len(self.lines)} items, {show(self.total())} to pay"
""",
    "tests/__init__.py": "",
    "tests/test_invoice.py": """\
import unittest

from tally import Invoice, Line


class InvoiceTest(unittest.TestCase):
    def test_quantities_multiply(self):
        self.assertEqual(Invoice([Line("pen", 150, 3), Line("pad", 400)]).total(), 850)

    def test_it_reads_as_a_sentence(self):
        self.assertEqual(str(Invoice([Line("pen", 105, 2)] * 2)), "2 items, 4.20 to pay")
""",
}


def demo_repository(directory: Path | None) -> Repository:
    """A new one in `directory`, or the one that an earlier demo left there."""
    root = directory.resolve() if directory else Path(tempfile.mkdtemp(prefix="h5i-tui-demo-"))
    if (root / ".git").is_dir() and RUN in (earlier := Repository.around(root)).run_tips():
        return earlier
    if root.is_file() or (root.is_dir() and any(root.iterdir())):
        raise BadInput(
            f"{root} is not an empty folder, and the demo builds a repository of its own.",
            remedy="Give --dir a new folder, or leave it out.",
        )
    for name, content in _FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    git(root, "init", "-q", "-b", "main", "--object-format=sha1", env=_FILE_REFS)
    # The demo must land its commit for somebody who has not set git up, or whose key is locked.
    for name, value in (("user.name", "demo"), ("user.email", "demo@example.invalid")):
        if not git(root, "config", name, ok=(0, 1)):
            git(root, "config", name, value)
    git(root, "config", "commit.gpgSign", "false")
    git(root, "add", "--all", "--force")
    git(root, "commit", "-q", "-m", "Add invoices and their totals")
    return Repository.around(root)


_FILE_REFS = {"GIT_DEFAULT_REF_FORMAT": "files"}
