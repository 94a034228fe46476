"""Finding a run, starting one, and comparing two."""

import pytest

from h5i_tui.errors import BadInput
from h5i_tui.model import events
from h5i_tui.store.launches import remember_repository
from h5i_tui.ui.start.form import FIELDS
from h5i_tui.ui.start.recipe import recipe_from
from tests.support.cockpit import cockpit
from tests.support.contest import flow_in_its_loop
from tests.support.journals import Story
from tests.support.runs import until


async def test_runs_that_need_a_person_are_on_top_and_a_opens_the_gate(story):
    flow_in_its_loop(story.repo).dies()
    calm = Story(story.repo, "calm", at=story.at + 60)
    calm.add(events.WorkerEnded(outcome="finished"))
    async with cockpit(story.repo) as user:
        assert user.sees("2 need you") and "worker lost" in user.line_with("essay")
        assert (
            user.screen.index("fix-auth") < user.screen.index("essay") < user.screen.index("calm")
        )

        await user.presses("G", "x")
        assert calm.state.archived and user.sees("2 runs")
        await user.presses("g", "a")
        await user.waits_for("Approve to a branch")


async def test_outside_a_repository_runs_are_listed_with_their_repository(story):
    remember_repository(story.repository)
    async with cockpit(None) as user:
        assert "Land the fix on main?" in user.line_with("repo/fix-auth")
        await user.presses("enter")
        await user.waits_for("work/claude#1")


async def test_two_runs_are_compared_by_marking_each(story):
    essay = flow_in_its_loop(story.repo)
    essay.add(events.Published(name="output", value="The [b]final words."))
    async with cockpit(story.repo) as user:
        await user.presses("c", "j", "c")
        await user.waits_for("on: push")
        assert all(part in user.line_with("cost") for part in ("$4.80", "$0.30", "-94%"))
        assert user.sees("critic_loop") and user.sees("The [b]final words.")


async def test_a_first_run_is_started_from_the_form_after_a_mistake(repo, configure):
    configure('[runtimes.fixer]\ncommand = ["sh", "-c", "echo two > a.txt"]\n')
    async with cockpit(repo, size=(80, 24)) as user:
        assert user.sees("No runs yet")
        await user.presses("s")
        await user.types("Count on")
        await user.presses("escape", "s", "tab", "tab")
        await user.types("fixr")
        await user.presses("ctrl+s")
        assert user.sees("Count on") and user.sees("fixer'?")

        await user.presses("left", "e", "tab", "tab", "left", "ctrl+s")
        await until(repo, "count-on", lambda state: state.ended)
        await user.waits_for("finished")
        assert user.app.screen.feed.state.latest_submission().files_changed == 1


async def test_arrows_walk_the_form_also_from_the_task_and_where_it_scrolls(repo):
    async with cockpit(repo, size=(40, 14)) as user:
        await user.presses("s", "a", "ctrl+j", "b", "up", "down", "c", "down", "right")
        assert user.sees("bc") and user.sees("Ensemble")
        await user.presses("down", "x")
        assert " x " in user.line_with("Agents")


async def test_the_form_does_not_warn_of_the_file_that_init_wrote(repo):
    for name in (".h5i-tui.toml", "notes.md"):
        (repo / name).touch()
    async with cockpit(repo) as user:
        await user.presses("s")
        await user.waits_for("will not see your edits to notes.md")
        assert not user.sees(".h5i-tui.toml")


async def test_the_form_warns_somebody_unknown_to_git(repo, home):
    (home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    async with cockpit(repo) as user:
        await user.presses("s")
        await user.waits_for("git config --global user.name")


def filled(**values):
    return recipe_from({field.name: "" for field in FIELDS} | values)


def test_fields_that_do_not_suit_what_is_run_are_left_out():
    recipe, run = filled(what="plan.py", agents="claude", landing="gate", cost_usd="$2.50", run="x")
    assert (recipe.file, recipe.agents, recipe.landing, run) == ("plan.py", (), None, "x")
    assert recipe.budget.cost_usd == 2.5
    assert filled(what="split", parts="api = Add x=1\n\nui=Show")[0].parts == {
        "api": "Add x=1",
        "ui": "Show",
    }


@pytest.mark.parametrize(
    "values",
    [
        {"what": "split", "parts": "a=1\na=2"},
        {"what": "ensemble", "rounds": "two"},
        {"what": "single", "cost_usd": "-1"},
        {"what": "single", "cost_usd": "lots"},
    ],
)
def test_a_bad_value_in_the_form_is_refused_with_a_remedy(values):
    with pytest.raises(BadInput) as refusal:
        filled(**values)
    assert refusal.value.remedy
