import os
import sys

import anyio

from tests.support.repos import commit
from tests.support.sandboxes import Bench, all_tiers, confining_tiers, on_host

PYTHON = f"{sys.executable} -S"
EVERYTHING = """
find . ~ "$TMPDIR" -name .git -prune -o -type d -printf '%P %m\\n' \\
    -o -printf '%P %y %m %n %s %l\\n' | grep -v ^.profile | sort
find . -name .git -prune -o -type f -print | sort | xargs cat
find . -name .git; git status --porcelain; git cat-file --batch-all-objects --batch-check
"""
VANDAL = """
echo own > kept/same-size; touch -r a.txt kept/same-size; chmod +x a.txt; ln kept/linked link
echo x | tee run.log ~/.bashrc "$TMPDIR/x" node_modules/new lib/node_modules/dep kept/.gitattributes
mkdir -p empty/folder kept/.git; mkfifo kept/fifo; rm gone/file; git commit -qam Planted
mv swapped elsewhere; ln -s elsewhere swapped; chmod 500 locked
"""


@all_tiers
async def test_the_verifier_sees_exactly_the_commit(repo, tier):
    commit(repo, {".gitignore": "*.log\n"})
    bench = Bench(repo, tier)
    candidate = await bench.work("echo two > a.txt; echo noise > run.log")
    await bench.work("echo later > a.txt")

    await bench.passes(
        candidate,
        f"""test "$(cat a.txt)" = two; test ! -e run.log; test -z "$(git status --porcelain)"
        test $(git rev-parse HEAD) = {candidate}""",
    )


@all_tiers
async def test_a_failure_gives_its_status_and_both_streams(repo, tier):
    bench = Bench(repo, tier)

    result = await bench.check(bench.base, "echo said; printf moaned >&2; exit 7")

    assert (result.exit_code, result.failure, result.could_run) == (7, None, True)
    assert sorted(bench.lines) == [("err", "moaned"), ("out", "said")]


async def test_a_hanging_check_times_out(repo):
    bench = Bench(repo)

    result = await bench.check(bench.base, "sleep 600", timeout=0.3)

    assert (result.exit_code, result.could_run) == (None, True)
    assert "timed out" in result.failure


@all_tiers
async def test_a_missing_program_is_not_the_candidates_fault(repo, tier):
    bench = Bench(repo, tier)

    result = await bench.check(bench.base, ["no-such-program"])

    assert not result.could_run
    assert "no-such-program: not found" in result.failure


async def test_deleting_the_test_script_is_the_candidates_fault(repo):
    commit(repo, {"test.sh": "#!/bin/sh\n"})
    bench = Bench(repo)

    result = await bench.check(await bench.work("rm test.sh"), ["./test.sh"])

    assert (result.exit_code, result.could_run) == (None, True)


@all_tiers
async def test_pytest_runs_with_no_configuration(repo, tier):
    commit(repo, {"test_a.py": "def test_a():\n    assert open('a.txt').read() == 'two\\n'\n"})
    bench = Bench(repo, tier)

    await bench.passes(await bench.work("echo two > a.txt"), ["pytest", "-q"])


async def seen_by_a_check(bench, candidate):
    bench.lines.clear()
    await bench.passes(candidate, EVERYTHING)
    return bench.log


@confining_tiers
async def test_a_used_checkout_cannot_be_told_from_a_new_one(repo, tier):
    names = ("kept/same-size", "kept/linked", "gone/file", "swapped/file", "locked/file", "lib/x")
    commit(repo, {".gitignore": "*.log\n", "still": "here\n", **dict.fromkeys(names, "old\n")})
    on_host(repo, "for d in node_modules lib/node_modules; do mkdir $d; echo lent > $d/dep; done")
    bench = Bench(repo, tier)
    first = await bench.work("mkdir only; echo rival > only/first")
    second = await bench.work("rm -r only gone; echo two > a.txt")
    as_new = await seen_by_a_check(bench, second)
    written = (bench.directory / "checks/0/work/still").stat().st_ctime_ns

    await bench.passes(first, VANDAL)

    assert await seen_by_a_check(bench, second) == as_new
    assert (bench.directory / "checks/0/work/still").stat().st_ctime_ns == written


async def test_a_checkout_is_written_again_when_a_change_reaches_every_file(repo):
    bench = Bench(repo)
    with_crlf = await bench.work("echo '*.txt eol=crlf' > .gitattributes")

    await bench.passes(with_crlf, "test $(wc -c < a.txt) = 5")
    await bench.passes(bench.base, "test $(wc -c < a.txt) = 4; chmod 500 .")
    await bench.passes(bench.base, "touch new")


async def test_checks_at_the_same_time_do_not_share_a_checkout(repo):
    bench = Bench(repo)

    async with anyio.create_task_group() as tasks:
        for _ in range(2):
            tasks.start_soon(bench.passes, bench.base, "mkdir mine")

    assert len(list(bench.directory.glob("checks/*/work/mine"))) == 2


async def test_sources_are_newer_than_what_the_user_has_built_since(repo):
    commit(repo, {"Cargo.toml": "", ".gitignore": "target\n"})
    on_host(repo, "mkdir -p target/debug/deps")
    bench = Bench(repo)
    await bench.passes(bench.base, "true")

    on_host(repo, "touch target/debug/deps/app")

    await bench.passes(bench.base, "test a.txt -nt target/debug/deps/app")


async def test_the_users_bytecode_serves_only_files_that_are_the_same(repo):
    commit(repo, {f"{name}.py": "N = 1\n" for name in ("app/same", "app/edited", "old/gone")})
    for source in repo.glob("*/*.py"):
        os.utime(source, (1e9, 1e9))
    on_host(repo, f"{PYTHON} -m compileall -q --invalidation-mode timestamp .")
    bench = Bench(repo)
    candidate = await bench.work("echo 'N = 2' > app/edited.py; rm -r old")
    await bench.passes(bench.base, "ls app/__pycache__/edited.*; echo x >> app/__pycache__/same.*")

    program = "from app import same, edited; assert edited.N == 2"
    await bench.passes(candidate, f"test ! -e old; {PYTHON} -v -c '{program}'")

    assert f"matches {repo}/app/same.py" in bench.log
