import asyncio
import threading

import pytest

from h5i_tui import AskParseError, Diverged, RunStopped, TurnFailed
from h5i_tui.control import gates, steering
from h5i_tui.control.runs import Repository
from h5i_tui.flows.progress import flow_progress
from h5i_tui.model.state import RunState
from tests.support.agents import until
from tests.support.flows import agent, bare, boss, call, example, labelled, run_flow, spec, state_of
from tests.support.scripted_model import Step
from tests.support.scripted_model_apis import TOKENS_PER_ANSWER

REFUSED = Step("No.", status=400)


async def open_gate(repo):
    await until(lambda: Repository.around(repo).run_tips() and state_of(repo).open_gates())
    return state_of(repo).open_gates()[0]


def states(repo):
    return {name: node.state for name, node in flow_progress(state_of(repo)).nodes.items()}


async def test_a_pipeline_hands_each_node_the_answer_before_it(repo, cast):
    play = cast(example("changelog"))
    assert await run_flow(repo, play.document, "a log") == "polish 1"
    assert [play.input_of(name) for name in play.order] == ["a log", "sift 1", "group 1"]
    state = state_of(repo)
    assert list(state.agents) == ["sift", "group", "polish"]
    assert (state.status(), state.published["output"]) == ("finished", "polish 1")
    assert state.limits["tokens"] == 100_000


async def test_a_router_runs_only_the_branch_of_the_label(repo, cast, model):
    play = cast(
        example("triage"), sort=[f"Here:\n```json\n{labelled('feature', 'Dark mode')}\n```"]
    )
    assert await run_flow(repo, play.document) == "scope 1"
    assert (play.order, play.input_of("scope")) == (["sort", "scope"], "Dark mode")
    progress = flow_progress(state_of(repo))
    assert progress.taken == {("sort", "route"): 1, ("route", "scope"): 1}
    assert [name for name, state in states(repo).items() if state == "idle"] == [
        "reproduce",
        "reply",
    ]
    assert progress.nodes["scope"].spend.tokens == TOKENS_PER_ANSWER
    assert progress.nodes["scope"].model == f"openai:{model.requests[-1].body['model']}"


async def test_no_valid_label_fails_the_run_and_a_resume_asks_again(repo, cast):
    play = cast(example("triage"), sort=["A bug.", labelled("rant", "x"), labelled("bug", "x")])
    with pytest.raises(AskParseError, match="bug, feature, question"):
        await run_flow(repo, play.document)
    assert (state_of(repo).status(), states(repo)["sort"]) == ("failed", "failed")
    assert await run_flow(repo, play.document) == "reproduce 1"


async def test_a_label_with_no_edge_ends_the_run_with_its_answer(repo, cast):
    document = spec("router", [agent("a", "go", "stop"), agent("b")], "a b go")
    cast(document, a=[labelled("stop", "Off topic.")])
    assert await run_flow(repo, document) == "Off topic."


async def test_a_loop_at_its_cap_ends_with_the_last_draft(repo, cast):
    play = cast(example("commit-message"), critic=[labelled("revise", "Too vague.")])
    assert await run_flow(repo, play.document) == "writer 3"
    assert play.input_of("writer", 1) == "Too vague."
    state = state_of(repo)
    progress = flow_progress(state)
    assert (progress.taken["critic", "writer"], progress.nodes["writer"].visits) == (2, 3)
    assert progress.capped == {("critic", "writer")}
    assert state.status() == "finished"
    assert "did not pass" in state.notes[0].text


async def test_a_node_sent_back_still_knows_its_task_and_a_helper_only_its_request(repo, cast):
    nodes = [boss("writer", "helper"), agent("helper"), agent("critic", "ok", "no")]
    document = spec("critic_loop", nodes, "writer critic", "critic writer no 1")
    writer = [call("helper", request="First."), "Draft.", call("helper", request="Next."), "New."]
    play = cast(document, writer=writer, critic=[labelled("no", "Shorter.")])
    assert await run_flow(repo, document, "A slogan for tea.") == "New."
    assert all(part in play.prompts["writer"][2] for part in ("for tea.", "Draft.", "Shorter."))
    assert "First." not in play.prompts["helper"][1]


