"""Two runs side by side, from their journals alone."""

import shlex
from dataclasses import dataclass
from itertools import zip_longest
from textwrap import wrap
from typing import Any, NamedTuple

from h5i_tui.control.runs import OpenRun
from h5i_tui.control.standings import outcome_of
from h5i_tui.model import format as fmt
from h5i_tui.model.budget import Spend
from h5i_tui.model.outcome import size, tests_word
from h5i_tui.model.records import Artifact
from h5i_tui.model.state import RunState, Status
from h5i_tui.model.text import as_text, one_line, safe

_COLUMN = 36


@dataclass(frozen=True)
class Side:
    """One of the two runs."""

    id: str
    status: Status
    state: RunState

    @classmethod
    def of(cls, run: OpenRun) -> Side:
        return cls(run.id, run.status, run.state)

    @property
    def result(self) -> Artifact | None:
        return outcome_of(self.state)

    @property
    def task(self) -> str:
        return str(self.state.published.get("task") or "")

    @property
    def answer(self) -> str | None:
        output = self.state.published.get("output")
        return None if output is None else as_text(output)

    @property
    def pattern(self) -> str:
        flow, worker = self.state.published.get("flow"), self.state.worker
        recipe = (worker.recipe if worker else None) or {}
        plan = flow or recipe.get("job")
        # A job's recipe leaves out the default.
        named = plan.get("pattern", "single") if isinstance(plan, dict) else None
        return str(named or recipe.get("file") or "score").rpartition("/")[2]

    @property
    def models(self) -> list[str]:
        """For each agent the models that answered, else what it was hired as."""
        answered = {(step.agent, step.model) for step in self.state.steps.values() if step.model}
        known = {agent for agent, _ in answered}
        seats = [seat for seat in self.state.agents.values() if seat.agent_id not in known]
        hired = {"scripted" if one.scripted else one.model or one.runtime for one in seats}
        return sorted(name for name in {model for _, model in answered} | hired if name)

    @property
    def outcome(self) -> str:
        landed = ", landed" if self.state.applied else ""
        reason = self.state.ended.reason if self.state.ended else ""
        return fmt.status_word(self.status) + landed + (f": {reason}" if reason else "")

    @property
    def tests(self) -> str:
        if self.result is None:
            return ""
        check = self.state.verification_of(self.result)
        return tests_word(check) + (f": {shlex.join(check.command)}" if check else "")

    @property
    def change(self) -> str:
        return f"{size(self.result)} by {self.result.owner_agent}" if self.result else ""

    def as_json(self) -> dict[str, Any]:
        state = self.state
        return {
            "id": self.id,
            "state": self.status,
            "pattern": self.pattern,
            "models": self.models,
            "steps": len(state.steps),
            "failed_steps": len(state.failed),
            "seconds": state.seconds,
            "spend": state.spend.as_json(),
            "result": self.result.to_payload() if self.result else None,
            "output": self.answer,
        }


class Row(NamedTuple):
    name: str
    left: str
    right: str
    amounts: tuple[float, float] | None = None
    """Where both sides have a known amount."""

    @property
    def difference(self) -> str:
        """Of the right side from the left."""
        left, right = self.amounts or (0, 0)
        if not left or self.left == self.right:
            return ""
        return f"{right / left:.1f}x" if right >= 2 * left else f"{right / left - 1:+.0%}"


class Comparison(NamedTuple):
    left: Side
    right: Side

    @property
    def rows(self) -> list[Row]:
        left, right = self.left, self.right
        one, other = left.state, right.state
        rows = [
            Row("outcome", left.outcome, right.outcome),
            Row("task", left.task, right.task),
            Row("pattern", left.pattern, right.pattern),
            Row("models", ", ".join(left.models), ", ".join(right.models)),
            Row("steps", _steps(one), _steps(other), (len(one.steps), len(other.steps))),
            _count_row("turns", one.spend.turns, other.spend.turns),
            Row(
                "time",
                fmt.duration(one.seconds),
                fmt.duration(other.seconds),
                (one.seconds, other.seconds),
            ),
            _tokens_row(one.spend, other.spend),
            _cost_row(one.spend, other.spend),
            Row("tests", left.tests, right.tests),
            Row("change", left.change, right.change),
        ]
        return [
            Row(name, one_line(a) or "-", one_line(b) or "-", amounts)
            for name, a, b, amounts in rows
            if a or b
        ]

    @property
    def same_result(self) -> bool:
        one, other = self.left.result, self.right.result
        return one is not None and other is not None and one.tree_oid == other.tree_oid

    def as_json(self) -> dict[str, Any]:
        return {"runs": [side.as_json() for side in self], "same_result": self.same_result}


def compare(left: OpenRun, right: OpenRun) -> Comparison:
    return Comparison(Side.of(left), Side.of(right))


def comparison_text(comparison: Comparison) -> str:
    lines = []
    for row in [Row("", comparison.left.id, comparison.right.id), *comparison.rows]:
        right = f"{row.right}  ({row.difference})" if row.difference else row.right
        columns = [row.name], wrap(row.left, _COLUMN - 2), wrap(right, _COLUMN - 2)
        for name, one, other in zip_longest(*columns, fillvalue=""):
            lines.append(f"{name:<9}{one:<{_COLUMN}}{other}".rstrip())
    if comparison.same_result:
        lines += ["", "Both runs ended with the same tree."]
    for side in comparison:
        if side.answer is not None:
            lines += ["", f"Answer of {side.id}:", safe(side.answer).strip("\n")]
    return "\n".join(lines) + "\n"


def _steps(state: RunState) -> str:
    return f"{len(state.steps):,}" + (f", {len(state.failed)} failed" if state.failed else "")


def _count_row(name: str, left: int, right: int) -> Row:
    return Row(name, fmt.count(left), fmt.count(right), (left, right))


def _tokens_row(left: Spend, right: Spend) -> Row:
    row = Row("tokens", fmt.tokens(left), fmt.tokens(right))
    return row if "?" in row else row._replace(amounts=(left.tokens, right.tokens))


def _cost_row(left: Spend, right: Spend) -> Row:
    row = Row("cost", fmt.cost(left), fmt.cost(right))
    if left.cost_usd is None or right.cost_usd is None:
        return row
    partial = left.unpriced_tokens or right.unpriced_tokens
    return row if partial else row._replace(amounts=(left.cost_usd, right.cost_usd))
