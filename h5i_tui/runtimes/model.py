"""A model called directly, for turns that need no checkout: flow nodes, judges and debaters."""

import json
import os
import re
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Literal
from urllib.parse import urlsplit

import anyio.to_thread
lazy from pydantic_ai.direct import model_request_stream
lazy from pydantic_ai.exceptions import AgentRunError, UserError
lazy from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart
lazy from pydantic_ai.models import Model
lazy from pydantic_ai.models.anthropic import AnthropicModel
lazy from pydantic_ai.models.openai import OpenAIChatModel
lazy from pydantic_ai.providers.anthropic import AnthropicProvider
lazy from pydantic_ai.providers.openai import OpenAIProvider
lazy from pydantic_ai.usage import RequestUsage

from h5i_tui.errors import BadInput, TurnFailed, suggest
from h5i_tui.model.budget import Spend
from h5i_tui.model.secrets import Secrets
from h5i_tui.runtimes.pricing import price
from h5i_tui.runtimes.providers import PROVIDERS
from h5i_tui.runtimes.turn import Conversing, Logged, Spent, Turn, TurnHost
from h5i_tui.sandbox.access import Box
from h5i_tui.settings.extras import how_to_add
from h5i_tui.settings.operator import Settings
from h5i_tui.settings.places import config_file
from h5i_tui.settings.runtimes import RuntimeSettings, clean_key

Api = Literal["anthropic", "openai"]

_DEFAULT_MODELS: dict[Api, str] = {"anthropic": "claude-sonnet-5-6", "openai": "gpt-6.1-sol"}
_EFFORTS = ("minimal", "low", "medium", "high", "xhigh", "max")
_QUALIFIED = re.compile(r"([^:/]+)[:/](.+)")
_OPENAI_NAME = re.compile(r"gpt-|chatgpt-|o\d")
_CHARACTERS_A_TOKEN = 4
_NO_KEY = "none"
"""The client libraries insist on a key, which a local server does not need."""


@dataclass(frozen=True)
class Target:
    """A model and how to reach it."""

    provider: str
    name: str
    api: Api
    url: str
    key: str = field(repr=False)

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}"


class ModelRuntime:
    access = None
    scripted = False
    reports_usage_live = False

    def __init__(self, settings: Settings) -> None:
        if not all(map(find_spec, ("pydantic_ai", *_DEFAULT_MODELS))):
            raise BadInput(
                "The model runtime needs libraries that are not installed.",
                remedy=how_to_add("model"),
            )
        self._models = settings.models
        self._options = settings.runtimes.get("model", RuntimeSettings())

    @property
    def secrets(self) -> tuple[str, ...]:
        names = [PROVIDERS[api].key_variable for api in _DEFAULT_MODELS]
        names += [one.key_env for one in self._models.endpoints.values() if one.key_env]
        return tuple(key for name in names if (key := os.environ.get(name, "").strip()))

    def chain(self, model: str | None) -> list[Target]:
        """The models to try in order. Raises `BadInput` unless each can be called."""
        names = [model] if model else [self._default(), *self._models.fallback]
        return [self._target(name) for name in names]

    async def run(self, turn: Turn, box: Box | None, host: TurnHost) -> str:
        chain = self.chain(turn.model)
        # The conversation is its own token: what each side said, in turn.
        said: list[str] = json.loads(turn.conversation or "[]")
        prompt = turn.prompt if said else f"{turn.recap}\n\n{turn.prompt}".lstrip("\n")
        effort = turn.effort or self._options.effort
        if effort and effort not in _EFFORTS:
            raise TurnFailed(f"There is no effort {effort!r}.", remedy=suggest(effort, _EFFORTS))
        failures = []
        for target in chain:
            try:
                reply = await _reply(target, [*said, prompt], effort, host)
            except TurnFailed as failure:
                host.emit(Logged("error", str(failure)))
                failures.append(str(failure))
            else:
                host.emit(Conversing(json.dumps([*said, prompt, reply])))
                return reply
        raise TurnFailed(
            f"No model answered for {turn.agent!r}. {' '.join(failures)}",
            remedy="Check the model's name, its key and its address, then resume the run.",
        )

    def _default(self) -> str:
        if named := self._models.default or self._options.model:
            return named
        for api, model in _DEFAULT_MODELS.items():
            if os.environ.get(PROVIDERS[api].key_variable):
                return f"{api}:{model}"
        raise BadInput(
            "The model runtime has no model to call.",
            remedy=f'Set ANTHROPIC_API_KEY or OPENAI_API_KEY, put default = "PROVIDER:NAME" under '
            f"[models] in {config_file()}, or use another runtime (--agent claude).",
        )

    def _target(self, model: str) -> Target:
        provider, name = match.groups() if (match := _QUALIFIED.fullmatch(model)) else ("", "")
        if endpoint := self._models.endpoints.get(provider):
            return Target(provider, name, "openai", endpoint.url, endpoint.key() or _NO_KEY)
        for api in _DEFAULT_MODELS:
            if provider == api:
                return _hosted(api, name)
        if model.startswith("claude-"):
            return _hosted("anthropic", model)
        # Any other name could be anyone's, so it goes only where the operator has pointed.
        if _OPENAI_NAME.match(model) or os.environ.get("OPENAI_BASE_URL"):
            return _hosted("openai", model)
        raise BadInput(
            f"No provider is known for the model {model!r}.",
            remedy="Write anthropic:NAME, openai:NAME, or ENDPOINT:NAME with a url under "
            f"[models.endpoints.ENDPOINT] in {config_file()}.",
        )


