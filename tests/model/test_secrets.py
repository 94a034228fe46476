from h5i_tui.model.secrets import Secrets, secrets_in, secrets_in_env_file


def test_credentials_in_an_env_file_are_redacted_and_ordinary_settings_are_not():
    secret = ["hunter2hunter2", "a quoted pass phrase", "s3cr3tpw", "T0a1b2c3d4e5f6g7h8"]
    plain = ["us-east-1", "claude-sonnet-4-5-20250929", "postgres", "http://localhost:3000"]
    text = f"""
export DB_PASS={secret[0]} # For development
APP_SECRET="{secret[1]}"\r
DATABASE_URL=postgres://app:{secret[2]}@localhost/app
HOOK='{secret[3]}'
REGION={plain[0]}
MODEL={plain[1]}
POSTGRES_PASSWORD={plain[2]}
ORIGIN={plain[3]}
"""
    secrets = Secrets(secrets_in_env_file(text))
    assert list(map(secrets.redact_text, secret + plain)) == ["[redacted]"] * 4 + plain


def test_a_variable_that_only_names_or_points_is_no_credential():
    environment = {
        "SONAR_PROJECT_KEY": "payments_service_api",
        "TOKEN_FILE": "secrets/token-0001.txt",
        "SIGNING_KEY": "dummy-0123456789",
    }
    assert secrets_in(environment) == ["dummy-0123456789"]


def test_the_password_in_a_url_of_the_environment_is_known():
    environment = {"DATABASE_URL": "postgres://app:made-up-4711@db/app", "HOME_URL": "https://a.b"}
    assert secrets_in(environment) == ["made-up-4711"]
