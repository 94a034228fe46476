"""`[models]` and `[tools]`: the models and tools that the operator lets flows use."""

from h5i_tui.settings.section import Section


class ModelSettings(Section, frozen=True):
    allowed: tuple[str, ...] = ()


class ToolSettings(Section, frozen=True):
    pass
