"""Whether a driver may act on what came from another clone."""

from h5i_tui.errors import NeedsConsent
from h5i_tui.model import events
from h5i_tui.model.text import one_line
from h5i_tui.settings.operator import Settings
from h5i_tui.store.journal import Journal
from h5i_tui.store.trust import Trust
lazy from h5i_tui.store.signatures import is_signed, statement


def objection(journal: Journal, settings: Settings, command: events.Command) -> str:
    """Why the driver will not act on the command; empty if it will."""
    if Trust.of(journal.repository, journal.run).is_local(command.writer, command.seq):
        return ""
    if allowed := settings.sharing.allowed_signers:
        state = journal.state
        if not is_signed(state.created, command, allowed):
            return "it is not signed by an allowed signer"
        said = statement(state.created, command)
        for other in state.commands_of(type(command)):
            came_first = other.id in state.taken or other.order < command.order
            if came_first and other.id != command.id and statement(state.created, other) == said:
                return "it is a copy of an earlier command"
    if isinstance(command, events.BudgetSet):
        ceilings = settings.budget.limits()
        for measure, limit in command.limits.limits().items():
            if limit > ceilings.get(measure, limit):
                return f"another clone cannot raise {measure} above this machine's ceiling"
    if isinstance(command, events.HostAllowed):
        return "only the machine that drives the run can open its sandboxes to a host"
    return ""


def require_accepted(journal: Journal, settings: Settings) -> None:
    """Step results are not signed. Where signers are listed, a person must vouch for others'."""
    if not settings.sharing.allowed_signers:
        return
    if writers := Trust.of(journal.repository, journal.run).unaccepted(journal.timeline.authors):
        named = {one.writer: f"{one.by} on {one.host}" for one in journal.state.sessions}
        who = ", ".join(one_line(named.get(writer, f"clone {writer}")) for writer in writers)
        raise NeedsConsent(
            f"Run {journal.run!r} has step results from elsewhere, which nobody signs: {who}, by "
            "their own account. Going on here builds on them.",
            remedy=f"Read them with `h5i-tui replay {journal.run}`. If you trust them: "
            f"h5i-tui share accept {journal.run}",
        )


def accept(journal: Journal) -> bool:
    """Whether there was anything to accept."""
    trust = Trust.of(journal.repository, journal.run)
    if unaccepted := trust.unaccepted(journal.timeline.authors):
        trust.accepted |= unaccepted
        trust.save()
    return bool(unaccepted)
