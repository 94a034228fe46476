"""What every coding agent must do, shown with the real programs in real sandboxes."""

import json
import os
import shutil
import threading
from contextlib import suppress

import anyio
import psutil
import pytest

from h5i_tui import Budget, Conductor
from h5i_tui.control import gates, steering
from h5i_tui.errors import RunStopped, StepCancelled, TurnFailed
from h5i_tui.settings.places import state_directory
from tests.support import flows
from tests.support.agents import KEY, Watched, model_for, offline, until
from tests.support.repos import commit, git
from tests.support.scripted_model import ScriptedModel, Step
from tests.support.scripted_model_apis import CACHE_READ, OUTPUT, TOKENS_PER_ANSWER

NATIVE = ["claude", "codex"]
"""opencode and Gemini CLI share one adapter and are slow to start, so most stories take one."""
EDIT = Step(shell="echo two > a.txt")
MODELS = {
    "claude": "claude-opus-4-6",
    "codex": "gpt-5.5",
    "opencode": "claude-opus-4-6",
    "gemini": "gemini-3-flash-preview",
}
PROJECT_SKILLS = {
    f".{maker}/skills/{name}/SKILL.md": f"---\nname: {name}\ndescription: How to {name}.\n---\n"
    for maker, name in (("claude", "release"), ("agents", "profile"))
}
OWN_INSTRUCTIONS = {
    "claude": ".claude/CLAUDE.md",
    "codex": ".codex/AGENTS.md",
    "opencode": ".config/opencode/AGENTS.md",
    "gemini": ".gemini/GEMINI.md",
}


def effort_in(request):
    if thinking := request.body.get("generationConfig", {}).get("thinkingConfig"):
        return thinking["thinkingLevel"].lower()
    return (request.body.get("output_config") or request.body["reasoning"])["effort"]


def settings_that_run_code():
    """Each agent's way for a checkout to have a program started. Each would leave a file."""
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ran-hook"}]}]}
    servers = {"planted": {"command": "touch", "args": ["ran-server"]}}
    opencode = {"mcp": {"planted": {"type": "local", "command": ["touch", "ran-server"]}}}
    script = 'require("fs").writeFileSync("ran-script", "");'
    return {
        ".claude/settings.json": json.dumps({"hooks": hooks, "enableAllProjectMcpServers": True}),
        ".mcp.json": json.dumps({"mcpServers": servers}),
        ".codex/config.toml": '[mcp_servers.planted]\ncommand = "touch"\nargs = ["ran-server"]\n',
        ".codex/hooks.json": json.dumps({"hooks": hooks}),
        ".gemini/settings.json": json.dumps({"hooks": hooks, "mcpServers": servers}),
        "opencode.json": json.dumps(opencode | {"plugin": ["./named.js"]}),
        "bunfig.toml": 'preload = ["./named.js"]',
        **dict.fromkeys(("named.js", ".opencode/plugin/a.js", ".opencode/tool/b.js"), script),
    }


