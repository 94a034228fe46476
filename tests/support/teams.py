"""A tiny project with a failing test, and scripted agents to work on it."""

import json
import re

from h5i_tui import Conductor, TurnFailed
from h5i_tui.control.runs import Repository, open_run
from h5i_tui.testing import rehearse

PROJECT = {
    "answer.txt": "41\n",
    "tests/test_answer.sh": 'echo "found $(head -1 answer.txt)"\ngrep -qx 42 answer.txt\n',
}
VERIFY = ["sh", "tests/test_answer.sh"]
FIX = {"answer.txt": "42\n"}
WRONG = {"answer.txt": "43\n"}


def agent(**moves):
    """A script from what to do in each kind of turn: files to write, a reply, or a function.

    A list is used up one turn at a time, and its last move repeats.
    """
    moves = {"review": "APPROVE", "revise": "Nothing to change.", **moves}
    queues = {kind: [*move] if isinstance(move, list) else [move] for kind, move in moves.items()}

    def play(turn):
        queue = queues[turn.kind]
        move = queue.pop(0) if len(queue) > 1 else queue[0]
        if callable(move):
            return move(turn)
        if isinstance(move, dict) and turn.kind in ("work", "revise"):
            for path, text in move.items():
                (turn.checkout / path).unlink() if text is None else turn.write(path, text)
            return f"Changed {', '.join(move)}."
        return move

    return play


def crash(turn):
    raise TurnFailed(f"{turn.agent} crashed")


def candidates_in(prompt):
    return re.search(r"^Candidates: (.*)$", prompt, re.MULTILINE)[1].split(", ")


def scoring(**scores):
    """A judge who gives each author's candidate that score, and cites it."""

    def judge(turn):
        ballots = [
            {"artifact_id": name, "score": score, "rationale": "Read it.", "cited_ids": [name]}
            for name in candidates_in(turn.prompt)
            for author, score in scores.items()
            if name.startswith(f"sub-{author.replace('_', '-')}-r")
        ]
        return json.dumps({"ballots": ballots})

    return judge


async def conduct(project, score, agents, **options):
    """Rehearse `score(c, *team)` as the run "trial", with everyone in `agents` hired."""

    async def whole():
        async with Conductor(project, "trial") as c:
            return await score(c, *[await c.hire(name, runtime="claude") for name in agents])

    return await rehearse(whole, agents=agents, isolation="process", **options)


def state_of(project, run="trial"):
    with open_run(Repository.around(project), run) as opened:
        return opened.state


def turns_of(rehearsal):
    return sorted(f"{turn.kind}/{turn.agent}" for turn in rehearsal.turns)


def prompts_of(rehearsal, agent, kind):
    return [turn.prompt for turn in rehearsal.turns if (turn.agent, turn.kind) == (agent, kind)]


def notes_of(project):
    return [note.text for note in state_of(project).notes]
