"""The story of a run as Markdown, for a pull request.

Whatever an agent, a file name or a fetched journal supplies is escaped or fenced, so it cannot
add a heading, a link, an image or a mention.
"""

import shlex
from collections.abc import Iterable, Iterator, Sequence

from h5i_tui.control import standings
from h5i_tui.control.attention import worth_a_look
from h5i_tui.control.diffs import changed_files
from h5i_tui.control.runs import OpenRun
from h5i_tui.control.standings import Standing
from h5i_tui.errors import GitFailed
from h5i_tui.model import format as fmt
from h5i_tui.model.budget import NOTHING_SPENT
from h5i_tui.model.events import Commented, GateAnswered, MessageSent, TaskAmended
from h5i_tui.model.outcome import landing, review_line, size, tests_word
from h5i_tui.model.records import Artifact
from h5i_tui.model.state import RunState
from h5i_tui.model.text import cut, markdown, markdown_block

_MOST_ROWS = 100
_LONGEST_QUOTE = 4000


def report(run: OpenRun) -> str:
    state, ranked = run.state, standings.standings(run.state)
    result = standings.outcome_of(state)
    title = (state.created and state.created.title) or run.id
    blocks = [
        f"# {markdown(title)}",
        _overview(run),
        *_section("Task", _task(state)),
        *_section("Answer", _quoted(state.published.get("output"), None)),
        *_section("Result", _result(state, result) if result else ()),
        *(_changes(run, result) if result else ()),
        *_section("Candidates", _candidates(state, ranked)),
        *_section("Reviews", _reviews(ranked)),
        *_section("Ballots", _ballots(state, ranked)),
        *_section("Debates", _debates(state)),
        *_section("Influence", _influence(state, ranked)),
        *_section("Merges", _merges(state)),
        *_section("People", _people(state)),
        *_section("Spend", _spend(state)),
    ]
    return "\n\n".join(blocks) + "\n"


def _section(heading: str, blocks: Iterable[str]) -> list[str]:
    found = [block for block in blocks if block]
    return [f"## {heading}", *found] if found else []


def _table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    if not rows:
        return ""
    cells = [[markdown(str(cell)) for cell in row] for row in rows[:_MOST_ROWS]]
    lines = [f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *cells)]
    left_out = len(rows) - _MOST_ROWS
    return "\n".join(lines) + (f"\n\nAnd {left_out:,} more." if left_out > 0 else "")


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {markdown(item)}" for item in items)


def _quoted(value: object, limit: int | None = _LONGEST_QUOTE) -> list[str]:
    text = str(value or "").strip()
    return [markdown_block(cut(text, limit or len(text)), "text")] if text else []


def _folded(summary: str, blocks: Iterable[str]) -> str:
    return "\n\n".join([f"<details><summary>{summary}</summary>", *blocks, "</details>"])


def _overview(run: OpenRun) -> str:
    state = run.state
    facts = [
        f"Run {run.id} from {fmt.short_id(state.base)}: {fmt.status_word(run.status)}",
        fmt.plural(len(state.steps), "step"),
        fmt.duration(state.seconds),
        f"{fmt.count(state.spend.tokens)} tokens",
        f"cost {fmt.cost(state.spend)}.",
    ]
    reason = state.ended.reason if state.ended else ""
    damage = "Some of its journal could not be read." if run.damage else ""
    return markdown(f"{', '.join(facts)} {reason} {damage}")


def _task(state: RunState) -> Iterator[str]:
    yield from _quoted(state.published.get("task"))
    for amendment in state.commands_of(TaskAmended):
        yield f"Amended by {markdown(amendment.by)}:"
        yield from _quoted(amendment.text)


def _result(state: RunState, artifact: Artifact) -> Iterator[str]:
    name = standings.candidate_names(state)[artifact.id]
    facts = [f"{name}: {size(artifact)}, tree {fmt.short_id(artifact.tree_oid)}."]
    if check := state.verification_of(artifact):
        word = tests_word(check)
        facts.append(f"Tests on this tree: {word} ({shlex.join(check.command)}).")
    else:
        facts.append("No tests were run on this tree.")
    if before := standings.baseline(state):
        facts.append(f"Tests on the base: {tests_word(before)}.")
    if (decision := state.decisions().get(artifact.tree_oid)) and not decision.approved:
        facts.append(f"{decision.by} rejected this tree.")
    facts += [landing(state, one) + "." for one in state.applied[-1:]] or ["Not landed."]
    yield _bullets(facts)
    yield from _quoted(artifact.summary)


