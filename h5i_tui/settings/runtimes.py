"""`[runtimes.NAME]`: the agent programs that the operator defines or adjusts."""

from h5i_tui.settings.section import Section


class RuntimeSettings(Section, frozen=True):
    command: tuple[str, ...] | None = None
    """Defines a command runtime, or stands in for the built-in runtime of this name."""
