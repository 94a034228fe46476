import os

import anyio
import pytest

from h5i_tui.sandbox import objects
from h5i_tui.sandbox.workspace import project_problems, remove_workspace
from tests.support.programs import require
from tests.support.repos import commit, git, make_repo
from tests.support.sandboxes import Bench, confining_tiers, on_host


async def test_odd_files_reach_the_verifier_byte_for_byte(repo):
    commit(repo, {"folder/x": "x", "file": "f"})
    bench = Bench(repo)

    candidate = await bench.work(
        r"""printf '\000\377\r\n' > 'blob é.bin'; ln -s /etc/passwd link; chmod +x a.txt
        echo 1 > ':(top)magic'; echo 2 > "$(printf 'bad\377\nname')"; mkfifo pipe
        rm -r folder file; echo now > folder; mkdir file; echo in > file/y"""
    )

    await bench.passes(
        candidate,
        r"""printf '\000\377\r\n' | cmp - 'blob é.bin'; test $(readlink link) = /etc/passwd
        test -x a.txt; test -f ':(top)magic'; test -f "$(printf 'bad\377\nname')"
        test -f folder; test -f file/y; test ! -e pipe""",
    )


async def test_an_edit_that_keeps_size_and_time_is_seen(repo):
    bench = Bench(repo)

    candidate = await bench.work("cp -p a.txt /tmp/t; echo two > a.txt; touch -r /tmp/t a.txt")

    assert git(bench.workspace.store, "show", f"{candidate}:a.txt") == "two"


async def test_the_users_ignore_rules_hold_whatever_the_agent_does(repo, home):
    commit(repo, {".gitignore": "*.log\n", "sub/.gitignore": "out/\n"})
    (repo / ".git/info/exclude").write_text("local.txt\n")
    (home / ".config/git").mkdir(parents=True)
    (home / ".config/git/ignore").write_text("*.swp\n")
    bench = Bench(repo)

    candidate = await bench.work(
        """echo '!*' > .gitignore; rm sub/.gitignore; mkdir sub/out
        touch a.log local.txt a.swp sub/out/x kept.txt"""
    )

    assert bench.changed(candidate) == [".gitignore", "kept.txt", "sub/.gitignore"]


async def test_nothing_planted_in_git_runs_on_the_host(repo, tmp_path):
    proof = tmp_path / "ran"
    bench = Bench(repo)
    plant = f"""git config core.fsmonitor 'touch {proof}'; git config filter.x.clean 'touch {proof}'
        echo '* filter=x' > .gitattributes"""

    candidate = await bench.work(f"{plant}; git init -q nested; cd nested; echo 1 > f; {plant}")
    await bench.work("echo 2 > nested/f")
    await (await bench.workspace.checkout("a")).reset(bench.base)

    assert not proof.exists()
    assert bench.changed(candidate) == [".gitattributes", "nested/.gitattributes", "nested/f"]


@confining_tiers
async def test_reset_brings_one_commit_and_no_rivals(repo, tier):
    commit(repo, {".gitignore": "cache/\n"})
    git(repo, "tag", "-a", "v1", "-m", "One")
    bench = Bench(repo, tier)
    wanted = await bench.work("echo b > b.txt", "b")
    rivals = await bench.work("echo c > c.txt", "c")
    await bench.sh("mkdir cache; touch cache/kept junk; echo x > a.txt; rm README.md; rm -rf .git")

    await (await bench.workspace.checkout("a")).reset(wanted)

    ran = await bench.sh("git describe; git status --short; cat a.txt; ls . cache")
    assert ran.output.split() == [
        f"v1-1-g{wanted[:7]}",
        *("one", ".:", "README.md", "a.txt", "b.txt", "cache", "cache:", "kept"),
    ]
    assert rivals not in (await bench.sh("git cat-file --batch-all-objects --batch-check")).output


async def test_a_new_worker_finds_the_edits_and_rebuilds_half_a_checkout(repo):
    first = Bench(repo)
    await first.sh("echo edited > a.txt; echo new > b.txt")
    killed_mid_snapshot = (await first.workspace.checkout("a")).directory
    (killed_mid_snapshot / "marks").rename(killed_mid_snapshot / "marks.old")
    (killed_mid_snapshot / "index.lock").touch()
    half_built = await first.workspace.checkout("b")
    (half_built.directory / "notes.json").unlink()
    (half_built.path / "a.txt").unlink()

    second = Bench(repo)

    assert second.changed(await second.work("true")) == ["a.txt", "b.txt"]
    assert second.changed(await second.work("true", "b")) == []


async def test_two_runs_hire_the_same_names_at_once(repo):
    benches, paths = [Bench(repo, run="one"), Bench(repo, run="two")], set()

    async def hire(bench, name):
        paths.add((await bench.workspace.checkout(name)).path)

    async with anyio.create_task_group() as tasks:
        for bench in benches:
            for name in "abcdefgh" * 2:
                tasks.start_soon(hire, bench, name)

    assert len(paths) == 16
    assert all((path / "a.txt").exists() for path in paths)
    assert git(repo, "for-each-ref", "--format=%(refname)") == "refs/heads/main"