async def test_an_answer_that_quotes_json_is_passed_on_whole(repo, cast):
    answer = 'The service returns {"answer": 42} for every request.'
    play = cast(spec("supervisor", [boss("s", "helper"), agent("helper")]), s=[answer])
    assert await run_flow(repo, play.document) == answer


async def test_an_inner_loop_counts_afresh_on_each_entry(repo, cast):
    nodes = [
        agent("a"),
        agent("inner", "ok", "no"),
        bare("r", "router"),
        agent("outer", "ok", "no"),
    ]
    edges = ["a inner", "inner r", "r a no 1", "r outer ok", "outer a no 1"]
    no, ok = labelled("no", "Again."), labelled("ok", "Fine.")
    play = cast(spec("critic_loop", nodes, *edges), inner=[no, ok, no], outer=[no])
    assert await run_flow(repo, play.document) == "a 4"
    assert play.order == ["a", "inner", "a", "inner", "outer", "a", "inner", "a", "inner"]


async def test_a_person_sends_a_draft_back_and_approves_the_next_after_a_restart(repo, cast):
    play = cast(example("commit-message"), critic=[labelled("good", f"Draft {n}") for n in (1, 2)])
    first = asyncio.create_task(run_flow(repo, play.document))
    assert (await open_gate(repo)).question == "Use this commit message?\n\nDraft 1"
    assert states(repo) == {"writer": "done", "critic": "done", "signoff": "waiting"}
    gates.answer(Repository.around(repo), "flow", approved=False, note="Name the bug.")
    assert (await open_gate(repo)).question.endswith("Draft 2")
    first.cancel()
    await asyncio.wait([first])

    gates.answer(Repository.around(repo), "flow", approved=True, note="Thanks.")
    assert await run_flow(repo, play.document) == "Draft 2"
    assert play.order == ["writer", "critic"] * 2
    assert "Name the bug." in play.input_of("writer", 1)
    assert "Draft 1" in play.input_of("writer", 1)


async def test_branches_run_at_once_and_join_in_edge_order(repo, cast):
    slow = threading.Event()
    play = cast(example("review"), logic=[Step("logic 1", hold=slow)])
    running = asyncio.create_task(run_flow(repo, play.document, "a diff"))
    await until(lambda: len(play.order) == 3 and states(repo)["tests"] == "done")
    assert (states(repo)["logic"], states(repo)["collect"]) == ("running", "idle")
    slow.set()
    assert await running == "rank 1"
    assert play.input_of("security") == "a diff"
    assert (
        play.input_of("rank") == "## logic\nlogic 1\n\n## security\nsecurity 1\n\n## tests\ntests 1"
    )


async def test_a_debates_branches_are_chains_named_by_their_last_node(repo, cast):
    play = cast(example("decision"))
    assert await run_flow(repo, play.document) == "chair 1"
    assert play.input_of("case_against") == "opponent 1"
    assert play.input_of("chair") == "## case_for\ncase_for 1\n\n## case_against\ncase_against 1"


async def test_one_failed_mapper_is_all_that_a_resume_repeats(repo, cast):
    play = cast(example("failures"), part_a=[REFUSED, "Flaky."])
    with pytest.raises(TurnFailed, match="part_a"):
        await run_flow(repo, play.document)
    assert await run_flow(repo, play.document) == "causes 1"
    assert sorted(play.order) == ["causes", "divide", "part_a", "part_a", "part_b"]
    assert set(flow_progress(state_of(repo)).taken.values()) == {1}


async def test_a_supervisor_resumes_without_repeating_a_delegation(repo, cast, model):
    lead = [call("timeline", request="notes"), call("cause", request="order"), "The report."]
    play = cast(example("postmortem"), lead=lead, cause=[REFUSED, "A full disk."])
    with pytest.raises(TurnFailed):
        await run_flow(repo, play.document)
    assert await run_flow(repo, play.document) == "The report."
    assert play.order == ["lead", "timeline", "lead", "cause", "cause", "lead"]
    assert play.input_of("timeline") == "notes"
    assert all(said in play.prompts["lead"][-1] for said in ("timeline 1", "A full disk."))
    assert {len(request.body["messages"]) for request in model.requests} == {1}
    assert state_of(repo).spend.delegations == 2


