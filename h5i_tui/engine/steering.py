"""The driver's side of what people ask of a run."""

from h5i_tui.engine.vetting import objection
from h5i_tui.errors import RunStopped
from h5i_tui.model import events
lazy from h5i_tui.engine.session import Session

_TAKEN_ELSEWHERE = (events.GateAnswered, events.MessageSent)
"""A gate's result and a turn's delivery record these."""
_FOR_PEOPLE = (events.Commented, events.ArchiveSet, events.ShellOpened)


class Steering:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._seen: set[str] = set()

    def catch_up(self, *, starting: bool = False) -> bool:
        """Act on each command that is new. True if there was one."""
        session = self._session
        if len(session.state.commands) == len(self._seen):
            return False
        for command in list(session.state.commands):
            if command.id in self._seen:
                continue
            self._seen.add(command.id)
            if command.id in session.state.taken or isinstance(command, _FOR_PEOPLE):
                continue
            refused = objection(session.journal, session.settings, command)
            refused = refused or self._act(command, starting)
            if refused or not isinstance(command, _TAKEN_ELSEWHERE):
                session.record(events.CommandTaken(command=command.id, refused=refused))
        return True

    def _act(self, command: events.Command, starting: bool) -> str:
        """Returns why it could not."""
        session = self._session
        match command:
            case events.CancelRequested() if starting:
                return "the run had stopped by then"
            case events.CancelRequested(key=None):
                remedy = f"`h5i-tui resume {session.run}` continues it."
                session.tasks.halt(RunStopped(f"{command.by} cancelled the run.", remedy=remedy))
            case events.CancelRequested(key=str(key)):
                return "" if session.steps.cancel(key, command.by) else f"{key} had ended by then"
            case events.RetryRequested(key=key):
                if key not in session.state.failed:
                    return f"{key} has not failed"
                session.record(events.StepReleased(key=key))
            case events.HostAllowed(host=host):
                session.allow_host(host)
        return ""
