"""`[sandbox]`: what the operator lets sandboxes reach."""

from h5i_tui.settings.section import Section


class SandboxSettings(Section, frozen=True):
    allowed_hosts: tuple[str, ...] = ()