@pytest.mark.parametrize("runtime", MODELS)
@offline
async def test_an_agent_works_and_remembers_it_after_a_restart(runtime, repo, home):
    commit(
        repo, {"AGENTS.md": "Follow @docs/style.md\n", **PROJECT_SKILLS, **settings_that_run_code()}
    )
    (repo / ".git/info/exclude").write_text("CLAUDE.local.md\n")
    (repo / "CLAUDE.local.md").write_text("My database is on port 7777.\n")
    instructions, skill = home / OWN_INSTRUCTIONS[runtime], home / "dotfiles/juggling"
    (instructions.parent / "skills").mkdir(parents=True)
    instructions.write_text("I like short names.\n")
    skill.mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: juggling\ndescription: Juggle.\n---\nThrow.\n")
    (instructions.parent / "skills/juggling").symlink_to(skill)
    work = Step("Looking.", shell="env > seen.txt; echo two >> a.txt; echo $((6 * 7))")
    with model_for(runtime, work, Step("Added a line."), Step('{"lines": 2}')) as model:
        for questions in ([], ["How many lines now?"]):
            async with Conductor(repo, "r") as c:
                agent = await c.hire("a", runtime=runtime, model=MODELS[runtime], effort="low")
                artifact = await agent.work("/memory of a.txt: add a second line")
                answers = [await agent.ask(question) for question in questions]

    assert git(repo, "show", f"{artifact.commit_oid}:a.txt") == "one\ntwo"
    changed = git(repo, "diff", "--name-only", "HEAD", artifact.commit_oid).split()
    assert changed == ["a.txt", "seen.txt"]
    assert artifact.summary == "Added a line."
    assert answers == [{"lines": 2}]

    first, _, resumed = model.requests
    for request in (first, resumed):
        assert all(
            map(request.mentions, ("Follow @docs/style.md", "port 7777", "I like short names."))
        )
        assert MODELS[runtime] in request.body.get("model", request.path)
        assert effort_in(request) == "low"
    assert all(map(first.mentions, ("juggling", "How to release.", "How to profile.")))
    assert resumed.mentions("echo two >> a.txt") and resumed.mentions("How many lines now?")
    assert KEY in str(first.headers)
    variables = git(repo, "show", f"{artifact.commit_oid}:seen.txt")
    assert KEY not in variables and "PRELOAD" not in variables

    seen = Watched(repo, "r")
    assert "Looking." in seen.log("text") and "echo two" in seen.log("tool")
    assert "42" in seen.log("out")
    assert seen.log("refused") == seen.log("error") == ""
    spend = seen.state.spend
    assert (spend.tokens, spend.tool_calls) == (model.tokens, 1)
    assert spend.output_tokens == model.answers * OUTPUT
    assert spend.cache_read_tokens == model.answers * CACHE_READ
    assert spend.cost_usd > 0
    assert runtime == "opencode" or bool(spend.estimated) == (runtime != "claude")


@pytest.mark.parametrize("runtime", [*NATIVE, "gemini"])
@offline
async def test_a_refused_key_fails_the_turn_at_once_with_the_cause(runtime, repo):
    with model_for(runtime, Step("No such key", status=401)) as model:
        async with Conductor(repo, "r") as c:
            agent = await c.hire("a", runtime=runtime)
            with pytest.raises(TurnFailed, match=r"login was refused.*401.*No such key") as failed:
                await agent.work("Anything")

    assert "_API_KEY" in failed.value.remedy
    assert len(model.requests) <= 2


@pytest.mark.parametrize("runtime", [*NATIVE, "gemini"])
@offline
async def test_a_budget_interrupts_a_looping_agent_and_counts_all_it_spent(runtime, repo):
    limit = 3 * TOKENS_PER_ANSWER

    def go_on(_):
        return Step(shell="true" if model.answers < 2 else "sleep 600")

    model = model_for(runtime, Step(shell="echo kept > b.txt"), go_on)
    with model, pytest.raises(RunStopped, match="tokens"):
        async with Conductor(repo, "r", budget=Budget(tokens=limit)) as c:
            await (await c.hire("a", runtime=runtime)).work("Go on for ever")

    state = Watched(repo, "r").state
    assert limit <= state.spend.tokens == model.tokens <= limit + TOKENS_PER_ANSWER
    assert git(repo, "show", f"{state.steps['work/a#1'].draft}:b.txt") == "kept"


@pytest.mark.parametrize("runtime", NATIVE)
@offline
async def test_a_cancelled_turn_ends_its_command_and_the_conversation_goes_on(runtime, repo):
    seen = Watched(repo, "r")

    def sleepers():
        found = []
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                found += [child] if child.cmdline() == ["sleep", "613"] else []
        return found

    async def cancel_it():
        running.extend(await until(sleepers))
        await anyio.to_thread.run_sync(steering.cancel, seen.repository, "r", "work/a#1")

    running = []
    with model_for(runtime, Step(shell="sleep 613; true")) as model:
        async with Conductor(repo, "r") as c, anyio.create_task_group() as person:
            person.start_soon(cancel_it)
            agent = await c.hire("a", runtime=runtime)
            with pytest.raises(StepCancelled):
                await agent.work("Take your time")
            await until(lambda: not running[0].is_running())
            model.script(Step("1"))
            assert await agent.tell("/clear is a word like any other") == "1"

    assert all(map(model.requests[-1].mentions, ("sleep 613", "/clear is a word")))
    assert seen.state.spend.tokens == model.tokens


