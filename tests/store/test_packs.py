import pytest

from h5i_tui.store.refs import add_to_ref, roll_up_packs
from h5i_tui.store.repository import Repository
from tests.support.repos import commit, git


@pytest.mark.parametrize("options", [(), ("--filter=blob:none",)], ids=["whole", "partial"])
def test_the_small_packs_of_many_seals_are_rolled_up(repo, tmp_path, options):
    for version in ("old", "new"):
        commit(repo, {"a.txt": version})
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", *options, repo.as_uri(), clone := tmp_path / "clone")
    repository, packs = Repository.around(clone), clone / ".git/objects/pack"
    promised = {marker.with_suffix(".pack") for marker in packs.glob("*.promisor")}
    head = git(clone, "rev-parse", "HEAD")
    for number in range(34):
        files = {f"f{number}": b"%d" % number}
        add_to_ref(repository, "refs/h5i/team/r", files, subject="Seal", keep=[head])

    roll_up_packs(repository)

    left = set(packs.glob("*.pack"))
    assert promised <= left and len(left - promised) <= 2
    assert bool(promised) == bool(options)
    git(clone, "fsck", "--strict")
    assert git(clone, "show", "refs/h5i/team/r:f0", "HEAD^:a.txt") == "0old"