def _hosted(api: Api, name: str) -> Target:
    provider, variable = PROVIDERS[api], PROVIDERS[api].key_variable
    key = clean_key(os.environ.get(variable, ""), variable)
    if not key and provider.url == provider.own_url:
        raise BadInput(f"The model {api}:{name} needs a key.", remedy=f"Set {variable}.")
    return Target(api, name, api, provider.url, key or _NO_KEY)


async def _reply(target: Target, said: list[str], effort: str | None, host: TurnHost) -> str:
    # Importing takes seconds, which the worker's other steps should not have to wait out.
    await anyio.to_thread.run_sync(import_module, f"pydantic_ai.models.{target.api}")
    history = [
        ModelResponse([TextPart(text)]) if index % 2 else ModelRequest.user_text_prompt(text)
        for index, text in enumerate(said)
    ]
    options: Any = {"thinking": effort} if effort else {}
    try:
        async with (
            _client(target) as model,
            model_request_stream(model, history, model_settings=options) as stream,
        ):
            try:
                async for _ in stream:
                    pass
            finally:  # A reply that is cut off is billed too.
                response = stream.get()
                reply = response.text or ""
                spend = price(_spend(response.usage, said, reply), target.name)
                host.emit(Spent(spend, str(target)))
    except (AgentRunError, UserError) as error:
        # Half of a key would get past redaction.
        detail = Secrets([target.key]).redact_text(str(error))[:500]
        raise TurnFailed(f"{target} at {urlsplit(target.url).hostname} failed: {detail}") from error
    if reply:
        host.emit(Logged("text", reply))
    # Only the provider's own word shows that a stream ended because the reply was complete.
    ending = (response.provider_details or {}).get("finish_reason")
    if ending is None or response.finish_reason in ("length", "content_filter"):
        raise TurnFailed(f"The reply of {target} was cut off ({ending or 'the stream ended'}).")
    if not reply.strip():
        raise TurnFailed(f"{target} gave an empty reply.")
    return reply


def _client(target: Target) -> Model:
    if target.api == "anthropic":
        anthropic = AnthropicProvider(base_url=target.url, api_key=target.key)
        return AnthropicModel(target.name, provider=anthropic)
    openai = OpenAIProvider(base_url=target.url, api_key=target.key)
    return OpenAIChatModel(target.name, provider=openai)


def _spend(usage: RequestUsage, said: list[str], reply: str) -> Spend:
    if not usage.total_tokens:  # A reply that came without a count must not look free.
        read, written = sum(map(len, said)), len(reply)
        return Spend(read // _CHARACTERS_A_TOKEN, output_tokens=written // _CHARACTERS_A_TOKEN)
    return Spend(
        usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens,
        usage.cache_read_tokens,
        usage.cache_write_tokens,
        usage.output_tokens,
    )
