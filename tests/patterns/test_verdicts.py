"""The rules that need no run: the default policy, valid ballots and their aggregation."""

from functools import partial

import pytest

from h5i_tui import Artifact, Run, Verification, patterns
from h5i_tui.patterns.ballots import read_card
from h5i_tui.policy import tests_then_smallest_diff


def submission(name, files=1, insertions=1):
    return Artifact(
        id=name, owner_agent=name, commit_oid=name, tree_oid=f"tree-{name}",
        files_changed=files, insertions=insertions,
    )  # fmt: skip


def check(name, passed=True, *, id="ver", command=("pytest",), **more):
    return Verification(
        id=id, submission_id=name, owner_agent=name, command=command, tests_passed=passed, **more
    )


SUBMISSIONS = submission("wide", 2, 2), submission("long", 1, 9), submission("small", 1, 3)


def run_with(*checks, **more):
    return Run(
        id="r", name="r", base_oid="", created_by="", created_at="", phase="",
        submissions=SUBMISSIONS, verifications=checks, **more,
    )  # fmt: skip


def test_fewer_files_count_before_fewer_lines():
    verdict = tests_then_smallest_diff(run_with(check("wide"), check("long"), check("small")))

    assert verdict.ranking == ("small", "long", "wide")
    assert (verdict.selected_submission, verdict.can_auto_apply) == ("small", True)


def test_the_newest_verification_is_the_last_recorded_whatever_its_id():
    run = run_with(check("small", id="ver-9"), check("long"), check("small", False, id="ver-1"))

    verdict = tests_then_smallest_diff(run)

    assert verdict.selected_submission == "long"
    assert verdict.remarks["small"] == "`pytest` failed"
    assert verdict.remarks["wide"] == "it was not verified"


def test_a_tree_that_was_rejected_at_a_gate_is_skipped():
    run = run_with(check("small"), check("long"), rejected_trees=("tree-small",))

    assert tests_then_smallest_diff(run).selected_submission == "long"


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (check("long", command=("true",)), "different commands (`pytest`, `true`)"),
        (check("long", sealed_from="t", sealed_tree_oid="abc"), "different sealed tests"),
    ],
)
def test_candidates_that_passed_different_tests_are_not_compared(other, reason):
    verdict = tests_then_smallest_diff(run_with(check("small"), other))

    assert verdict.selected_submission is None and reason in verdict.reasons[0]


def test_the_command_that_a_red_candidate_failed_does_not_matter():
    run = run_with(check("long"), check("small", False, command=("other",)))

    assert tests_then_smallest_diff(run).selected_submission == "long"


def ballot(name="a", **changes):
    return {"artifact_id": name, "score": 7, "rationale": "", "cited_ids": ["ver"], **changes}


@pytest.mark.parametrize(
    ("ballots", "offence"),
    [
        ([ballot(cited_ids=["ghost"])], "cites the unknown id 'ghost'"),
        ([ballot(cited_ids=[])], "cites nothing"),
        ([ballot(cited_ids="ver")], "must be a list"),
        ([], "the candidate a was skipped"),
        ([ballot(), ballot("z")], "'z' is not a candidate"),
        ([ballot(), ballot()], "a was scored 2 times"),
        ([ballot(score=-1)], "outside 0 to 10"),
        ([ballot(score=10.5)], "outside 0 to 10"),
        ([ballot(score="nan")], "outside 0 to 10"),
        ([ballot(score=True)], "must be a number"),
        ([ballot(score=None)], "must be a number"),
        (["a"], "must be an object"),
        ("a wins", 'a list of "ballots"'),
    ],
)
def test_a_card_is_refused_with_its_offence(ballots, offence):
    with pytest.raises(ValueError, match=offence):
        read_card({"ballots": ballots}, {"a", "ver"}, ["a"])


def decide(rule, judges=3, run=None, **scores):
    cast = [patterns.Ballot(name, score, "") for name, given in scores.items() for score in given]
    return rule(cast, judges, run or run_with())


@pytest.mark.parametrize(
    ("rule", "winner"),
    [
        (patterns.mean_score_verdict, "wide"),
        (patterns.median_score_verdict, "long"),
        (patterns.quorum_verdict, "small"),
        (patterns.veto_verdict, "small"),
        (partial(patterns.quorum_verdict, pass_mark=9), "long"),
        (partial(patterns.quorum_verdict, pass_mark=9, quorum=3), None),
        (partial(patterns.veto_verdict, at_or_below=6), None),
    ],
)
def test_the_same_ballots_under_each_rule(rule, winner):
    verdict = decide(rule, wide=(10, 8, 2), long=(9, 9, 0), small=(6, 6, 6))

    assert (verdict.selected_submission, verdict.can_auto_apply) == (winner, False)
    assert set(verdict.ranking) == set(verdict.remarks) == {"wide", "long", "small"}


def test_a_tie_goes_to_the_smaller_diff():
    verdict = decide(patterns.mean_score_verdict, wide=(7,), long=(7,), small=(7,))

    assert verdict.ranking == ("small", "long", "wide")
    assert patterns.smaller_diff(SUBMISSIONS[2], "long", SUBMISSIONS)
    assert not patterns.smaller_diff(SUBMISSIONS[0], "long", SUBMISSIONS)


def test_an_absent_judge_neither_waives_a_veto_nor_lowers_a_quorum():
    for rule in (patterns.veto_verdict, patterns.quorum_verdict):
        assert decide(rule, judges=3, small=(10,)).selected_submission is None


def test_a_panel_says_when_its_pick_fails_its_tests():
    verdict = decide(patterns.mean_score_verdict, run=run_with(check("small", False)), small=(9,))

    assert verdict.remarks["small"] == "mean score 9.0/10, but `pytest` failed"
