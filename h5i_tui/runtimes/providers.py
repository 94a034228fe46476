"""The providers' APIs, and the variables by which their client libraries find them."""

import os
from typing import NamedTuple


class Provider(NamedTuple):
    key_variable: str
    url_variable: str
    own_url: str
    key_header: str

    @property
    def url(self) -> str:
        return os.environ.get(self.url_variable) or self.own_url


PROVIDERS = {
    "anthropic": Provider(
        "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com", "x-api-key"
    ),
    "openai": Provider(
        "OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/v1", "authorization"
    ),
    "google": Provider(
        "GEMINI_API_KEY",
        "GOOGLE_GEMINI_BASE_URL",
        "https://generativelanguage.googleapis.com",
        "x-goog-api-key",
    ),
}
