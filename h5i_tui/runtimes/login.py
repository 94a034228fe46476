"""Who pays for an agent, and how its credentials get to the provider."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self
from urllib.parse import urlsplit

from h5i_tui.errors import BadInput
from h5i_tui.model.secrets import secrets_in
from h5i_tui.runtimes.fields import Json, read_json
from h5i_tui.runtimes.providers import PROVIDERS
from h5i_tui.runtimes.subscription import Subscription
from h5i_tui.sandbox.access import ModelApi
from h5i_tui.settings.runtimes import clean_key

STAND_IN_KEY = "h5i-proxy-adds-the-key"
"""What an agent is given in place of an API key."""
_TOKEN_NAMES = ("token", "key", "access", "refresh")


@dataclass(frozen=True)
class Login:
    account: str
    """Who pays, in words."""
    apis: tuple[ModelApi, ...] = ()
    keys: tuple[str, ...] = field(default=(), repr=False)
    """The credentials that are not in a file."""
    env: Mapping[str, str] = field(default=frozendict(), repr=False)
    url_variable: str | None = None
    """Tells the agent where the proxy serves its API."""
    hosts: tuple[str, ...] = ()
    subscription: Subscription | None = None
    bypasses_proxy: bool = False
    """Some model requests do not go to `apis`, so the proxy cannot count them."""

    @property
    def stays_on_host(self) -> bool:
        return bool(self.keys) and not self.subscription and not self.hosts

    @property
    def is_metered(self) -> bool:
        return bool(self.apis) and not self.bypasses_proxy

    @property
    def secrets(self) -> tuple[str, ...]:
        """Read afresh each time, since a subscription's tokens rotate."""
        saved = read_json(self.subscription.source) if self.subscription else {}
        return (*self.keys, *_tokens(saved))

    def sending(self, headers: Mapping[str, str], query: Mapping[str, str] | None = None) -> Self:
        """With more that the proxy adds to each request. Any of it may be a credential."""
        headers = {
            name.lower(): clean_key(value, f"the header {name}") for name, value in headers.items()
        }
        query = query or {}
        apis = (replace(api, headers=headers | dict(api.headers), query=query) for api in self.apis)
        named = {name.replace("-", "_"): value for name, value in {**headers, **query}.items()}
        bearer = headers.get("authorization", "").split()[-1:]
        return replace(self, apis=tuple(apis), keys=(*self.keys, *secrets_in(named), *bearer))


def _tokens(content: Json) -> Iterator[str]:
    for name, value in content.items():
        if isinstance(value, dict):
            yield from _tokens(value)
        elif isinstance(value, str) and name.lower().endswith(_TOKEN_NAMES):
            yield value


def keyed(name: str, upstream: str, key: str, source: str, header: str = "authorization") -> Login:
    """An API key, which the proxy adds."""
    key = clean_key(key, source)
    api = model_api(name, upstream, {header: f"Bearer {key}" if header == "authorization" else key})
    return Login(f"the API key in {source}, at {urlsplit(upstream).hostname}", (api,), (key,))


def keyed_by_variables(name: str, key: str, source: str, gateway: str | None = None) -> Login:
    """The same, for an agent that takes that provider's usual variables."""
    provider = PROVIDERS[name]
    return replace(
        keyed(name, gateway or provider.url, key, source, provider.key_header),
        env={provider.key_variable: STAND_IN_KEY},
        url_variable=provider.url_variable,
    )


def model_api(name: str, upstream: str, headers: Mapping[str, str] | None = None) -> ModelApi:
    """With no headers, the agent's own credentials pass through."""
    if not upstream.startswith(("http://", "https://")):
        raise BadInput(
            f"The base URL for {name}, {upstream!r}, is not an http or https address.",
            remedy="Correct it, or unset it to use the provider's own.",
        )
    return ModelApi(name, upstream.rstrip("/"), headers or {})
