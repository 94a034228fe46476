"""How often the resolver settles real conflicts as the people did, beside `git merge-file`.

python -m tests.benchmarks.resolve CLONE...                  replays the clones' own merges
python -m tests.benchmarks.resolve CLONE... --cases FILE     takes the cases that FILE lists
"""

import argparse
import statistics
import time
from collections import Counter
from pathlib import Path

from h5i_tui.merge import resolve
from tests.benchmarks.conflicts import listed, merge_file, mined

RESOLVERS = {
    "resolve": lambda case: resolve(case.base, case.ours, case.theirs, case.path),
    "git --union": lambda case: merge_file(case, "--union"),
    "git --ours": lambda case: merge_file(case, "--ours"),
}


def outcome(answer, human):
    """`alike` differs from the people's file only in white space or in the order of lines."""
    if answer is None:
        return "declined"
    if answer == human:
        return "exact"
    mine, theirs = (
        ["".join(line.split()) for line in text.splitlines()] for text in (answer, human)
    )
    same_lines = sorted(filter(None, mine)) == sorted(filter(None, theirs))
    return "alike" if same_lines or "".join(mine) == "".join(theirs) else "different"


def row(label, resolver, cases):
    outcomes, seconds = Counter(), []
    for case in cases:
        started = time.perf_counter()
        answer = resolver(case)
        seconds.append(time.perf_counter() - started)
        outcomes[outcome(answer, case.resolved)] += 1
    answers = len(cases) - outcomes["declined"]
    return (
        f"| {label} | {len(cases)} | {(outcomes['exact'] + outcomes['alike']) / len(cases):.1%} "
        f"| {outcomes['different'] / len(cases):.1%} | {outcomes['exact'] / max(answers, 1):.0%} "
        f"| {statistics.median(seconds) * 1000:.1f} | {max(seconds) * 1000:.0f} |"
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("clones", nargs="+", type=Path, metavar="CLONE")
    parser.add_argument("--cases", type=Path, metavar="FILE", help=listed.__doc__)
    parser.add_argument("--limit", type=int, default=70, help="most cases to mine from a clone")
    options = parser.parse_args()
    if options.cases:
        cases = list(listed(options.cases, options.clones))
    else:
        cases = [case for clone in options.clones for case in mined(clone, options.limit)]
    if not cases:
        parser.error("these clones hold none of the cases")
    print("| | files | as people did | differently | answers exact | median ms | slowest ms |")
    print("|---|---|---|---|---|---|---|")
    for name in sorted({case.repository for case in cases}):
        print(row(name, RESOLVERS["resolve"], [case for case in cases if case.repository == name]))
    for label, resolver in RESOLVERS.items():
        print(row(f"all: {label}", resolver, cases))


if __name__ == "__main__":
    main()