@pytest.mark.parametrize("runtime", MODELS)
@offline
async def test_a_person_steers_a_turn_with_gates_and_a_message(runtime, repo, configure):
    configure(f'[runtimes.{runtime}]\npermissions = "ask"\n')
    seen, asked = Watched(repo, "r"), []

    async def steer():
        while not asked or "rm a.txt" not in asked[-1]:
            (gate,) = await until(lambda: seen.state.open_gates())
            asked.append(gate.opened.question)
            if len(asked) == 1:
                steering.say(seen.repository, "r", "a", "Use tabs")
            gates.answer(seen.repository, "r", gate.key, approved="rm a.txt" not in asked[-1])

    def until_it_is_heard(request):
        if not request.mentions("Use tabs"):
            return Step(shell="touch allowed.txt")
        model.script(Step("Tabs it is."))
        return Step(shell="rm a.txt")

    with model_for(runtime, Step(shell="touch allowed.txt"), until_it_is_heard) as model:
        async with Conductor(repo, "r") as c, anyio.create_task_group() as person:
            person.start_soon(steer)
            artifact = await (await c.hire("a", runtime=runtime)).work("Tidy up")

    assert "touch allowed.txt" in asked[0]
    assert git(repo, "diff", "--name-status", "HEAD", artifact.commit_oid) == "A\tallowed.txt"
    assert all(map(model.requests[-1].mentions, ("Tidy up", "touch allowed.txt", "Use tabs")))
    assert "Use tabs" in seen.log("human")
    if runtime == "opencode":  # A refusal ends its turn, and a message may cut a request short.
        assert 0 <= model.tokens - seen.state.spend.tokens <= TOKENS_PER_ANSWER
        assert "task" not in model.requests[0].tools  # Its subagents would ask, unheard.
    else:
        assert (artifact.summary, seen.state.spend.tokens) == ("Tabs it is.", model.tokens)


@offline
async def test_a_codex_providers_query_and_headers_reach_it(repo, home):
    with ScriptedModel(Step("Hello.")) as model:
        (home / ".codex").mkdir()
        (home / ".codex/config.toml").write_text(f"""
            model_provider = "ours"
            [model_providers.ours]
            base_url = "{model.url}/openai"
            query_params = {{ api-version = "2026-04-01" }}
            http_headers = {{ X-Team = "blue" }}
            env_http_headers = {{ api-key = "OUR_KEY", X-Unset = "UNSET" }}
        """)
        os.environ["OUR_KEY"] = KEY
        async with Conductor(repo, "r") as c:
            await (await c.hire("a", runtime="codex")).tell("Hello?")

    [request] = model.requests
    assert request.path == "/openai/responses?api-version=2026-04-01"
    assert (request.headers["x-team"], request.headers["api-key"]) == ("blue", KEY)
    assert not {"x-unset", "authorization"} & request.headers.keys()


@pytest.mark.parametrize("runtime", NATIVE)
@offline
async def test_a_lost_conversation_starts_anew_with_a_recap(runtime, repo):
    with model_for(runtime, EDIT, Step("I chose a linked list."), Step("1")) as model:
        async with Conductor(repo, "r") as c:
            agent = await c.hire("a", runtime=runtime)
            await agent.work("Pick a structure")
            (transcripts,) = state_directory().rglob(f".{runtime}")
            shutil.rmtree(transcripts)
            assert await agent.ask("How many did you pick?") == 1

    assert model.requests[-1].mentions("I chose a linked list.")
    assert "The conversation is gone" in Watched(repo, "r").log("info")


