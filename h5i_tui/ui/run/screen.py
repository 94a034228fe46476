"""One run, live or replayed: lays out the panes, and routes the keys."""

from functools import partial
from importlib import import_module
from typing import Any

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.screen import Screen

from h5i_tui.control.runs import Repository
from h5i_tui.errors import OrchestraError
from h5i_tui.model.events import (
    HostRefused,
)
from h5i_tui.model.steps import Step
from h5i_tui.ui import look
from h5i_tui.ui.app import cockpit_of
from h5i_tui.ui.background import read
from h5i_tui.ui.dialogs import Pick
from h5i_tui.ui.feed import LIVE, Feed
from h5i_tui.ui.keys import Hint, KeyLine
from h5i_tui.ui.lines import LineView
from h5i_tui.ui.moment import Moment
from h5i_tui.ui.run import bindings, header
from h5i_tui.ui.run.agents import AgentsPane, turns
from h5i_tui.ui.run.approvals import ApprovalsPane
from h5i_tui.ui.run.banner import banner
from h5i_tui.ui.run.budget import BudgetPane
from h5i_tui.ui.run.journal import JournalPane
from h5i_tui.ui.run.ladder import LadderPane
from h5i_tui.ui.run.logs import LogsPane
from h5i_tui.ui.run.pane import ListPane, Pane
from h5i_tui.ui.run.scrubber import Scrubber
lazy from h5i_tui.control.listing import list_runs
lazy from h5i_tui.ui.candidates import CandidatesScreen
lazy from h5i_tui.ui.graph import GraphScreen
lazy from h5i_tui.ui.run.detail import page_about
lazy from h5i_tui.ui.run.overview import overview_page
lazy from h5i_tui.ui.run.steering import Steering

_AGENTS_BESIDE_FROM = 20
_OTHER_RUNS_SECONDS = 30
_IDLE_TICKS = 30
_AFTER_FIRST_FRAME_SECONDS = 0.3