def _changes(run: OpenRun, artifact: Artifact) -> list[str]:
    try:
        concerns = worth_a_look(run.repository, run.state, artifact)
        files = changed_files(run.repository, run.state.base, artifact.tree_oid)
    except GitFailed as error:
        return _section("Files", [markdown(str(error))])
    looks = _bullets(f"{one.summary}: {', '.join(one.paths)}" for one in concerns)
    rows = [(one.path, one.remark or one.change, one.insertions, one.deletions) for one in files]
    return [
        *_section("Worth a look", [looks]),
        *_section("Files", [_table(("File", "Change", "Added", "Removed"), rows)]),
    ]


def _candidates(state: RunState, ranked: list[Standing]) -> Iterator[str]:
    if len(ranked) > 1:
        rows = [
            (
                one.rank or "",
                one.name,
                one.tests,
                one.size,
                "yes" if one.artifact.independent else "no",
                ", ".join(filter(None, (one.status, one.remark))),
            )
            for one in ranked
        ]
        yield _table(("Rank", "Candidate", "Tests", "Change", "Independent", "Standing"), rows)
    if verdict := state.verdict:
        winner = next((one.name for one in ranked if one.selected), "No candidate")
        yield markdown(f"{winner} won, by {verdict.method}.")
        yield _bullets(verdict.reasons)


def _reviews(ranked: list[Standing]) -> Iterator[str]:
    for one in ranked:
        if one.reviews:
            blocks = []
            for review in one.reviews:
                blocks += [markdown(review_line(review)) + ":", *_quoted(review.body)]
            approvals = sum(review.approved for review in one.reviews)
            yield markdown(f"{one.name}: {approvals} of {len(one.reviews)} approve.")
            yield _folded("What they wrote", blocks)


def _ballots(state: RunState, ranked: list[Standing]) -> Iterator[str]:
    names = standings.candidate_names(state)
    rows = [
        (
            one.name,
            ballot.judge,
            f"{ballot.score:g}",
            ballot.rationale,
            ", ".join(standings.citation(state, names, cited) for cited in ballot.cited_ids),
        )
        for one in ranked
        for ballot in one.ballots
    ]
    yield _table(("Candidate", "Judge", "Score", "Why", "Cites"), rows)


def _debates(state: RunState) -> Iterator[str]:
    for debate in standings.debates(state):
        yield f"### {markdown(debate.question)}"
        if debate.winner:
            yield markdown(f"{debate.winner} won. {debate.rationale or ''}")
        blocks = []
        for turn in debate.transcript:
            blocks += [f"{markdown(turn.agent)}:", *_quoted(turn.argument)]
        yield _folded(fmt.plural(len(debate.transcript), "argument"), blocks)


def _influence(state: RunState, ranked: list[Standing]) -> Iterator[str]:
    yield _bullets(
        f"{one.name}: {'; '.join(found)}"
        for one in ranked
        if not one.superseded and (found := standings.influences(state, one.artifact))
    )


def _merges(state: RunState) -> Iterator[str]:
    files = state.merge_files.values()
    rows = [(one.path, one.rung, one.reason) for one in files if one.rung != "git"]
    if plain := len(files) - len(rows):
        yield f"Git merged {fmt.plural(plain, 'file')} by itself."
    yield _table(("File", "Settled by", "Why"), rows)


def _people(state: RunState) -> Iterator[str]:
    """In the order in which they spoke."""
    for command in state.commands:
        if isinstance(command, GateAnswered) and (gate := state.gates.get(command.key)):
            line = standings.answer_line(gate, command)
            yield from (markdown(f"{line}: {gate.question}", 300), *_quoted(command.note))
        elif isinstance(command, Commented):
            about = f" on {command.key}" if command.key else ""
            yield from (markdown(f"{command.by} commented{about}:"), *_quoted(command.text))
        elif isinstance(command, MessageSent):
            yield from (markdown(f"{command.by} to {command.agent}:"), *_quoted(command.text))
    yield _bullets(f"{gate.key} still waits: {gate.question}" for gate in state.open_gates())


def _spend(state: RunState) -> Iterator[str]:
    rows = []
    for name, seat in state.agents.items():
        spend = state.spend_by_agent.get(name, NOTHING_SPENT)
        runtime = ":".join(filter(None, (seat.runtime, seat.model)))
        used = spend.turns, fmt.count(spend.tokens), fmt.cost(spend)
        rows.append((name, runtime, fmt.confinement(seat), *used))
    yield _table(("Agent", "Runtime", "Confinement", "Turns", "Tokens", "Cost"), rows)