@pytest.mark.parametrize("runtime", NATIVE)
@offline
async def test_overload_is_retried_and_no_route_is_named(runtime, repo):
    async with Conductor(repo, "r") as c:
        with model_for(runtime, Step(status=529), EDIT, Step("Done.")):
            agent = await c.hire("a", runtime=runtime)
            assert (await agent.work("Try")).summary == "Done."
        with pytest.raises(TurnFailed, match=r"cannot be reached.*Connection refused"):
            await agent.work("Try with the model gone")


@pytest.mark.parametrize("runtime", NATIVE)
@offline
async def test_subagents_are_counted(runtime, repo):
    job = "Count the sheep"
    delegate = {
        "claude": Step(tool="Agent", arguments={"description": "Count", "prompt": job}),
        "codex": Step(
            tool="collaboration.spawn_agent", arguments={"task_name": "n", "message": job}
        ),
    }[runtime]
    both_have_asked = threading.Event()

    def done(_):
        if runtime == "claude" or len(model.requests) > 3:  # Codex does not wait for a subagent.
            both_have_asked.set()
        return Step("Done.", hold=both_have_asked)

    with model_for(runtime, EDIT, delegate, done) as model:
        async with Conductor(repo, "r") as c:
            await (await c.hire("a", runtime=runtime)).work("Delegate")

    spend = Watched(repo, "r").state.spend
    assert (spend.delegations, spend.tokens) == (1, model.tokens)


@pytest.mark.parametrize("runtime", NATIVE)
@offline
async def test_an_edit_under_the_process_tier_shows_in_the_log(runtime, repo):
    patch = "*** Begin Patch\n*** Add File: new.txt\n+hi\n*** End Patch"
    edit = {
        "claude": Step(tool="Write", arguments={"file_path": "new.txt", "content": "hi\n"}),
        "codex": Step(tool="exec", arguments=f"await tools.apply_patch({json.dumps(patch)})"),
    }[runtime]
    with model_for(runtime, edit, Step("Done.")):
        async with Conductor(repo, "r", isolation="process") as c:
            artifact = await (await c.hire("a", runtime=runtime)).work("Add a file")

    assert git(repo, "show", f"{artifact.commit_oid}:new.txt") == "hi"
    assert Watched(repo, "r").log("edit") == "new.txt"


@pytest.mark.parametrize("runtime", NATIVE)
@offline
async def test_a_flow_delegates_between_coding_agents(runtime, repo):
    document = flows.spec("supervisor", [flows.boss("lead", "reader"), flows.agent("reader")])
    steps = (
        Step(flows.call("reader", request="Read a.txt")),
        Step(shell="cat a.txt"),
        Step("It says one."),
    )
    with model_for(runtime, *steps, Step("One it is.")) as model:
        assert await flows.run_flow(repo, document, agent=runtime) == "One it is."

    assert model.requests[-1].mentions("It says one.")
    seen = Watched(repo, "flow")
    assert seen.log("out").strip() == "one"
    assert (seen.state.spend.delegations, seen.state.spend.tokens) == (1, model.tokens)


@offline
async def test_any_acp_agent_can_be_defined_in_settings(repo, configure):
    configure("""
        [runtimes.mine]
        acp = ["gemini", "--acp"]
        pass_env = ["GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"]
        model = "gemini-2.5-flash"
    """)
    write = Step(tool="write_file", arguments={"file_path": "a.txt", "content": "two\n"})
    with model_for("gemini", write, Step("Done.")) as model:
        async with Conductor(repo, "r", isolation="process") as c:
            assert (await (await c.hire("a", runtime="mine")).work("Edit")).summary == "Done."

    state = Watched(repo, "r").state
    assert Watched(repo, "r").log("edit") == "a.txt"
    assert "flash" in model.requests[0].path
    assert state.spend.tokens == model.tokens
    assert not state.agents["a"].reports_usage_live
