"""Plays the demo's agents. It runs in their sandboxes, so it imports only the standard library.

What it says and writes is fixed, and the usage that it reports is made up. Its edits, the tests
that it runs and the refusal that it meets are real.

    agent.py SECONDS_PER_ACTION [--proxied]
"""

import json
import os
import re
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

INVOICE = "tally/invoice.py"

COUPONS = '''\
from tally.money import percent

PERCENT_OFF = {"WELCOME": 10, "LOYAL": 25}


def discount(cents, code):
    """What a coupon takes off. A mistyped code is an error, never a silent full price."""
    return 0 if code is None else percent(cents, PERCENT_OFF[code])
'''
COUPON_TESTS = """\
import unittest

from tally import Invoice, Line


class CouponTest(unittest.TestCase):
    def test_a_coupon_takes_its_share_off(self):
        self.assertEqual(Invoice([Line("lamp", 2000)]).total(coupon="LOYAL"), 1500)

    def test_an_unknown_coupon_is_refused(self):
        with self.assertRaises(KeyError):
            Invoice([Line("lamp", 2000)]).total(coupon="FREE")
"""
VAT = '''\
RATES = {"DE": 19, "FR": 20, "NL": 21}


def vat(cents, country):
    """The tax on an amount. With no country there is none."""
    return 0 if country is None else int(cents * RATES[country] / 100)
'''
VAT_TESTS = """\
import unittest

from tally import Invoice, Line


class VatTest(unittest.TestCase):
    def test_vat_is_added(self):
        self.assertEqual(Invoice([Line("lamp", 2000)]).total(country="FR"), 2400)

    def test_half_a_cent_rounds_up(self):
        self.assertEqual(Invoice([Line("pen", 150)]).total(country="DE"), 179)
"""
OLD_TOTAL = "    def total(self):\n        return self.subtotal()\n"
COUPON_TOTAL = """\
    def total(self, coupon=None):
        return self.subtotal() - discount(self.subtotal(), coupon)
"""
VAT_TOTAL = """\
    def total(self, country=None):
        return self.subtotal() + vat(self.subtotal(), country)
"""
JOINT_TOTAL = """\
    def total(self, coupon=None, country=None):
        net = self.subtotal() - discount(self.subtotal(), coupon)
        return net + vat(net, country)
"""
MONEY_IMPORT = "from tally.money import show\n"
INVOICE_IMPORT = "from tally.invoice import Invoice, Line\n"


def act(line: str, tool_calls: int = 1) -> None:
    """One model request: a line in the log, some usage, and a pause so that a person can follow."""
    print(line, file=sys.stderr, flush=True)
    fresh, written = 1800 + 37 * len(line), 90 + 3 * len(line)
    usage = {
        "input_tokens": fresh,
        "output_tokens": written,
        "tool_calls": tool_calls,
        "cost_usd": round((3 * fresh + 15 * written) / 1e6, 4),
    }
    with Path(os.environ["H5I_USAGE"]).open("a") as file:
        print(json.dumps(usage), file=file)
    time.sleep(float(sys.argv[1]))


def think(line: str) -> None:
    act(line, tool_calls=0)


def write(name: str, content: str) -> None:
    Path(name).write_text(content)
    act(f"write {name} ({len(content.splitlines())} lines)")


def edit(name: str, *changes: tuple[str, str]) -> None:
    content = Path(name).read_text()
    for old, new in changes:
        content = content.replace(old, new)
    Path(name).write_text(content)
    act(f"edit {name}")


def run_tests() -> None:
    act("$ python3 -m unittest")
    subprocess.run([sys.executable, "-B", "-m", "unittest"], stdout=sys.stderr, check=True)


def look_up_rates() -> None:
    """The name can never resolve, and is asked only of the sandbox's own proxy."""
    if "--proxied" not in sys.argv:
        return
    act("fetch https://vat-rates.invalid/eu.json")
    try:
        urllib.request.urlopen("https://vat-rates.invalid/eu.json", timeout=5)
    except OSError:
        think("That host is not allowed here. I will use the rates in the task.")


def add_coupons() -> str:
    act(f"read {INVOICE}")
    think("money.percent already rounds as invoices must, so coupons can build on it.")
    write("tally/coupons.py", COUPONS)
    imports = f"from tally.coupons import discount\n{MONEY_IMPORT}"
    edit(INVOICE, (MONEY_IMPORT, imports), (OLD_TOTAL, COUPON_TOTAL))
    exports = f"{INVOICE_IMPORT}from tally.coupons import discount\n"
    edit("tally/__init__.py", (INVOICE_IMPORT, exports))
    edit("README.md", ("of cents.\n", "of cents.\nA coupon takes a percentage off.\n"))
    write("tests/test_coupons.py", COUPON_TESTS)
    run_tests()
    return "Add percentage coupons, and refuse codes that are not known."


def add_vat() -> str:
    act(f"read {INVOICE}")
    look_up_rates()
    write("tally/tax.py", VAT)
    imports = f"{MONEY_IMPORT}from tally.tax import vat\n"
    edit(INVOICE, (MONEY_IMPORT, imports), (OLD_TOTAL, VAT_TOTAL))
    edit("tally/__init__.py", (INVOICE_IMPORT, f"{INVOICE_IMPORT}from tally.tax import vat\n"))
    edit("README.md", ("customer pays.\n", "customer pays.\nGive it a country to add VAT.\n"))
    write("tests/test_vat.py", VAT_TESTS)
    return "Add VAT for Germany, France and the Netherlands."


def review_vat() -> str:
    act("read the patch of vat")
    think("19% of 1.50 is 28.5 cents, and int() cuts that to 28.")
    return "REQUEST CHANGES\nvat() drops half a cent where invoices round up. Use money.percent."


def review_coupons() -> str:
    act("read the patch of coupons")
    return "APPROVE\nIt rounds through money.percent, and a bad code cannot pass unnoticed."


def repair_vat() -> str:
    think("The review and the failing test agree: the tax must round, not truncate.")
    edit(
        "tally/tax.py",
        ("RATES = ", "from tally.money import percent\n\nRATES = "),
        ("int(cents * RATES[country] / 100)", "percent(cents, RATES[country])"),
    )
    run_tests()
    return "Add VAT for Germany, France and the Netherlands, rounding half a cent up."


def settle_total() -> str:
    act(f"read {INVOICE}")
    think("Both sides rewrote total(). Tax is due on what is paid, so the coupon comes first.")
    conflict = re.search(r"(?ms)^<{7}.*^>{7}.*?\n", Path(INVOICE).read_text())
    assert conflict, "the two rewrites of total() cannot have merged by themselves"
    edit(INVOICE, (conflict[0], JOINT_TOTAL))
    run_tests()
    return "Take the coupon off first, then add VAT to what is left."


PARTS = {
    ("coupons", "work"): add_coupons,
    ("coupons", "review"): review_vat,
    ("vat", "work"): add_vat,
    ("vat", "review"): review_coupons,
    ("vat", "revise"): repair_vat,
    ("integrator", "work"): settle_total,
}

if __name__ == "__main__":
    sys.stdin.read()
    print(PARTS[os.environ["H5I_AGENT"], os.environ["H5I_TURN"]]())
