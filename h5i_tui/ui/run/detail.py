"""Everything about one step, one merged file or one line of the log, on a page of its own."""

import json
import shlex
from collections.abc import Iterable
from itertools import dropwhile

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from h5i_tui.model import format as fmt
from h5i_tui.model.events import (
    Failure,
    GateAnswered,
    MergeFileSettled,
    MessageSent,
    Noted,
    TaskAmended,
)
from h5i_tui.model.logline import LogLine
from h5i_tui.model.outcome import candidate, is_paid, size, verification
from h5i_tui.model.steps import Gate, Step
from h5i_tui.model.text import safe
from h5i_tui.ui import look, words
from h5i_tui.ui.feed import Feed
from h5i_tui.ui.page import BACK_HINTS, Page, TextScreen
from h5i_tui.ui.prose import Fact, Prose, section
from h5i_tui.ui.run.ladder import climb, rung_of
lazy from h5i_tui.ui.diff import DiffScreen
lazy from h5i_tui.ui.gate import GateScreen

_DIFF_STYLES = {"+": look.GOOD, "-": look.BAD, "@": look.ACTIVE}
_PATCH_HEAD = ("diff --git ", "index ", "--- ", "+++ ")
_MARKERS = ("<<<<<<<", "|||||||", "=======", ">>>>>>>")


def page_about(feed: Feed, subject: object) -> Page[None] | None:
    """What Enter opens on a row of a pane."""
    match subject:
        case Step(key=key) | GateAnswered(key=key) | Gate(key=key) if key in feed.state.steps:
            return step_page(feed, key)
        case Noted() | MessageSent() | TaskAmended():
            return TextScreen(feed.run, look.lines(subject.text))
        case MergeFileSettled():
            return _merged_file_page(feed, subject)
        case LogLine():
            return _log_line_page(subject)
        case tuple():
            paths = [look.label(file.path, limit=1000) for file in subject]
            return TextScreen("Merged by git alone", paths)
    return None


def step_page(feed: Feed, key: str) -> Page[None]:
    """The page of a gate is the gate itself."""
    if key not in feed.state.gates:
        return StepPage(feed, feed.state.steps[key])
    return GateScreen(feed, key)


class StepPage(Page[None]):
    BINDINGS = [Binding("d", "diff", "Open its diff", show=False)]

    def __init__(self, feed: Feed, step: Step) -> None:
        super().__init__()
        self.feed, self._key = feed, step.key
        self._shown: Step | None = None
        self._view = Prose()
        self.heading.show(look.label(step.key, look.STRONG), look.label(feed.run, look.MUTED))
        diff = [("d", "diff")] * bool(candidate(feed.state, step))
        self.key_line.show([*diff, ("/", "search"), ("y", "copy"), *BACK_HINTS])

    def panes(self) -> ComposeResult:
        yield self._view

    def on_mount(self) -> None:
        self.feed.watch(self, self._draw)

    def _draw(self) -> None:
        step = self.feed.state.steps.get(self._key)
        if step and step is not self._shown:
            self._shown = step
            self._view.update(list(_step_lines(self.feed, step)))

    def action_diff(self) -> None:
        if artifact := self._shown and candidate(self.feed.state, self._shown):
            base, commit = self.feed.state.base, artifact.commit_oid
            self.app.push_screen(DiffScreen(self.feed.repository, base, commit, artifact.id))
        else:
            self.notify("This step has no candidate.")


def _step_lines(feed: Feed, step: Step) -> Iterable[Text]:
    for name, value in _facts(feed, step):
        if value:
            yield Fact(name, value if isinstance(value, Text) else look.label(value, limit=2000))
    if step.failure:
        yield from section("Error", _failure(step.failure))
    if check := verification(feed.state, step):
        yield from section("Why it failed", look.lines(check.failure or "", look.BAD))
        yield from section("Output", look.lines(check.output, colour=True))
    for number, prompt in enumerate(step.prompts):
        again = f" {number + 1}" if number else ""
        yield from section(f"Prompt{again}", look.lines(prompt))
        yield from section(f"Reply{again}", look.lines("".join(step.replies[number : number + 1])))
    if not step.prompts:
        given = (
            look.label(f"{name}: {text}", limit=2000) for name, text in (step.inputs or {}).items()
        )
        yield from section("Inputs", given)
    if step.result is not None:
        result = json.dumps(step.result, indent=2, ensure_ascii=False)
        yield from section("Result", look.lines(result))


def _facts(feed: Feed, step: Step) -> Iterable[tuple[str, Text | str]]:
    state, spend = words.standing(feed, step), step.spend
    attempt = f"attempt {step.attempts}" if step.attempts > 1 else ""
    yield "state", look.joined(Text.assemble(look.glyph(state), f" {state}"), attempt)
    took = words.elapsed(step, feed.now) if step.ended_at else ""
    yield "time", look.joined(f"started {fmt.clock(step.started_at)}", took)
    yield "agent", " · ".join(filter(None, [step.agent, step.model]))
    yield "asked by", step.by or ""
    if is_paid(step) and not step.reused:
        output = f"{fmt.count(spend.output_tokens)} out" * bool(spend.output_tokens)
        calls = fmt.plural(spend.tool_calls, "tool call") * bool(spend.tool_calls)
        yield "spent", look.joined(fmt.spent(spend), output, calls)
    if artifact := candidate(feed.state, step):
        yield (
            "candidate",
            look.joined(look.label(artifact.id), size(artifact), look.hint("d", "diff")),
        )
    if check := verification(feed.state, step):
        yield (
            "command",
            look.joined(look.label(shlex.join(check.command)), words.came_to(feed, step)),
        )
    yield "uses", ", ".join(step.uses)


def _failure(failure: Failure) -> Iterable[Text]:
    kind = failure.classes[0].rpartition(":")[2] if failure.classes else "Error"
    yield from look.lines(f"{kind}: {failure.message}", look.BAD)
    if failure.remedy:
        yield from look.lines(failure.remedy)
    for member in failure.members:
        yield from _failure(member)


def _merged_file_page(feed: Feed, file: MergeFileSettled) -> TextScreen:
    def code(text: str) -> list[str]:
        return safe(text, exact=True).expandtabs(4).splitlines()

    conflict = (
        Text(row, look.ATTENTION if row.startswith(_MARKERS) else "") for row in code(file.conflict)
    )
    hunks = dropwhile(lambda row: row.startswith(_PATCH_HEAD), code(file.resolution))
    resolution = (Text(row, _DIFF_STYLES.get(row[:1], "")) for row in hunks)
    lines = [
        climb(rung_of(feed.state, file)),
        *look.lines(file.reason),
        *section("The conflict", conflict),
        *section("What was made of it", resolution),
    ]
    return TextScreen(f"{file.path} · {file.key}", lines)


def _log_line_page(line: LogLine) -> TextScreen:
    title = " · ".join(filter(None, [fmt.clock(line.at), line.source, line.step]))
    return TextScreen(title, look.lines(line.text, colour=True))
