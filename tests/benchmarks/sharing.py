"""The cost of syncing one new event, on a short run and on a long one, beside plain git."""

import asyncio
import os
import statistics
import tempfile
import time
from pathlib import Path

from h5i_tui import Conductor
from h5i_tui.control import share
from h5i_tui.model.events import Commented
from h5i_tui.store.journal import Journal
from h5i_tui.store.repository import Repository
from h5i_tui.testing import make_repository
from tests.support.repos import commit, git

ROUNDS = 15


async def steps(repo, count):
    async with Conductor(repo, "r") as c:
        for number in range(count):
            await c.step("s", lambda n=number: {"text": f"{n:08d}" * 19})


def median_ms(prepare, action):
    times = []
    for _ in range(ROUNDS):
        prepare()
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times)


def clones(scratch):
    server = make_repository(scratch / "server", {"a.txt": "one\n"})
    git(scratch, "clone", "-q", "--bare", "server", "remote.git")
    git(scratch, "clone", "-q", "remote.git", "laptop")
    git(server, "remote", "add", "origin", str(scratch / "remote.git"))
    return server, scratch / "laptop"


def one_event(scratch, count):
    server, laptop = map(Repository.around, clones(scratch))
    asyncio.run(steps(server.root, count))

    def sync():
        share.push(server, "r")
        list(share.pull(laptop, "r"))

    sync()
    with Journal.open(server, "r") as journal:
        return median_ms(lambda: journal.append(Commented(by="bench", text="One more")), sync)


def one_commit(scratch):
    server, laptop = clones(scratch)
    return median_ms(
        lambda: commit(server, {"a.txt": str(time.time())}),
        lambda: (git(server, "push", "-q", "origin", "main"), git(laptop, "fetch", "-q")),
    )


def main():
    with tempfile.TemporaryDirectory() as name:
        os.environ.update(XDG_STATE_HOME=name, XDG_CONFIG_HOME=name)
        short, long = (one_event(Path(name) / str(count), count) for count in (10, 10_000))
        plain = one_commit(Path(name) / "plain")
    print("| Push and pull over a path | Time | Against 10 steps |\n|---|---|---|")
    for title, ms in [
        ("one event, run of 10 steps", short),
        ("one event, run of 10,000 steps", long),
        ("one commit, plain git", plain),
    ]:
        print(f"| {title} | {ms:.0f} ms | {ms / short:.2f}x |")


if __name__ == "__main__":
    main()
