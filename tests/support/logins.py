"""Dummy subscription logins, saved as each agent saves its own."""

import base64
import json
from uuid import uuid4

LOGIN_FILES = {
    "claude": ".claude/.credentials.json",
    "codex": ".codex/auth.json",
    "gemini": ".gemini/oauth_creds.json",
    "opencode": ".local/share/opencode/auth.json",
}


def access_token(expires):
    account = {"chatgpt_plan_type": "plus", "chatgpt_account_id": "dummy"}
    claims = {"jti": uuid4().hex, "exp": int(expires), "https://api.openai.com/auth": account}
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.x"


def log_in(runtime, home, *, expires):
    access, refresh, until = access_token(expires), "dummy-refresh-token", int(expires * 1000)
    tokens = {"access_token": access, "refresh_token": refresh}
    login = {
        "claude": {
            "claudeAiOauth": {
                "accessToken": access,
                "refreshToken": refresh,
                "expiresAt": until,
                "scopes": ["user:inference", "user:profile"],
                "subscriptionType": "max",
            }
        },
        "codex": {
            "auth_mode": "chatgpt",
            "tokens": {**tokens, "id_token": access, "account_id": "dummy"},
            "last_refresh": "2020-01-01T00:00:00Z",
        },
        "gemini": {**tokens, "token_type": "Bearer", "expiry_date": until},
        "opencode": {
            "openai": {"type": "oauth", "access": access, "refresh": refresh, "expires": until}
        },
    }[runtime]
    path = home / LOGIN_FILES[runtime]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(login))
    if runtime == "gemini":
        chosen = {"security": {"auth": {"selectedType": "oauth-personal"}}}
        settings = {**chosen, "model": {"name": "gemini-2.5-pro"}}
        path.with_name("settings.json").write_text(json.dumps(settings))
    return path
