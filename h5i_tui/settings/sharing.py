"""`[sharing]`: whose fetched answers a driver acts on."""

from h5i_tui.settings.section import Section


class SharingSettings(Section, frozen=True):
    allowed_signers: str | None = None
