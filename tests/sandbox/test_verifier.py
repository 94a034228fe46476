from tests.support.repos import commit
from tests.support.sandboxes import Bench, all_tiers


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
    assert not list((bench.directory / "checks").iterdir())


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
