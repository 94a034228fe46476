"""How steps, waits and a person's commands are put into words, in every pane alike."""

from rich.text import Text

from h5i_tui.model import format
from h5i_tui.model.events import Command, HostAllowed, HostRefused
from h5i_tui.model.outcome import candidate, is_paid, verification
from h5i_tui.model.state import RunState
from h5i_tui.model.steps import Step
from h5i_tui.ui import look
from h5i_tui.ui.feed import Feed

BOOKKEEPING = ("hire", "observe", "race")
"""The kinds of step that a person seldom cares about."""


def waited(seconds: float) -> str:
    """Changes once a minute at most, so that an idle screen sends next to nothing."""
    return "<1m" if seconds < 60 else format.age(seconds)


def elapsed(step: Step, now: float) -> str:
    seconds = (step.ended_at or now) - step.started_at
    if step.state != "running":
        return format.duration(seconds)
    if step.op == "gate" or step.running_children:
        return waited(seconds)
    return format.age(seconds) if seconds < 60 else format.duration(seconds)


def step_state(feed: Feed, step: Step) -> str:
    """The step's key in `look.STATES`. One that ran well and found red tests counts as failed."""
    if gate := feed.state.gates.get(step.key):
        return gate.state
    if step.state == "running":
        if feed.moment.worker_lost:
            return "lost"
        return "queued" if step.activity == "queued" else "running"
    check = verification(feed.state, step)
    return "failed" if check and not check.tests_passed else step.state


def outcome(feed: Feed, step: Step) -> Text:
    """One word or amount: what the step came to."""
    state = step_state(feed, step)
    style = look.STATES[state][1]
    if check := verification(feed.state, step):
        red = f"exit {check.exit_code}" if check.could_run and check.exit_code else "not run"
        return look.label("passed" if check.tests_passed else red, style)
    if state not in ("running", "done"):
        names = {"open": "waiting", "interrupted": "stopped", "withdrawn": "lapsed"}
        return look.label(names.get(state, state), style)
    if step.reused:
        return look.label("reused", look.MUTED)
    if step.op == "judge" and state == "done":
        winner = candidate(feed.state, step)
        return (
            look.label(f"★ {winner.owner_agent}", limit=8)
            if winner
            else look.label("none won", look.BAD)
        )
    return Text(format.cost(step.spend) if is_paid(step) else "")


def delivery(feed: Feed, command: Command) -> Text:
    """Whether an answer or a message has reached the run."""
    if feed.is_unpushed(command):
        return look.label("not pushed yet", look.ATTENTION)
    word = feed.state.delivery(command, worker_lost=feed.moment.worker_lost)
    styles = {"queued": look.ATTENTION, "delivered": look.GOOD, "undelivered": look.BAD}
    return look.label(word, styles[word])


def still_refused(state: RunState) -> list[HostRefused]:
    allowed = {command.host for command in state.commands_of(HostAllowed)}
    return [refusal for host, refusal in state.refused_hosts.items() if host not in allowed]
