"""`config.toml`: the operator's own settings, which are trusted."""

from typing import Annotated

from pydantic import Field

from h5i_tui.model.budget import Budget
from h5i_tui.settings.files import read_optional_toml
from h5i_tui.settings.flows import ModelSettings, ToolSettings
from h5i_tui.settings.places import config_file
from h5i_tui.settings.runtimes import RuntimeSettings
from h5i_tui.settings.sandbox import SandboxSettings
from h5i_tui.settings.section import Section
from h5i_tui.settings.sharing import SharingSettings

_Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_Tokens = Annotated[int, Field(gt=0, lt=2**63)]


class Ceilings(Budget, frozen=True):
    """The most that any run may ask for. Forgetting to set these must not cost a fortune."""

    tokens: _Tokens | None = 50_000_000
    cost_usd: _Positive | None = 25.0
    seconds: _Positive | None = 8 * 3600.0
    daily_tokens: _Tokens | None = None
    """For this person, across all their runs and repositories, per local calendar day."""


class Settings(Section, frozen=True):
    notify: tuple[str, ...] | None = None
    quiet_after: _Positive = 300.0
    """Seconds of silence after which a working agent is flagged."""
    budget: Ceilings = Field(default_factory=Ceilings)
    runtimes: dict[str, RuntimeSettings] = Field(default_factory=dict)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    models: ModelSettings = Field(default_factory=ModelSettings)
    tools: ToolSettings = Field(default_factory=ToolSettings)
    sharing: SharingSettings = Field(default_factory=SharingSettings)


def load_settings() -> Settings:
    return read_optional_toml(config_file(), Settings)