@pytest.mark.parametrize(
    "slip", [call("nobody", request="x"), call("helper"), '{"call": "helper", "arguments": {']
)
async def test_a_malformed_call_is_asked_again_and_never_taken_for_the_answer(repo, cast, slip):
    play = cast(spec("supervisor", [boss("s", "helper"), agent("helper")]), s=[slip, "Done."])
    assert await run_flow(repo, play.document) == "Done."
    assert play.order == ["s", "s"]


async def test_a_delegation_past_the_limit_stops_the_run_until_it_is_raised(repo, cast):
    nodes = [boss("top", "mid"), boss("mid", "leaf"), agent("leaf")]
    document = spec("supervisor", nodes, budgets={"max_delegations": 2})
    down = call("leaf", request="Dig.")
    play = cast(document, top=[call("mid", request="Go."), "Top."], mid=[down, down, "Mid."])
    with pytest.raises(RunStopped):
        await run_flow(repo, document)
    hit = state_of(repo).budget_hit
    assert (hit.budget, hit.limit, hit.used, play.order.count("leaf")) == ("delegations", 2, 2, 1)

    steering.set_budget(Repository.around(repo), "flow", {"delegations": 3})
    assert await run_flow(repo, document) == "Top."
    assert play.order == ["top", "mid", "leaf", "mid", "leaf", "mid", "top"]


async def test_a_plan_is_made_again_when_its_result_falls_short(repo, cast):
    builder = [call("forward", request="Stage 1"), "Scripts.", '{"answer": "Safer scripts."}']
    auditor = [labelled("unsafe", "It locks."), labelled("safe", "Ship it.")]
    play = cast(example("migration"), builder=builder, auditor=auditor)
    assert await run_flow(repo, play.document) == "Ship it."
    assert play.input_of("planner", 1) == "It locks."
    assert play.input_of("auditor", 1) == "Safer scripts."


async def test_no_node_starts_once_the_tokens_are_spent(repo, cast):
    play = cast(example("changelog") | {"budgets": {"max_tokens": TOKENS_PER_ANSWER}})
    with pytest.raises(RunStopped, match="tokens"):
        await run_flow(repo, play.document)
    assert play.order == ["sift"]


async def test_the_timeout_interrupts_a_model_that_never_answers(repo, cast):
    document = example("changelog") | {"budgets": {"timeout_s": 0.5}}
    cast(document, sift=[Step(hold=threading.Event())])
    with pytest.raises(RunStopped, match="limit on time"):
        await run_flow(repo, document)
    assert state_of(repo).status() == "stopped"
    assert states(repo)["polish"] == "idle"


async def test_a_finished_run_replays_for_free_and_refuses_another_task(repo, cast):
    play = cast(example("decision"))
    assert await run_flow(repo, play.document) == await run_flow(repo, play.document)
    with pytest.raises(Diverged):
        await run_flow(repo, play.document, "another task")
    assert len(play.order) == 5
    assert state_of(repo).published["task"] == "the task"


async def test_a_supervisor_runs_on_a_program_that_remembers_nothing(repo, configure):
    configure(f"""
        [runtimes.rehearsal]
        command = ["sh", "-c", '''
            if [ $H5I_AGENT = helper ]; then echo "forty-two from $H5I_MODEL"
            elif ! grep forty-two; then echo '{call("helper", request="Count.")}'; fi
        ''']
    """)
    document = spec("supervisor", [boss("s", "helper"), agent("helper")])
    assert await run_flow(repo, document, agent="rehearsal:small") == "forty-two from small"


@pytest.mark.parametrize(
    "published", [{}, {"flow": 3}, {"flow": example("triage"), "flow.path": 3}]
)
def test_a_run_that_holds_no_readable_flow_has_no_progress(published):
    assert flow_progress(RunState(published=published)) is None
