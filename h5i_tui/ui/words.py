"""How steps, waits and a person's commands are put into words, on every screen alike."""

from rich.text import Text

from h5i_tui.model import format as fmt
from h5i_tui.model import outcome
from h5i_tui.model.events import Command, HostAllowed, HostRefused, RunCreated
from h5i_tui.model.records import RunAgent
from h5i_tui.model.state import RunState
from h5i_tui.model.steps import Step
from h5i_tui.ui import look
from h5i_tui.ui.feed import Feed


def waited(seconds: float) -> str:
    """Changes once a minute at most, so that an idle screen sends next to nothing."""
    return "<1m" if seconds < 60 else fmt.age(seconds)


def elapsed(step: Step, now: float) -> str:
    seconds = step.seconds(now)
    if step.state != "running":
        return fmt.duration(seconds)
    if step.op == "gate" or step.running_children:
        return waited(seconds)
    return fmt.age(seconds) if seconds < 60 else fmt.duration(seconds)


def standing(feed: Feed, step: Step) -> str:
    """The step's key in `look.STATES`."""
    return outcome.standing(feed.state, step, worker_lost=feed.moment.worker_lost)


def own_key(step: Step) -> str:
    """A step inside another goes without its parent's key."""
    return f"↳ {step.key.removeprefix(step.parent).lstrip('/')}" if step.parent else step.key


def origin(created: RunCreated) -> str:
    return f"{created.branch or 'base'}@{fmt.short_id(created.base)}"


def runtime(seat: RunAgent) -> str:
    return ":".join(filter(None, (seat.runtime, seat.model)))


def came_to(feed: Feed, step: Step) -> Text:
    """For a narrow column: what a turn cost, or a word or two on any other result."""
    state, word = feed.state, standing(feed, step)
    style = look.STATES[word][1]
    if check := outcome.verification(state, step):
        said = outcome.tests_word(check)
        is_red = said == "failed" and check.exit_code
        return look.label(f"exit {check.exit_code}" if is_red else said, style)
    if word not in ("running", "done"):
        return look.label("waiting" if word == "open" else word, style)
    if step.reused:
        return look.label("reused", look.MUTED)
    if step.op == "judge" and word == "done":
        winner = outcome.candidate(state, step)
        return look.label(f"★ {winner.owner_agent}") if winner else Text("no winner", look.BAD)
    return Text(fmt.cost(step.spend) if outcome.is_paid(step) else "")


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
