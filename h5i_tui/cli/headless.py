"""Following a run with no cockpit: one line for each thing that happens."""

import signal
import time
from contextlib import suppress

from h5i_tui.cli.output import show, tell
from h5i_tui.cli.status_text import output_text
from h5i_tui.control import steering, summary
from h5i_tui.control.launch import Word, Worker
from h5i_tui.control.logs import LineFilter, LogReader
from h5i_tui.control.runs import POLL_SECONDS, OpenRun, Repository, open_run
from h5i_tui.errors import BadInput
from h5i_tui.model import events, outcome
from h5i_tui.model.format import clock, cost, duration, plural, short_id
from h5i_tui.model.logline import SCORE
from h5i_tui.model.steps import TURN_OPS, Step
from h5i_tui.model.text import one_line

_EXIT_STATUS = {"finished": 0, "stopped": 3}
_SLOW_OPS = {*TURN_OPS, "verify", "merge"}
_QUIET_OPS = {"step", "sleep", "freeze"}
_WORTH_A_LINE_SECONDS = 1.0


def follow(repository: Repository, run: str, worker: Worker | None) -> int:
    """Print until the run's worker ends, and return the exit status. With None, it is not ours."""
    with open_run(repository, run) as opened:
        interrupts, progress = _Interrupts(), _Progress(opened, worker)
        while not (worker.has_ended() if worker else not opened.is_live):
            progress.print_news()
            if interrupts.pending:
                _stop(opened)
                interrupts.release()
            time.sleep(POLL_SECONDS)
        word = worker.wait() if worker else Word()
        progress.print_news()
        _print_ending(opened, word)
        return word.status or _EXIT_STATUS.get(opened.status, 1)


class _Interrupts:
    """Ctrl-C or SIGTERM asks for a stop. Once that is recorded, another ends us alone.

    Not sooner: `timeout` and `make` deliver two at once, and the run would go on spending.
    """

    _SIGNALS = (signal.SIGINT, signal.SIGTERM)

    def __init__(self) -> None:
        self.pending = False
        for number in self._SIGNALS:
            signal.signal(number, self._note)

    def release(self) -> None:
        for number in self._SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        self.pending = False

    def _note(self, *_: object) -> None:
        self.pending = True


def _stop(opened: OpenRun) -> None:
    tell("Stopping the run. No work is lost.")
    with suppress(BadInput):  # It has just ended by itself.
        steering.cancel(opened.repository, opened.id)


def _print_ending(opened: OpenRun, word: Word) -> None:
    ended = opened.state.ended
    # The score may fail after its run has ended well, which the journal cannot know.
    is_news = word.status and not (ended and ended.outcome != "finished")
    reason, remedy = (word.problem, word.remedy) if is_news else summary.why_it_ended(opened)
    show(summary.headline(opened))
    if reason:
        tell(f"h5i-tui: {reason}\n{remedy}".rstrip())
    for line in [*summary.next_steps(opened), output_text(opened.state)]:
        if line:
            show(line)


class _Progress:
    def __init__(self, opened: OpenRun, worker: Worker | None) -> None:
        self._opened = opened
        self._log = LogReader(opened.repository, opened.id)
        self._log.refresh()
        self._score_lines = LineFilter(source=SCORE)
        self._place = self._log.place_after(worker.spawned_at) if worker else self._log.end
        self._position = _session_start(opened) if worker else len(opened.timeline)
        self._gates_shown: set[str] = set()

    def print_news(self) -> None:
        opened = self._opened
        self._log.refresh()
        opened.poll()
        lines = [
            (event.at, f"{clock(event.at)} {text}")
            for event in opened.timeline.events(self._position)
            if (text := self._describe(event))
        ]
        self._position = len(opened.timeline)
        for entry in self._log.after(self._place, self._log.end, self._score_lines):
            self._place = entry.end
            lines.append((entry.line.at, entry.line.text))
        lines.sort(key=lambda line: line[0])
        if news := [*(text for _, text in lines), *self._new_questions()]:
            show("\n".join(news) + "\n")

    def _new_questions(self) -> list[str]:
        """From the state, since a gate that survived a restart is not opened again."""
        opened, lines = self._opened, []
        for gate in opened.state.open_gates():
            if gate.key not in self._gates_shown and gate.key in opened.state.running:
                self._gates_shown.add(gate.key)
                lines += summary.gate_lines(opened, gate)
        return lines

    def _describe(self, event: events.Event) -> str:
        state = self._opened.state
        match event:
            case events.WorkerStarted() if state.resumes:
                finished = plural(state.resumes[-1][1], "finished step")
                return f"Resumed run {self._opened.id}, which has {finished}."
            case events.WorkerStarted():
                return f"Started run {self._opened.id} from {short_id(state.base)}."
            case events.StepStarted() if event.op in _SLOW_OPS:
                return f"● {event.key}"
            case events.StepFinished() | events.StepFailed() if event.key in state.steps:
                return self._describe_end(state.steps[event.key], event)
            case events.Noted():
                return event.text
            case events.HostRefused():
                return f"⊘ The sandbox of {event.agent or 'the verifier'} refused {event.host}."
            case events.TurnChanged(activity="quiet"):
                return f"! {event.key} has gone quiet."
            case events.TurnChanged(activity="limited"):
                return f"! {event.key} waits out a usage limit."
            case events.PauseSet():
                return f"{event.by} {'paused' if event.paused else 'continued'} the run."
            case events.MessageSent():
                return f"{event.by} → {event.agent}: {one_line(event.text)}"
            case events.TaskAmended():
                return f"{event.by} amended the task: {one_line(event.text)}"
        return ""

    def _describe_end(self, step: Step, event: events.Event) -> str:
        seconds = step.seconds(event.at)
        failed = isinstance(event, events.StepFailed)
        is_brief = step.op in _QUIET_OPS and seconds < _WORTH_A_LINE_SECONDS
        if not failed and (is_brief or outcome.is_bookkeeping(step)):
            return ""
        is_red = outcome.standing(self._opened.state, step) == "failed"
        spent = cost(step.spend) if step.spend.tokens or step.spend.cost_usd else ""
        facts = (step.key, duration(seconds), spent, outcome.describe(self._opened.state, step))
        return f"{'✗' if failed or is_red else '✓'} {'  '.join(filter(None, facts))}"


def _session_start(opened: OpenRun) -> int:
    positions = reversed(range(len(opened.timeline)))
    worker = opened.state.worker
    return next((at for at in positions if opened.timeline.event(at) == worker), 0)
