"""A flow as a score: plain code over the Conductor, which is what lets it resume and replay."""

import asyncio
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from h5i_tui.engine.agent import Agent
from h5i_tui.engine.conductor import Conductor
from h5i_tui.errors import BadInput
from h5i_tui.flows.dialogue import REQUEST_ARGUMENTS, Answer, Call, Visit, prompt_for, read_reply
from h5i_tui.flows.graph import Graph, Laps
from h5i_tui.flows.progress import CAPPED, FLOW, PATH, Hop
from h5i_tui.flows.spec import APPROVED, REJECTED, Node, Spec
from h5i_tui.flows.tools import call_tool, describe_tool
from h5i_tui.flows.turns import ATTEMPTS, flow_budget
from h5i_tui.runtimes.model import ModelRuntime
from h5i_tui.runtimes.registry import find_runtime
from h5i_tui.settings.flows import A2aAgent
from h5i_tui.settings.operator import Settings, load_settings


def preflight(spec: Spec, agent: str | None, settings: Settings) -> None:
    """Raise `BadInput` if this machine lacks a runtime or a key that the flow needs."""
    name, model = _runtime_and_model(agent)
    if nodes := [node for node in spec.nodes if node.is_agent]:
        runtime = find_runtime(name, settings)
        if isinstance(runtime, ModelRuntime):
            for node in nodes:
                runtime.chain(node.model or model)
    registry = settings.tools.registry()
    for ref in spec.tools:
        registry[ref].server.key()


async def flow_score(
    repo: str | Path, run: str | None, spec: Spec, task: str, agent: str | None = None
) -> str:
    """Start or resume a run of a checked flow. `agent` is RUNTIME[:MODEL]."""
    budget = flow_budget(spec, load_settings())
    async with Conductor(repo, run, title=spec.name, budget=budget) as c:
        await c.publish("task", task)
        output = await FlowRun(c, spec).perform(task, agent)
        await c.publish("output", output)
    return output


def _runtime_and_model(agent: str | None) -> tuple[str, str | None]:
    runtime, _, model = (agent or "model").partition(":")
    if "=" in runtime:
        raise BadInput(
            f"--agent {agent} names an agent, but a flow's agents are named after its nodes.",
            remedy="Give only RUNTIME[:MODEL].",
        )
    return runtime, model or None


class FlowRun:
    def __init__(self, c: Conductor, spec: Spec) -> None:
        self._c = c
        self._spec = spec
        self._graph = Graph(spec)
        self._registry = load_settings().tools.registry()
        self._agents: dict[str, Agent] = {}
        self._offers: dict[str, dict[str, Any]] = {}
        self._visits: dict[str, list[Visit]] = defaultdict(list)
        self._path: list[Hop] = []

    async def perform(self, task: str, agent: str | None) -> str:
        runtime, model = _runtime_and_model(agent)
        await self._c.publish(FLOW, self._spec.document())
        # Before any turn is paid for; and recorded, since the descriptions go into prompts.
        for ref in self._spec.tools:
            describe = partial(describe_tool, ref, self._registry[ref])
            self._offers[ref] = await self._c.step(f"describe {ref}", describe)
        for node in self._spec.nodes:
            if node.is_agent:
                hired = await self._c.hire(node.id, runtime=runtime, model=node.model or model)
                self._agents[node.id] = hired
        return await self._walk(task)

    # Along the edges

    async def _walk(self, task: str) -> str:
        graph = self._graph
        name, answer, judged = graph.first_nodes()[0], Answer(task), task
        laps: Laps = frozenset()
        while True:
            node = graph.nodes[name]
            if node.kind == "parallel":
                name, answer = await self._fan_out(name, answer.text)
            elif node.kind != "router":
                judged = answer.text
                answer = await (self._consult if node.is_agent else self._ask_person)(node, judged)
            if (link := graph.way_out(name, answer.label)) is None:
                return answer.text
            if (after := graph.after_taking(link, laps)) is None:
                await self._c.publish(CAPPED, [(name, link.target)])
                await self._c.note(
                    f"{name} said {answer.label}, but its loop to {link.target} is at its cap of "
                    f"{link.edge.max_iterations}. The output is the last draft, which did not pass."
                )
                return judged
            await self._hop(name, link.target)
            name, laps = link.target, after

    async def _fan_out(self, parallel: str, text: str) -> tuple[str, Answer]:
        """Run the branches, and give their join with its answer."""
        branches = self._graph.branches(parallel)
        # A failure waits for the other branches, whose turns are already being paid for.
        outcomes = await asyncio.gather(
            *(self._branch(parallel, chain, text) for chain in branches), return_exceptions=True
        )
        answers = {}
        for chain, outcome in zip(branches, outcomes, strict=True):
            if isinstance(outcome, BaseException):
                raise outcome
            answers[chain[-2]] = outcome
        join = branches[0][-1]
        sections = [f"## {x.source}\n{answers[x.source]}" for x in self._graph.entering[join]]
        return join, Answer("\n\n".join(sections))

    async def _branch(self, parallel: str, chain: list[str], text: str) -> str:
        *agents, join = chain
        for before, name in zip([parallel, *agents], agents, strict=False):
            await self._hop(before, name)
            text = (await self._consult(self._graph.nodes[name], text)).text
        await self._hop(agents[-1], join)
        return text

    async def _hop(self, source: str, target: str) -> None:
        self._path.append((source, target))
        await self._c.publish(PATH, self._path)

    # Inside a node

    async def _ask_person(self, node: Node, draft: str) -> Answer:
        decision = await self._c.gate(f"{node.prompt}\n\n{draft}")
        if decision.approved:
            return Answer(draft, APPROVED)
        comment = decision.body or "(none)"
        return Answer(f"Rejected, with the comment: {comment}\n\nThe draft:\n{draft}", REJECTED)

    async def _consult(self, node: Node, text: str) -> Answer:
        """Ask the node's agent, and make each call that it wants, until it answers."""
        offers = {ref: self._offers[ref] for ref in node.tools}
        for child in map(self._graph.nodes.__getitem__, node.children):
            about = child.description or child.instruction
            offers[child.id] = {"description": about, "arguments": REQUEST_ARGUMENTS}
        # A helper sees only its request.
        visits = [] if node.id in self._graph.parents else self._visits[node.id]
        made: list[tuple[Call, str]] = []
        while True:
            reply: Answer | Call = await self._agents[node.id].tell(
                prompt_for(node, visits, text, offers, made),
                parse=partial(read_reply, node, offers),
                attempts=ATTEMPTS,
                fresh=True,
            )
            if isinstance(reply, Answer):
                visits.append(Visit(text, reply.text))
                return reply
            make = self._delegate if reply.name in node.children else self._use_tool
            made.append((reply, await make(node, reply)))

    async def _delegate(self, supervisor: Node, call: Call) -> str:
        charge = partial(self._c.charge, delegations=1, agent=supervisor.id)
        await self._c.step(f"{supervisor.id}/delegate/{call.name}", charge)
        await self._hop(supervisor.id, call.name)
        return (await self._consult(self._graph.nodes[call.name], call.arguments["request"])).text

    async def _use_tool(self, node: Node, call: Call) -> str:
        tool = self._registry[call.name]
        remote = int(isinstance(tool.server, A2aAgent))

        async def charged_call() -> str:
            await self._c.charge(
                tool_calls=1, remote_calls=remote, delegations=remote, agent=node.id
            )
            return await call_tool(call.name, tool, call.arguments)

        return await self._c.step(f"{node.id}/{call.name}", charged_call, inputs=call.arguments)
