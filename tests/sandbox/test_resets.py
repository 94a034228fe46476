"""Snapshots and resets look only at what was touched, and must agree with a look at everything."""

import os
import random
import subprocess
import sys
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from threading import Thread

import anyio
import pytest

from h5i_tui.settings.places import state_directory
from tests.support.repos import commit, git
from tests.support.sandboxes import Bench

PATHS = ("a", "b", "d", "e", "d/a", "d/e", "d/e/a", "e/a")
EDITS = (
    "mkdir -p $(dirname {0}) && rm -rf {0} && echo {2} > {0}",
    "rm -rf {0}",
    "rm -rf {0} && mkdir -p {0} && echo {2} > {0}/a",
    "rm -rf {1} && mv {0} {1}",
    "rm -rf {1} && mv {0} {1} && ln -s $PWD/{1} {0}",
    "test ! -L {0} && chmod +x {0}",
)


def on_disk(root):
    found = {}
    for path in root.rglob("*"):
        name = str(path.relative_to(root))
        if path.is_symlink():
            found[name] = ("120000", str(path.readlink()))
        elif path.is_file():
            found[name] = ("100755" if path.stat().st_mode & 0o100 else "100644", path.read_text())
    return found


def in_commit(store, name):
    entries = (line.split() for line in git(store, "ls-tree", "-r", name).splitlines())
    return {path: (mode, git(store, "cat-file", "blob", blob)) for mode, _, blob, path in entries}


def stripped(files):
    return {path: (mode, text.strip()) for path, (mode, text) in files.items()}


@pytest.mark.parametrize("seed", range(4))
async def test_random_edits_are_snapshotted_and_undone_exactly(repo, seed):
    commit(repo, {"a": "1", "d/a": "2", "d/e/a": "3"})
    bench, chance = Bench(repo), random.Random(seed)
    checkout, commits = await bench.workspace.checkout("a"), [bench.base]
    for number in range(12):
        checkout.note()
        edits = (chance.choice(EDITS).format(*chance.sample(PATHS, 2), number) for _ in range(3))
        subprocess.run(["sh", "-c", "\n".join(edits)], cwd=checkout.path, capture_output=True)
        if chance.random() < 0.5:
            commits.append(wanted := await checkout.snapshot([bench.base], "Work"))
        else:
            await checkout.reset(wanted := chance.choice(commits))

        assert stripped(on_disk(checkout.path)) == in_commit(bench.workspace.store, wanted)


@pytest.mark.parametrize(
    "edit", ["mv d moved; ln -s moved d", "mkdir gen; echo '*.o' > gen/.gitignore; touch gen/x.o"]
)
async def test_a_reset_leaves_nothing_of_the_last_turn(repo, edit):
    commit(repo, {"d/a": "1"})
    bench = Bench(repo)
    await bench.sh(edit)

    await (await bench.workspace.checkout("a")).reset(bench.base)

    assert bench.changed(await bench.work("true")) == []


LOCKING = """
import anyio, pathlib, sys
from tests.support.sandboxes import Bench, on_host
async def main():
    bench = Bench(pathlib.Path(sys.argv[1]))
    checkout = await bench.workspace.checkout("a")
    lock = "mkdir -p new; echo 2 | tee d/a new/a; chmod 0 d/a d; chmod 500 new"
    on_host(checkout.path, lock)
    print(*bench.changed(await checkout.snapshot([bench.base], "Work")))
    on_host(checkout.path, lock.replace("tee d/a new/a", "cat"))
    await checkout.reset(bench.base)
    print(on_host(checkout.path, "ls; cat d/a"))
anyio.run(main)
"""


def test_files_that_the_agent_locked_stop_neither_snapshot_nor_reset(repo):
    commit(repo, {"d/a": "1"})
    powerless = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.getuid() == 0)
    command = [*powerless, sys.executable, "-c", LOCKING, repo]

    output = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)

    assert output.split() == ["d/a", "new/a", "README.md", "a.txt", "d", "1"]


def test_folders_nested_deeper_than_files_can_be_open_are_removed(tmp_path):
    (tmp_path / "top" / ("d/" * 200)).mkdir(parents=True)
    program = "from h5i_tui.sandbox.paths import Path, remove; remove(Path('top'))"
    command = ["prlimit", "--nofile=64", sys.executable, "-c", program]

    subprocess.run(command, cwd=tmp_path, check=True)

    assert not (tmp_path / "top").exists()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
async def test_a_forked_process_takes_snapshots_without_its_parents_threads(repo):
    await Bench(repo).work("echo two > a.txt")
    work = partial(anyio.run, Bench(repo, run="other").work, "echo three > a.txt")
    thread = Thread(target=work)  # The fork has this test's event loop too.
    child = get_context("fork").Process(target=lambda: (thread.start(), thread.join()), daemon=True)
    child.start()
    child.join(60)

    assert child.exitcode == 0
    assert next(state_directory().glob("other/**/a.txt")).read_text() == "three\n"
