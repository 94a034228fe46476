"""The detached process that runs a score. `launch` starts it, and says how the two talk."""

import asyncio
import os
import runpy
import signal
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from h5i_tui.control.launch import Order, Word
from h5i_tui.control.recipe import Recipe
from h5i_tui.control.score_output import ScoreOutput
from h5i_tui.engine.directions import Directions, DryRun, directed
from h5i_tui.errors import AlreadyDriven, BadInput, Diverged, OrchestraError, RunStopped, sole_error
from h5i_tui.store.launches import forget_launch
from h5i_tui.store.repository import Repository
lazy from h5i_tui.engine.conductor import Conductor
lazy from h5i_tui.flows.check import accept_flow
lazy from h5i_tui.flows.score import flow_score
lazy from h5i_tui.patterns.jobs import run_job
lazy from h5i_tui.settings.operator import load_settings

_LONGEST_PROBLEM = 8000
"""A word must fit in a pipe that nobody is reading yet."""


class _Shift:
    def __init__(self, order: Order) -> None:
        self._order = order
        self._launcher = os.dup(1)
        self._output = ScoreOutput()
        self._has_run = False
        self._driven: tuple[Repository, str] | None = None
        self._dry_run = DryRun() if order.dry_run else None

    def work(self) -> int:
        order, recipe = self._order, self._order.recipe
        directions = Directions(
            run=order.run,
            base=order.base,
            recipe=recipe.model_dump(mode="json", exclude_defaults=True),
            remote=recipe.remote,
            on_open=self._opened,
            isolation=recipe.isolation,
            budget=recipe.budget,
            dry_run=self._dry_run,
            announce=None,
        )
        error: BaseException | None = None
        try:
            with directed(directions):
                _perform(recipe, order.root, order.run)
        except BaseException as raised:
            error = sole_error(raised)
        if isinstance(error, Diverged) and self._driven:
            forget_launch(*self._driven)  # `resume` must mean the launch that the journal fits.
        word = self._ending(error)
        self._say(word)
        return word.status

    def _opened(self, repository: Repository, run: str) -> None:
        if not (self._has_run or self._dry_run):
            self._driven = repository, run
            self._output.send_to(repository, run)
            self._say(Word(run=run, root=str(repository.root)))
        self._has_run = True

    def _ending(self, error: BaseException | None) -> Word:
        if isinstance(error, SystemExit) and not error.code:
            error = None
        if self._has_run and _is_bug(error):
            print(_score_traceback(error), file=sys.stderr, end="")
        unlogged = self._output.finish()
        if self._dry_run and self._has_run and isinstance(error, RunStopped | None):
            planned = self._dry_run
            return Word(reused=tuple(planned.reused), would_run=tuple(planned.would_run))
        problem = _as_problem(error) if self._has_run else self._never_began(error, unlogged)
        if problem is None:
            return Word()
        return Word(
            status=problem.exit_status,
            problem=str(problem)[:_LONGEST_PROBLEM].encode(errors="replace").decode(),
            remedy=problem.remedy,
            already_driven=isinstance(problem, AlreadyDriven),
        )

    def _never_began(self, error: BaseException | None, printed: str) -> OrchestraError:
        if isinstance(error, OrchestraError):
            return error
        name = Path(self._order.recipe.file or "The job").name
        if error is None or isinstance(error, SystemExit):
            cause = error.code if error and isinstance(error.code, str) else ""
            return BadInput(
                f"{name} ended without opening a run.\n{printed}{cause}".strip(),
                remedy="A score runs `async with Conductor(...)`. Its own arguments go after --.",
            )
        return BadInput(
            f"{name} failed before it opened a run: {_one_line_cause(error)}",
            remedy="Correct that and run it again.",
        )

    def _say(self, word: Word) -> None:
        with suppress(BrokenPipeError):  # The launcher need not stay to listen.
            os.write(self._launcher, word.model_dump_json().encode() + b"\n")


def _perform(recipe: Recipe, root: str, run: str | None) -> None:
    if recipe.kind != "score":
        asyncio.run(_perform_built_in(recipe, root, str(run)))
        return
    file = str(recipe.file)
    sys.argv = [file, *([] if recipe.task is None else [recipe.task]), *recipe.arguments]
    sys.path.insert(0, str(Path(file).resolve().parent))
    runpy.run_path(file, run_name="__main__")


async def _perform_built_in(recipe: Recipe, root: str, run: str) -> None:
    if recipe.job:
        async with Conductor(root, run) as conductor:
            await run_job(conductor, recipe.job)
    elif recipe.flow is not None:
        spec = accept_flow(recipe.flow, load_settings())
        await flow_score(root, run, spec, recipe.task or "", next(iter(recipe.agents), None))


def _is_bug(error: BaseException | None) -> bool:
    return isinstance(error, Exception) and not isinstance(error, OrchestraError)


def _as_problem(error: BaseException | None) -> OrchestraError | None:
    if error is None or isinstance(error, OrchestraError):
        return error
    if isinstance(error, KeyboardInterrupt | asyncio.CancelledError):
        return RunStopped("The score was interrupted.")
    if isinstance(error, SystemExit):
        return OrchestraError(f"The score exited: {error.code}")
    return OrchestraError(_one_line_cause(error))


def _score_frames(error: BaseException) -> list[traceback.FrameSummary]:
    """From the score's first frame on. Those before it only started the score."""
    frames = traceback.extract_tb(error.__traceback__)
    return [frame for frame in frames if frame.filename not in (__file__, "<frozen runpy>")]


def _score_traceback(error: BaseException | None) -> str:
    assert error is not None
    described = traceback.TracebackException.from_exception(error)
    described.stack = traceback.StackSummary.from_list(_score_frames(error))
    return "".join(described.format())


def _one_line_cause(error: BaseException) -> str:
    in_score = [frame for frame in _score_frames(error) if frame.filename == sys.argv[0]]
    place = f" (line {in_score[-1].lineno})" if in_score else ""
    return f"{type(error).__name__}: {error}{place}"


def _interrupt(*_: object) -> None:
    """A shutdown stops the run in order, as Ctrl-C would, and leaves it ready to resume."""
    signal.raise_signal(signal.SIGINT)


if __name__ == "__main__":
    os.environ.pop("MALLOC_ARENA_MAX", None)  # It has been read, and is not for other programs.
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's & leaves it ignored.
    signal.signal(signal.SIGTERM, _interrupt)
    sys.exit(_Shift(Order.model_validate_json(sys.stdin.buffer.read())).work())
