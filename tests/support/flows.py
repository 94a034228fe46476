"""Small specs, and a scripted model that knows which node is asking."""

import json
from collections import defaultdict
from pathlib import Path

from h5i_tui.control.runs import Repository, open_run
from h5i_tui.flows.check import accept_flow
from h5i_tui.flows.score import flow_score
from h5i_tui.settings.operator import load_settings
from tests.support.scripted_model import Step

EXAMPLES = Path(__file__).parents[2] / "scores/flows"


def example(name):
    return json.loads((EXAMPLES / f"{name}.json").read_text())


def agent(name, *labels, **more):
    output = {"output": {"labels": list(labels)}} if labels else {}
    return {"id": name, "kind": "llm_agent", "instruction": f"Play {name}.", **output, **more}


def boss(name, *children, **more):
    return agent(name, kind="supervisor", children=list(children), **more)


def bare(name, kind):
    return {"id": name, "kind": kind}


def spec(pattern, nodes, *edges, **more):
    """An edge is written "from to [when [cap]]", with - for no label."""
    return {
        "spec_version": 1,
        "name": "flow",
        "pattern": pattern,
        "nodes": nodes,
        "edges": [_edge(*edge.split()) for edge in edges],
        **more,
    }


def _edge(source, target, when="-", cap=None):
    edge = {"from": source, "to": target} | ({} if when == "-" else {"when": when})
    return edge | ({} if cap is None else {"max_iterations": int(cap)})


def labelled(label, answer):
    return json.dumps({"label": label, "answer": answer})


def call(name, /, **arguments):
    return json.dumps({"call": name, "arguments": arguments})


class Cast:
    """Each node's replies, of which the last repeats. A node with none says its id and a count."""

    def __init__(self, document, **replies):
        self.document = document
        self.replies = replies
        self.prompts = defaultdict(list)
        self.order = []

    def __call__(self, request):
        prompt = request.body["messages"][-1]["content"]
        head = prompt.partition("<input>")[0]
        nodes = self.document["nodes"]
        [name] = [node["id"] for node in nodes if node.get("instruction", "<input>") in head]
        self.prompts[name].append(prompt)
        self.order.append(name)
        count = len(self.prompts[name])
        lines = self.replies.get(name, [f"{name} {count}"])
        reply = lines[min(count, len(lines)) - 1]
        return Step(reply) if isinstance(reply, str) else reply

    def input_of(self, name, turn=0):
        return self.prompts[name][turn].partition("<input>\n")[2].partition("\n</input>")[0]


async def run_flow(repo, document, task="the task", agent=None):
    return await flow_score(repo, "flow", accept_flow(document, load_settings()), task, agent)


def state_of(repo):
    with open_run(Repository.around(repo), "flow") as run:
        return run.state
