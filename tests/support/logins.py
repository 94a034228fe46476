"""Dummy subscription logins, saved as Claude Code and Codex save theirs."""

import base64
import json
from uuid import uuid4

LOGIN_FILES = {"claude": ".claude/.credentials.json", "codex": ".codex/auth.json"}


def access_token(expires):
    account = {"chatgpt_plan_type": "plus", "chatgpt_account_id": "dummy"}
    claims = {"jti": uuid4().hex, "exp": int(expires), "https://api.openai.com/auth": account}
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.x"


def log_in(runtime, home, *, expires):
    access, refresh = access_token(expires), "dummy-refresh-token-first"
    login = {
        "claudeAiOauth": {
            "accessToken": access,
            "refreshToken": refresh,
            "expiresAt": int(expires * 1000),
            "scopes": ["user:inference", "user:profile"],
            "subscriptionType": "max",
        }
    }
    if runtime == "codex":
        tokens = {"id_token": access, "access_token": access, "refresh_token": refresh}
        login = {
            "auth_mode": "chatgpt",
            "tokens": tokens | {"account_id": "dummy"},
            "last_refresh": "2020-01-01T00:00:00Z",
        }
    path = home / LOGIN_FILES[runtime]
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(login))
    return path
