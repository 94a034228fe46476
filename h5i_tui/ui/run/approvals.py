"""What waits for a person, and what became of their last answers and messages."""

import shlex
from collections.abc import Iterable

from rich.text import Text

from h5i_tui.model import outcome
from h5i_tui.model.events import Command, GateAnswered, HostRefused, MessageSent, TaskAmended
from h5i_tui.model.records import Artifact
from h5i_tui.model.state import RunState
from h5i_tui.model.steps import Gate
from h5i_tui.ui import look, words
from h5i_tui.ui.concerns import Concerns
from h5i_tui.ui.feed import Feed
from h5i_tui.ui.keys import Hint
from h5i_tui.ui.prose import wrap, wrap_within
from h5i_tui.ui.run.pane import ListPane, Row

_RECENT = 2
_QUESTION_ROWS = 3


class ApprovalsPane(ListPane):
    number, heading = 4, "Approvals"

    def __init__(self, feed: Feed, *, id: str) -> None:
        super().__init__(feed, id=id)
        self._concerns = Concerns(self, feed, self.draw)

    @property
    def needs_attention(self) -> bool:
        return bool(self.feed.state.open_gates() or self._refusals())

    @property
    def hints(self) -> list[Hint]:
        return [("↵", "open")]

    def rows(self, width: int) -> Iterable[Row]:
        gates, refusals, recent = self.feed.state.open_gates(), self._refusals(), self._recent()
        is_stuck = self.feed.status in ("stopped", "lost", "failed")
        self.empty = "No gate is open." if is_stuck else "Nothing is waiting for you."
        self.set_class(bool(gates), "-waiting")
        for gate in gates:
            yield from (Row(text, gate) for text in self._gate(gate, width))
        for refusal in refusals:
            what = look.label(f"⊘ {refusal.host} refused to {refusal.agent or 'the verifier'}")
            what.stylize(look.ATTENTION, 0, 1)
            yield Row(look.spread(what, self._hint("H", "allow"), width), refusal)
        if recent and not (gates or refusals):
            yield Row(look.label(self.empty, look.MUTED))
        for command in recent:
            text = look.spread(self._deed(command), words.delivery(self.feed, command), width)
            yield Row(text, command)

    def summary(self) -> Text:
        gates = self.feed.state.open_gates()
        since = min((gate.opened.at for gate in gates), default=0)
        return look.label(f"waiting {words.waited(self.feed.since(since))}" if gates else "")

    def _hint(self, key: str, action: str) -> Text:
        return Text() if self.feed.readonly else look.hint(key, action)

    def _refusals(self) -> list[HostRefused]:
        return [] if self.feed.status == "finished" else words.still_refused(self.feed.state)

    def _recent(self) -> list[Command]:
        """The last few, and any that is still on its way."""
        state = self.feed.state
        told = [
            one
            for one in state.commands
            if isinstance(one, GateAnswered | MessageSent | TaskAmended)
        ]
        late = [one for one in told[:-_RECENT] if state.delivery(one) == "queued"]
        return [*late, *told[-_RECENT:]]

    def _gate(self, gate: Gate, width: int) -> Iterable[Text]:
        state = self.feed.state
        review = look.hint("a", "review")
        room = max(8, width - review.cell_len - 4)
        first, *rest = wrap_within(
            look.label(gate.question, look.STRONG, 1000), room, _QUESTION_ROWS
        )
        yield look.spread(Text.assemble(look.glyph("open"), " ", first), review, width)
        facts = list(rest)
        if artifact := state.submissions.get(gate.opened.artifact or ""):
            facts.append(look.joined(_tested(state, artifact), outcome.size(artifact)))
            found = self._concerns.about(artifact) or ()
            if marks := [look.label(f"! {one.summary}", look.ATTENTION) for one in found]:
                facts.append(look.joined(*marks, by="  "))
        if choices := gate.opened.choices:
            facts.append(look.label(f"one of: {', '.join(choices)}", look.MUTED))
        for fact in facts:
            yield from (Text.assemble("  ", row) for row in wrap(fact, width - 2))

    def _deed(self, command: Command) -> Text:
        match command:
            case GateAnswered():
                verb = "approved" if command.approved else "rejected"
                gate = self.feed.state.gates.get(command.key)
                late = " too late" if gate and command in gate.too_late else ""
                deed = look.label(f"{command.by} {verb} {command.key}{late}")
                return Text.assemble(look.glyph(verb), " ", deed)
            case MessageSent():
                return look.label(f"→ {command.by} to {command.agent}: {command.text}")
        assert isinstance(command, TaskAmended)
        return look.label(f"→ {command.by} amended the task: {command.text}")


def _tested(state: RunState, artifact: Artifact) -> Text:
    check = state.verification_of(artifact)
    if check is None:
        return look.label("not tested on this tree", look.ATTENTION)
    command = look.label(shlex.join(check.command), limit=28)
    style = look.GOOD if check.tests_passed else look.BAD
    return Text.assemble(command, (f" {outcome.tests_word(check)} on this tree", style))
