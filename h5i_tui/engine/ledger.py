"""The run's limits, and stopping it when one runs out."""

import math
import time
from datetime import date

from h5i_tui.errors import RunStopped
from h5i_tui.model import events
from h5i_tui.model.budget import Budget, Measure, Spend
from h5i_tui.model.format import MEASURE_NAMES, amount
from h5i_tui.settings.places import config_file, state_directory
lazy from h5i_tui.engine.session import Session

_FLOWING: tuple[Measure, ...] = ("tokens", "cost_usd", "seconds")
"""Used up when they reach their limit. The others are counts, of which the last one is allowed."""


def starting_limits(session: Session, asked: Budget | None) -> Budget:
    """The lowest that the operator, the project and the score name. A person can set another."""
    ceilings = session.settings.budget.limits()
    limits = dict(ceilings)
    for budget in (session.project.budget, asked, session.directions.budget):
        for measure, limit in budget.limits().items() if budget else ():
            limits[measure] = min(limit, limits.get(measure, limit))
            if limit > ceilings.get(measure, limit):
                ceiling = amount(measure, ceilings[measure])
                session.tell(
                    f"The limit on {MEASURE_NAMES[measure]} is {ceiling}, "
                    f"not {amount(measure, limit)}: see [budget] in {config_file()}."
                )
    return Budget.model_validate(limits)


class DailyTokens:
    """This person's tokens today, in a file that all their runs append to."""

    def __init__(self) -> None:
        self._day = date.min
        self._total = self._offset = 0

    def add(self, tokens: int) -> None:
        path = state_directory() / "tokens" / date.today().isoformat()
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            file.write(f"{tokens}\n")

    def total(self) -> int:
        if self._day != (today := date.today()):
            self._day, self._total, self._offset = today, 0, 0
        try:
            with (state_directory() / "tokens" / today.isoformat()).open("rb") as file:
                file.seek(self._offset)
                lines = file.readlines()
        except FileNotFoundError:
            return 0
        self._offset += sum(map(len, lines))
        self._total += sum(int(line) for line in lines if line.strip().isdigit())
        return self._total


class Ledger:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._daily = DailyTokens()

    def report(self, key: str, agent: str | None, spend: Spend, model: str | None = None) -> None:
        amounts = {name: spent for name, spent in spend._asdict().items() if spent}
        if spend.cost_usd is not None:
            amounts["cost_usd"] = spend.cost_usd
        self._session.record(
            events.SpendReported(key=key, agent=agent, model=model, amounts=amounts)
        )
        if spend.tokens:
            self._daily.add(spend.tokens)

    def charge(self, key: str, agent: str | None, spend: Spend) -> None:
        """Count something that is about to happen, or stop the run if it would pass a limit."""
        state = self._session.state
        for measure, limit in state.limits.items():
            used = state.used(measure, time.time()) or 0
            if measure in _FLOWING and spend.turns and used >= limit:
                self._hit(measure, limit, used)
            if measure not in _FLOWING and used + getattr(spend, measure) > limit:
                self._hit(measure, limit, used)
        self._session.tasks.raise_if_halted()
        self.report(key, agent, spend)

    def enforce(self) -> None:
        """Stop the run if a limit has run out."""
        state, now = self._session.state, time.time()
        for measure, limit in state.limits.items():
            used = state.used(measure, now) or 0
            if used > limit or (used == limit and used and measure in _FLOWING):
                self._hit(measure, limit, used)

    def enforce_in_turn(self) -> None:
        self.enforce()
        limit = self._session.settings.budget.daily_tokens
        if limit and (used := self._daily.total()) >= limit:
            self._hit("tokens", limit, used, daily=True)

    def _hit(self, measure: Measure, limit: float, used: float, *, daily: bool = False) -> None:
        session = self._session
        if session.tasks.halted:
            return
        budget, name = (
            ("daily_tokens", "tokens a day") if daily else (measure, MEASURE_NAMES[measure])
        )
        session.record(events.BudgetHit(budget=budget, limit=limit, used=used), sync=True)
        problem = (
            f"The run stopped at its limit on {name}: "
            f"{amount(measure, used)} of {amount(measure, limit)} used."
        )
        if daily:
            then: tuple[str, ...] = ("resume", session.run)
            remedy = f"Raise daily_tokens in {config_file()}, or wait for tomorrow"
        else:
            raised = math.ceil(2 * max(limit, used)) or 1
            then = ("budget", session.run, f"--{measure.replace('_', '-')}", str(raised))
            remedy = f"Raise it with `h5i-tui {' '.join(then)}`"
        session.notify("budget", problem, then=then, budget=budget, limit=limit, used=used)
        remedy += f", then `h5i-tui resume {session.run}`."
        session.tasks.halt(RunStopped(problem, remedy=remedy))
