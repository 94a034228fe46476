"""Which failures the next resume tries again, when one has ended the run."""

from collections.abc import Iterator, Sequence

from h5i_tui.model.state import RunState


def to_release(
    state: RunState, raised: Sequence[tuple[BaseException, str]], escaped: BaseException
) -> list[str]:
    """The steps that caused it, those cancelled as it fell, and failures that nothing came after.

    `raised` has each exception that a step gave the score, with the step's key.
    """
    causes = {id(error): error for error in _causes(escaped, set())}
    guilty = {key for error, key in raised if id(error) in causes}
    for error, _ in raised:
        causes.pop(id(error), None)
    if any(isinstance(error, TimeoutError) for error in causes.values()):  # The score's own.
        dropped = [step for step in state.steps.values() if step.dropped and not step.released]
        guilty |= {step.key for step in sorted(dropped, key=lambda s: s.end_position or 0)[-1:]}
    last_start = max((step.start_position for step in state.steps.values()), default=0)
    first_blow = min([last_start, *(state.steps[key].end_position or 0 for key in guilty)])
    return [
        step.key
        for step in state.steps.values()
        if step.is_settled and step.state != "done" and not step.by
        if step.key in guilty
        or (step.end_position or 0) > (first_blow if step.dropped else last_start)
    ]


def _causes(error: BaseException | None, seen: set[int]) -> Iterator[BaseException]:
    if error is None or id(error) in seen:
        return
    seen.add(id(error))
    yield error
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for cause in (error.__cause__, *members):
        yield from _causes(cause, seen)