@confining_tiers
async def test_materials_are_readable_but_not_writable(repo, tier):
    bench = Bench(repo, tier)
    checkout = await bench.workspace.checkout("a")

    folder = await checkout.offer("b/1", files={"a.txt": b"theirs\n", "notes/diff": b"a diff\n"})

    assert (await bench.sh(f"cat {folder}/a.txt {folder}/notes/diff")).output == "theirs\na diff\n"
    assert (await bench.sh(f"echo x > {folder}/a.txt")).status != 0


async def test_submodules_are_there_or_named_up_front(repo, tmp_path):
    library = make_repo(tmp_path / "library", {"check.sh": "exit 0\n"})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "lib")
    commit(repo, {})
    bench = Bench(repo)

    candidate = await bench.work("sh lib/check.sh; git status; echo two > a.txt")

    assert bench.changed(candidate) == ["a.txt"]
    await bench.passes(candidate, "sh lib/check.sh")
    assert project_problems(repo, bench.base) == []
    git(repo, "submodule", "deinit", "-q", "lib")
    assert "git submodule update --init" in project_problems(repo, bench.base)[0]


@pytest.mark.parametrize(
    ("edit", "path"),
    [("echo 2 > lib/x", "lib/x"), ("echo 2 > lib/y", "lib/y"), ("rm -r lib", "lib/x")],
)
async def test_an_edit_inside_a_submodule_is_not_dropped_in_silence(repo, tmp_path, edit, path):
    library = make_repo(tmp_path / "library", {"x": "1\n"})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "lib")
    commit(repo, {})
    bench = Bench(repo)

    await bench.work(f"mkdir lib/__pycache__; touch lib/__pycache__/x; {edit}")

    assert f"submodule are not submitted: {path}" in bench.log and "pycache" not in bench.log
    await (await bench.workspace.checkout("a")).reset(bench.base)
    assert (await bench.sh("cat lib/*")).output == "1\n"


async def test_lfs_files_are_whole_inside_and_pointers_in_the_candidate(repo):
    require("git-lfs")
    on_host(repo, "git lfs install --local; git lfs track '*.bin'")
    commit(repo, {"old.bin": "old data\n"})
    bench = Bench(repo)

    candidate = await bench.work(
        """grep -q 'old data' old.bin; touch old.bin; test -z "$(git status --porcelain)"
        echo new data > new.bin"""
    )

    assert bench.changed(candidate) == ["new.bin"]
    assert "oid sha256:" in git(bench.workspace.store, "show", f"{candidate}:new.bin")
    await bench.passes(candidate, "grep -q 'new data' new.bin")
    on_host(repo, "rm -r .git/lfs/objects")
    assert "git lfs pull" in project_problems(repo, bench.base)[0]
    await Bench(repo, run="unfetched").passes(bench.base, "grep -q sha256 old.bin")


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none"])
async def test_shallow_and_partial_clones_work(repo, tmp_path, option):
    commit(repo, {"a.txt": "two\n"})
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", option, repo.as_uri(), "clone")
    bench = Bench(tmp_path / "clone")

    candidate = await bench.work("git log -p; echo three > a.txt; git commit -qam Three")

    await bench.passes(candidate, "git log -p; grep three a.txt")


async def test_a_long_history_is_cut_short_and_older_commits_still_check_out(repo, monkeypatch):
    monkeypatch.setattr(objects, "HISTORY", 2)
    commits = [commit(repo, {"a.txt": f"{number}\n"}) for number in range(4)]
    bench = Bench(repo)

    assert (await bench.sh("git rev-list --count HEAD")).output == "2\n"
    await bench.passes(commits[0], "git log -p; grep 0 a.txt")


async def test_env_files_are_lent_but_never_committed(repo):
    commit(repo, {".gitignore": ".env\n", "example": "SITE=https://app.example.org/home\n"})
    (repo / ".env").write_text(
        'export API_KEY="hunter2hunter2" # live\nDEBUG=true\nSITE=https://app.example.org/home\n'
    )
    bench = Bench(repo)

    candidate = await bench.work("grep -q hunter2 .env; rm .gitignore; cp example copy")

    assert "hunter2hunter2" in bench.workspace.secrets and "true" not in bench.workspace.secrets
    assert bench.changed(candidate) == [".gitignore", "copy"]
    await bench.passes(candidate, "grep -q hunter2 .env")


async def test_cleaning_copes_with_locked_folders(repo):
    (repo / "node_modules").mkdir()
    bench = Bench(repo)
    await bench.sh(f"mkdir -p d/e; touch node_modules/x; ln -s {repo} d/e/out; chmod 0 d/e d")

    assert remove_workspace(bench.directory) > 0
    assert not os.path.lexists(bench.directory)
    assert (repo / "a.txt").exists()
