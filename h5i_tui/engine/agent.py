"""An agent, as a score sees it. Each method is one durable step; one agent's turns queue."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, overload

from pydantic import TypeAdapter
from pydantic_core import to_json

from h5i_tui.engine import prompts
from h5i_tui.engine.candidates import check_artifacts, stamp
from h5i_tui.engine.hiring import Hiring
from h5i_tui.engine.inputs import digest_inputs
from h5i_tui.engine.replies import value_in
from h5i_tui.engine.results import Result, restore_result
from h5i_tui.engine.session import Session
from h5i_tui.engine.steps import Request
from h5i_tui.errors import AskParseError, BadInput, NotIndependent, TurnFailed
from h5i_tui.model.events import Op
from h5i_tui.model.records import Artifact, Review
lazy from h5i_tui.engine.desk import Desk


class _Question(NamedTuple):
    text: str
    inputs: dict[str, Any]
    read: Callable[[str], Any]
    """From the reply to the value that is recorded."""
    convert: Callable[[Any], Any]
    """From that value to what the score gets. It runs again on a resume."""
    attempts: int
    fresh: bool = False


class Agent:
    def __init__(self, session: Session, hiring: Hiring) -> None:
        self._session = session
        self.hiring = hiring
        self.id = hiring.name

    def __repr__(self) -> str:
        return f"Agent({self.id!r})"

    @property
    def env_id(self) -> str:
        return self._session.state.agents[self.id].env_id

    @cached_property
    def desk(self) -> Desk:
        """The engine's side of it. Loaded for the first live turn, so a replay needs no program."""
        return Desk(self._session, self.hiring)

    async def work(
        self,
        task: str,
        *,
        materials: Sequence[Artifact] | None = None,
        expect_independent: bool = False,
        start: Artifact | None = None,
    ) -> Artifact:
        """Do a task, on top of `start` or else of this agent's last artifact.

        `materials` are other artifacts that it may read. With `expect_independent`, an agent that
        has seen a rival's work is refused before its turn is paid for.
        """
        _check_text("task", task)
        shown = list(materials or ())
        given = [*shown, *([start] if start else [])]
        check_artifacts(*given)
        session = self._session

        async def turn(key: str) -> Artifact:
            commit = start.commit_oid if start else None
            async with self.desk.sitting(key, start=commit, edits=True) as sitting:
                if expect_independent:
                    self._require_independence(given)
                if start:
                    sitting.influenced("start", [start.owner_agent], [start])
                prompt = prompts.work(task, await sitting.show(shown, "materials"))
                summary = await sitting.say("work", prompt)
                kept = await sitting.keep()
                if not kept.files_changed:
                    raise TurnFailed(
                        f"Agent {self.id!r} changed nothing. It said: {summary.strip()[-600:]}",
                        remedy="Check the task and its log. For an answer, a score uses `ask`.",
                    )
                return stamp(session.state, self.id, kept, summary=summary, task=task)

        inputs = {"task": task, "materials": shown or None, "start": start}
        return await session.steps.perform(self._request("work", inputs), Artifact, turn)

    async def revise(self, artifact: Artifact, review: Review) -> Artifact:
        """Work a review into the artifact. If nothing needs to change, its commit comes back."""
        check_artifacts(artifact)
        session = self._session
        reviewers = [name for name in review.reviewer.split("+") if name in session.state.agents]

        async def turn(key: str) -> Artifact:
            async with self.desk.sitting(key, start=artifact.commit_oid, edits=True) as sitting:
                sitting.influenced("start", [artifact.owner_agent], [artifact])
                theirs = [
                    one for name in reviewers if (one := session.state.latest_submission(name))
                ]
                sitting.influenced("review", reviewers, theirs)
                summary = await sitting.say("revise", prompts.revise(artifact, review))
                kept = await sitting.keep()
                return stamp(session.state, self.id, kept, summary=summary, task=artifact.task)

        inputs = {"artifact": artifact, "reviewer": review.reviewer, "review": review.body}
        uses = tuple(
            key
            for key, posted in session.state.reviews.items()
            if posted.reviewer in reviewers and artifact.id in posted.referenced_artifacts
        )
        request = self._request("revise", inputs)._replace(uses=uses)
        return await session.steps.perform(request, Artifact, turn)

    async def review(self, artifact: Artifact) -> Review:
        """Review a teammate's artifact. Having read it, this agent is no longer independent."""
        check_artifacts(artifact)
        if artifact.owner_agent == self.id:
            raise BadInput(f"{self.id} cannot review its own work.", remedy="Use `reflect`.")
        request = self._request("review", {"artifact": artifact})
        return await self._assess(
            artifact, request._replace(label=f"review/{self.id}/{artifact.owner_agent}")
        )

    async def reflect(self, artifact: Artifact) -> Review:
        """Review this agent's own artifact, which leaves its independence alone."""
        check_artifacts(artifact)
        if artifact.owner_agent != self.id:
            raise BadInput(f"{artifact.id} is not {self.id}'s own work.", remedy="Use `review`.")
        return await self._assess(artifact, self._request("reflect", {"artifact": artifact}))

    async def _assess(self, artifact: Artifact, request: Request) -> Review:
        own = artifact.owner_agent == self.id

        async def turn(key: str) -> Review:
            async with self.desk.sitting(
                key, start=artifact.commit_oid if own else None
            ) as sitting:
                [shown] = await sitting.show([artifact], "reviewing")
                prompt = prompts.review(shown, own=own)
                body = await sitting.say("reflect" if own else "review", prompt)
            return Review(
                reviewer=self.id,
                target=artifact.owner_agent,
                body=body.strip(),
                referenced_artifacts=(artifact.id,),
            )

        return await self._session.steps.perform(request, Review, turn)

    @overload
    async def ask[Answer](
        self,
        prompt: str,
        kind: type[Answer],
        /,
        *,
        attempts: int = 3,
        materials: Sequence[Artifact] | None = None,
    ) -> Answer: ...

    @overload
    async def ask(
        self,
        prompt: str,
        kind: Any = None,
        *,
        parse: Callable[[Any], Any] | None = None,
        attempts: int = 3,
        materials: Sequence[Artifact] | None = None,
    ) -> Any: ...

    async def ask(
        self,
        prompt: str,
        kind: Any = None,
        *,
        parse: Callable[[Any], Any] | None = None,
        attempts: int = 3,
        materials: Sequence[Artifact] | None = None,
    ) -> Any:
        """Ask for data: the JSON in the reply, or the reply itself if it holds none.

        `kind` is any type that pydantic validates. `parse` converts the value further, and refuses
        it by raising ValueError. A refused reply is asked for again, with the reason.
        """
        _check_text("prompt", prompt)
        adapter = TypeAdapter(kind) if kind is not None else None

        def convert(value: Any) -> Any:
            value = adapter.validate_json(to_json(value)) if adapter else value
            return parse(value) if parse else value

        question = prompts.ask(prompt, adapter.json_schema() if adapter else None)
        inputs = {"prompt": prompt, "type": getattr(kind, "__name__", None)}
        return await self._ask(_Question(question, inputs, value_in, convert, attempts), materials)

    async def tell(
        self,
        prompt: str,
        *,
        parse: Callable[[str], Any] = str,
        attempts: int = 3,
        materials: Sequence[Artifact] | None = None,
        fresh: bool = False,
    ) -> Any:
        """As `ask`, but the prompt goes as it is and the reply comes as text.

        With `fresh`, the agent starts a new conversation and remembers nothing earlier.
        """
        _check_text("prompt", prompt)
        question = _Question(prompt, {"prompt": prompt}, str.strip, parse, attempts, fresh)
        return await self._ask(question, materials)

    async def _ask(self, question: _Question, materials: Sequence[Artifact] | None) -> Any:
        convert, attempts = question.convert, max(1, question.attempts)
        shown = list(materials or ())
        check_artifacts(*shown)
        session = self._session
        converted: list[Any] = []

        async def turn(key: str) -> Result:
            async with self.desk.sitting(key) as sitting:
                offered = await sitting.show(shown, "materials")
                asked = prompt = prompts.with_materials(question.text, offered)
                for _ in range(attempts):
                    reply = await sitting.say("ask", asked, fresh=question.fresh)
                    result = Result(question.read(reply))
                    try:
                        converted.append(convert(restore_result(key, result)))
                        return result
                    except (ValueError, TypeError, KeyError) as error:
                        objection = f"{error} is missing" if type(error) is KeyError else str(error)
                    session.log.write(self.id, key, "error", f"The reply was refused: {objection}")
                    asked = prompts.ask_again(prompt, objection)
            raise AskParseError(
                f"Agent {self.id!r} gave no usable reply in {attempts} attempts: {objection}",
                result.value,
                remedy="Say more exactly what the reply should look like, or allow more attempts.",
            )

        request = self._request("ask", {**question.inputs, "materials": shown or None})
        result = await session.steps.run(
            request, lambda key: session.tasks.owned(lambda: turn(key))
        )
        return converted[0] if converted else convert(restore_result(request.label, result))

    def _request(self, op: Op, inputs: dict[str, Any]) -> Request:
        return Request(f"{op}/{self.id}", op, digest_inputs(inputs), self.id)

    def _require_independence(self, given: Sequence[Artifact]) -> None:
        seen = [
            f"{' and '.join(one.sources)} in {one.key}"
            for one in self._session.state.influences
            if one.agent == self.id
        ]
        seen += [f"{one.id} in this turn" for one in given if one.owner_agent != self.id]
        if seen:
            raise NotIndependent(
                f"Agent {self.id!r} cannot work independently: it is shown the work of {seen[0]}.",
                remedy="Hire a fresh agent for this, or drop expect_independent.",
            )


def _check_text(what: str, text: str) -> None:
    if not isinstance(text, str) or not text.strip():
        raise BadInput(f"The {what} is empty, or is not text.", remedy="Say what is wanted.")
