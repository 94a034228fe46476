"""The verbs of the Run screen. Each asks what it must, then calls `control` in a thread."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from h5i_tui.control import errands, steering
from h5i_tui.errors import OrchestraError
from h5i_tui.model.steps import Step
from h5i_tui.model.text import one_line
from h5i_tui.ui import words
from h5i_tui.ui.app import Cockpit
from h5i_tui.ui.dialogs import Confirm, Pick, Prompt
from h5i_tui.ui.feed import LIVE, Feed
from h5i_tui.ui.resume import offer_resume
from h5i_tui.ui.run.agents import turns
from h5i_tui.ui.run.budget_dialog import BudgetDialog


class Steering:
    """`step`, `agent` and `host` are what the person has selected, if anything."""

    def __init__(
        self, app: Cockpit, feed: Feed, step: Step | None, agent: str | None, host: str | None
    ) -> None:
        self._app, self._feed = app, feed
        self._step, self._agent, self._host = step, agent, host
        self._run = feed.repository, feed.run

    def message(self) -> None:
        def write_to(agent: str) -> None:
            explanation = "It arrives in mid-turn where the agent allows, else with its next turn."
            self._app.ask(
                Prompt(f"Message to {agent}", explanation),
                lambda text: self._app.attempt(
                    partial(steering.say, *self._run, agent, text), f"Queued for {agent}."
                ),
            )

        self._with_agent("Message which agent?", write_to)

    def amend(self) -> None:
        explanation = "Every agent and later reviewer is told."
        if self._feed.status == "finished":
            explanation = "This starts another round: revise, verify and gate."
        self._app.ask(
            Prompt("Amend the task", explanation),
            lambda text: self._app.attempt(
                partial(steering.amend, *self._run, text), "The task is amended."
            ),
        )

    def pause(self) -> None:
        if self._feed.status == "paused":
            self._app.attempt(partial(steering.unpause, *self._run))
        elif self._feed.status in (*LIVE, "finished"):
            self._app.attempt(partial(steering.pause, *self._run))
        else:
            self._offer_resume()

    def cancel(self) -> None:
        run, step = self._feed.run, self._step
        if self._feed.status not in LIVE:
            self._app.notify(f"{run} has no worker, so there is nothing to cancel.")
            return
        is_selected = step and step.state == "running" and step.op != "gate"
        steps = [step] if step and is_selected else turns(self._feed).values()
        targets: dict[str, str | None] = {
            **{f"Cancel {one.key}; the rest goes on": one.key for one in steps},
            f"Cancel the run {run}; it can be resumed": None,
        }
        keys = list(targets.values())
        self._app.ask(
            Confirm("Cancel?", "", *targets),
            lambda picked: self._app.attempt(partial(steering.cancel, *self._run, keys[picked])),
        )

    def retry(self) -> None:
        state = self._feed.state
        failed = [state.steps[key] for key in state.failed]
        step = self._step if self._step in failed else failed[-1] if failed else None
        if step is None:
            self._app.notify("No step has failed. F forks the run before the selected step.")
            return

        def attempt() -> None:
            try:
                steering.retry(*self._run, step.key)
            except steering.NeedsFork as refusal:
                self._app.call_later(self._fork, step.key, f"{refusal} ")

        question = Confirm(
            f"Retry {step.key}?",
            step.failure.message[:300] if step.failure else "",
            "Run it again",
        )
        self._app.ask(question, lambda _: self._app.attempt(attempt))

    def budget(self) -> None:
        def changed(_: object) -> None:
            self._feed.refresh()
            if self._feed.status == "stopped":
                self._offer_resume()

        self._app.ask(
            BudgetDialog(self._feed),
            lambda limits: self._app.attempt(
                partial(steering.set_budget, *self._run, limits), changed
            ),
        )

    def allow_host(self) -> None:
        refused = [refusal.host for refusal in words.still_refused(self._feed.state)]

        def decide(host: str) -> None:
            options = ["Allow it for this run", "Allow it for this repository"]
            allow = partial(steering.allow_host, *self._run, host)
            self._app.ask(
                Confirm(
                    f"Allow {host}?",
                    f"Agents could then send {host} whatever they can read.",
                    *options,
                ),
                lambda picked: self._app.attempt(
                    partial(allow, always=picked == 1), f"{host} is allowed."
                ),
            )

        if refused:
            self._with_one("Allow which host?", refused, self._host, decide)
        else:
            self._app.ask(
                Prompt("Allow a host", "None has been refused.", placeholder="pypi.org"), decide
            )

    def verify(self) -> None:
        def run(command: str) -> None:
            self._app.notify("Verifying the candidates again…")
            self._app.attempt(
                partial(errands.verify, *self._run, command=command or None),
                "Verified and judged again.",
            )

        explanation = "Give a command, or leave it empty for the run's own."
        self._app.ask(Prompt("Verify and judge again", explanation, allow_empty=True), run)

    def shell(self) -> None:
        def open_in(agent: str) -> None:
            # The event loop must stand still meanwhile, and the errand needs a loop of its own.
            with self._app.suspend(), ThreadPoolExecutor() as pool:
                shell = pool.submit(errands.shell, *self._run, agent, submit=_ask_to_submit)
                shell.exception()
            try:
                if revision := shell.result():
                    self._app.notify(f"Your edits are submitted as {revision.id}.")
            except OrchestraError as error:
                self._app.show_error(error)

        self._with_agent("A shell in whose sandbox?", open_in)

    def fork(self) -> None:
        if self._step:
            self._fork(self._step.key)
        elif self._feed.replaying:
            self._fork(self._feed.state.length)
        else:
            self._app.notify("Select the step that the fork should run afresh.")

    def _fork(self, at: str | int, why: str = "") -> None:
        """Before the step with that key, or after that many events."""
        repository, run = self._run
        title = f"Fork before {at}" if isinstance(at, str) else f"Fork after event {at:,}"
        explanation = f"{why}The new run reuses the steps that had finished, for free. Name it:"
        self._app.ask(
            Prompt(title, explanation, value=f"{run}-fork"),
            lambda name: self._app.attempt(
                partial(errands.fork, repository, run, at=at, new=name),
                partial(self._app.open_run, repository),
            ),
        )

    def _offer_resume(self) -> None:
        offer_resume(self._app, *self._run, self._feed.refresh)

    def _with_agent(self, question: str, then: Callable[[str], None]) -> None:
        if agents := list(self._feed.state.agents):
            self._with_one(question, agents, self._agent, then)
        else:
            self._app.notify("No agent is hired yet.")

    def _with_one(
        self, question: str, names: list[str], selected: str | None, then: Callable[[str], None]
    ) -> None:
        if selected and selected in names:
            then(selected)
        elif len(names) == 1:
            then(names[0])
        else:
            self._app.ask(Pick(question, names), lambda picked: then(names[picked]))


def _ask_to_submit(paths: list[str]) -> bool:
    print(f"You changed {one_line(', '.join(paths), 600)}.")
    try:
        return input("Submit that as a revision of yours? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