class RunScreen(Screen[None], inherit_bindings=False):
    CSS_PATH = "run.tcss"
    AUTO_FOCUS = "#journal"
    BINDINGS = bindings.BINDINGS

    def __init__(
        self, repository: Repository, run: str, *, replay: bool = False, remote: str | None = None
    ) -> None:
        super().__init__()
        app = cockpit_of(self)
        self.feed = feed = Feed(app, repository, run, readonly=app.readonly, remote=remote)
        self.journal, self.logs = JournalPane(feed), LogsPane(feed)
        self.ladder, self.agents = LadderPane(feed, id="ladder"), AgentsPane(feed, id="agents")
        self.approvals = ApprovalsPane(feed, id="approvals")
        self.budget = BudgetPane(feed, id="budget")
        self._panes: list[Pane] = [
            self.journal, self.logs, self.ladder, self.approvals, self.budget, self.agents,
        ]  # fmt: skip
        self._current: Pane = self.journal
        self._headline, self._banner = header.Bar(id="headline"), header.Bar(id="banner")
        self._strip, self._scrubber, self._keys = header.Bar(id="strip"), Scrubber(feed), KeyLine()
        self._zoomed = False
        self._others = self._ticks = 0
        self._drawn: Moment | None = None
        self._announced: set[str] | None = None
        if replay:
            self._scrubber.toggle()

    def compose(self) -> ComposeResult:
        yield from (self._headline, self._banner, self._strip)
        with Horizontal(id="panes"):
            yield Vertical(self.journal, self.agents, self.ladder, id="left")
            yield Vertical(self.budget, self.approvals, self.logs, id="right")
        yield from (self._scrubber, self._keys)

    def on_mount(self) -> None:
        self._arrange()
        self.feed.watch(self, self._changed)
        # Reading a long run would hold up the first frame.
        self.call_after_refresh(self.feed.start)
        self.set_interval(1, self._tick)
        self.set_interval(_OTHER_RUNS_SECONDS, self._count_other_runs)

    def on_unmount(self) -> None:
        self.feed.close()

    def on_key(self) -> None:
        self.feed.make_way()

    def on_resize(self) -> None:
        self._arrange()

    def on_screen_resume(self) -> None:
        self._draw()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(event.widget, Pane) and event.widget is not self._current:
            self._current = event.widget
            self._arrange()

    # Drawing

    def _arrange(self) -> None:
        single, height = self._zoomed or not look.is_roomy(self.app.size), self.app.size.height
        with_agents = self._current is self.journal and height >= _AGENTS_BESIDE_FROM
        self.set_class(single, "-single")
        self.set_class(single and with_agents and not self._zoomed, "-with-agents")
        for widget in (*self._panes, *self.query("#left, #right")):
            widget.set_class(single and widget in (self._current, self._current.parent), "-current")
        self._draw()

    def _changed(self) -> None:
        self._announce()
        before, now = self._drawn, self.feed.moment
        if (
            before
            and self.is_current
            and now.state is before.state
            and now.log_end != before.log_end
            and now.sync == before.sync
        ):
            self._drawn = now
            self.logs.draw()
        else:
            self._draw()

    def _tick(self) -> None:
        """Move the clocks. While nothing works, none of them shows seconds."""
        state, self._ticks = self.feed.state, self._ticks + 1
        works = self.feed.status in LIVE and bool(state.ticking_since or turns(self.feed))
        if not self.feed.replaying and (works or self._ticks % _IDLE_TICKS == 0):
            self._draw()

    def _draw(self) -> None:
        if self.is_current:  # Else it is covered, and is drawn when it comes back.
            self._drawn = self.feed.moment
            for pane in self._panes:
                pane.draw()
            self._draw_bars()

    def _draw_bars(self) -> None:
        feed, width, single = self.feed, self.app.size.width - 2, self.has_class("-single")
        self._headline.show(header.headline(feed, width, single=single, others=self._others))
        gate_is_hidden = single and self._current is not self.approvals
        self._banner.show(*banner(feed, width, gate_is_hidden=gate_is_hidden))
        self._strip.show(*[header.pane_strip(self._panes, self._current, width)] if single else [])
        self._scrubber.draw()
        self._keys.show(self._hints())

    def _hints(self) -> list[Hint]:
        if self.feed.replaying:
            return bindings.replay_hints(self._scrubber.playing, not cockpit_of(self).readonly)
        zoom = "all panes" if self._zoomed else "" if self.has_class("-single") else "zoom"
        return bindings.live_hints(self.feed, self._current, zoom)

    def _announce(self) -> None:
        """Call the person once for each thing that comes up while they are attached."""
        if not self.feed.loaded:
            return
        calls = self.feed.moment.calls
        if self._announced is None:
            self.set_timer(_AFTER_FIRST_FRAME_SECONDS, self._catch_up)
        elif news := [text for key, text in calls.items() if key not in self._announced]:
            cockpit_of(self).call_person(f"{self.feed.run}: {news[0]}")
        self._announced = set(calls)

    def _catch_up(self) -> None:
        """What the first frame did without. The gate is loaded ahead, so that it opens at once."""
        self._count_other_runs()
        read(self, partial(import_module, "h5i_tui.ui.gate"), lambda _: None, group="imports")

    def _count_other_runs(self) -> None:
        def count() -> int:
            try:
                runs = list_runs(self.feed.repository, readonly=True, skip=self.feed.run)
            except OrchestraError:  # The Runs screen says why.
                return 0
            return sum(run.needs_person for run in runs)

        def show(others: int) -> None:
            self._others = others
            self._draw_bars()

        read(self, count, show, group="other runs")

    # Moving about

    def action_pane(self, number: int) -> None:
        if (pane := self._panes[number - 1]) is not self._current:
            self._current = pane
            self._arrange()
        self.set_focus(self._current)

    def action_next_pane(self, direction: int) -> None:
        self.action_pane((self._current.number - 1 + direction) % len(self._panes) + 1)

    def action_zoom(self) -> None:
        self._zoomed = not self._zoomed
        self._arrange()

    def action_tab(self, direction: int) -> None:
        self.action_pane(self.logs.number)
        self.logs.next_tab(direction)

    def action_log_of(self, source: str) -> None:
        self.action_pane(self.logs.number)
        self.logs.open_tab(source)

    def action_error(self, direction: int) -> None:
        self.action_pane(self.logs.number)
        self.logs.find_error(direction)

    def action_runs(self) -> None:
        cockpit_of(self).open_runs()

    def action_back(self) -> None:
        if self._zoomed:
            self.action_zoom()
        elif self.feed.replaying:
            self.action_replay()
        else:
            self.action_runs()

    def action_candidates(self) -> None:
        self.app.push_screen(CandidatesScreen(self.feed))

    def action_graph(self) -> None:
        self.app.push_screen(GraphScreen(self.feed))

    def action_overview(self) -> None:
        if self.feed.loaded:
            self.app.push_screen(overview_page(self.feed))

    def action_gate(self) -> None:
        gates = self.feed.state.open_gates()
        if len(gates) > 1:
            menu = Pick("Which gate?", [f"{gate.key}  {gate.question}" for gate in gates])
            cockpit_of(self).ask(menu, lambda at: self._open(gates[at]))
        elif gates:
            self._open(gates[0])
        else:
            self.notify("No gate is open.", timeout=2)

    def _open(self, subject: object) -> None:
        if self.is_active and (page := page_about(self.feed, subject)):
            self.app.push_screen(page)

    def on_line_view_moved(self, event: LineView.Moved) -> None:
        if event.view is self.journal and (step := self.journal.step):
            if self.journal.following and step.state == "running":
                self.logs.action_last()
            else:
                self.logs.go_to_step(step)

    def on_line_view_chosen(self, event: LineView.Chosen) -> None:
        assert isinstance(event.view, JournalPane | ListPane)
        match subject := event.view.selected:
            case HostRefused():
                self.action_steer("allow_host")
            case str():
                self.action_log_of(subject)
            case _:
                self._open(subject)

    def on_logs_pane_chosen(self, event: LogsPane.Chosen) -> None:
        self._open(event.line)

    # Replay

    def check_action(self, action: str, parameters: tuple[Any, ...]) -> bool:
        if action in ("step", "leap", "play"):
            return self.feed.position is not None
        return action != "steer" or not (cockpit_of(self).readonly or self.feed.moment.readonly)

    def action_replay(self) -> None:
        self._scrubber.toggle()

    def action_step(self, by: int) -> None:
        self._scrubber.step(by)

    def action_leap(self, tenths: int) -> None:
        self._scrubber.leap(tenths)

    def action_play(self) -> None:
        self._scrubber.play()
        self._draw_bars()

    # Steering

    def action_steer(self, verb: str) -> None:
        if self.feed.readonly and verb != "fork":
            self.notify("A replay changes nothing. R goes back to the live run.", timeout=3)
        elif self.feed.loaded:
            getattr(Steering(cockpit_of(self), self.feed, *self._selection()), verb)()

    def _selection(self) -> tuple[Step | None, str | None, str | None]:
        """The step, the agent and the host that a verb is meant for, where that is plain."""
        step, agent, refusal = self.journal.step, None, self.approvals.selected
        if self._current is self.agents or self._current is self.logs:
            agent = self.logs.source if self._current is self.logs else str(self.agents.selected)
            step = turns(self.feed).get(agent, step)
        elif step and not self.journal.following:
            agent = step.agent
        elif self.feed.replaying:
            step = None  # The point of the replay is meant, and not its newest step.
        return step, agent, refusal.host if isinstance(refusal, HostRefused) else None
