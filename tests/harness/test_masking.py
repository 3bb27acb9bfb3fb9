import base64
import json
import re

import pytest

from argus import Harness, Policy
from argus.harness.masking import SecretMasker, is_secret_name
from argus.harness.streaming import MaskedStream
from tests.support.agent import Scripted, call, result_of

BODY = "Ab1Cd2Ef3Gh4Ij5Kl6Mn7Op8Qr9St0Uv1Wx2Yz3A"


@pytest.mark.parametrize(
    "shape",
    [
        *("sk-{}", "sk-ant-api03-{}", "sk-or-v1-{}", "sk_live_{}", "gsk_{}", "AIza{}", "hf_{}"),
        *("ghp_{}", "github_pat_{}", "glpat-{}", "xoxb-{}", "eyJ{0}.eyJ{0}.{0}"),
        *("Authorization: Bearer {}", "postgres://app:{}@db/main"),
        "1\t-----BEGIN RSA PRIVATE KEY-----\n2\t{0}\n3\tAb1C==\n4\t-----END RSA PRIVATE KEY-----",
        "AKIAAB1CD2EF3GH4IJ5K",
    ],
)
def test_common_formats_are_masked(shape):
    masked = SecretMasker().data({"out": [f'key="{shape.format(BODY)}" after']})["out"][0]
    assert "ab1c" not in masked.lower()
    assert masked.endswith('" after')


def test_ordinary_code_is_untouched():
    code = (
        "task-runner-for-the-weekly-report sk-learn-is-a-library-name password = input() "
        f"sha256={BODY} https://host:8080/a@b postgres://app:${{PASSWORD}}@db Bearer <token>"
        " echo a://b:c;date;d@e"
    )
    assert SecretMasker().text(code) == code


def test_credential_names():
    secret = (
        "X_API_KEY AWS_SECRET_ACCESS_KEY GITHUB_TOKEN PGPASSWORD MYSQL_PWD db_pass SSH_AUTH_SOCK"
    )
    plain = "PATH PWD OLDPWD HOME KEYBOARD GIT_AUTHOR_NAME TOKENIZERS_PARALLELISM GIT_CONFIG_KEY_0"
    assert list(filter(is_secret_name, f"{secret} {plain}".split())) == secret.split()


def test_a_secret_reaches_no_model_event_session_or_answer(workdir, monkeypatch):
    secret = "correct horse battery"
    encoded = base64.b64encode(secret.encode()).decode()
    monkeypatch.setenv("DB_PASSWORD", secret)
    monkeypatch.setenv("FEATURE_TOKEN", "1")
    (workdir / ".env").write_text("STRIPE_SECRET=from-the-file")
    (workdir / "notes.txt").write_text(f"{secret} {encoded} from-the-file")
    (workdir / "ARGUS.md").write_text(secret)
    events = []
    provider = Scripted(call("read_file", path="notes.txt"), f"It is {secret}")
    harness = Harness(
        provider=provider, policy=Policy("yolo"), on_event=lambda *event: events.append(event)
    )
    answer = harness.run(f"Is it {secret}?")
    assert harness.messages[2]["text"] == "1\t[REDACTED] [REDACTED] [REDACTED]"
    assert secret not in json.dumps([provider.requests, events, answer])
    assert secret not in harness.session_path.read_text()


@pytest.mark.parametrize(
    "made",
    [
        call("read_file", path="key.pem"),
        call("read_file", path="key.pem", offset=2, limit=2),
        call("grep", pattern="Qa1b"),
    ],
)
def test_no_choice_of_lines_shows_a_private_key(made, workdir):
    lines = ["-----BEGIN PRIVATE KEY-----", "Qa1b" * 16, "Qa1b" * 2, "-----END PRIVATE KEY-----"]
    (workdir / "key.pem").write_text("\r\n".join([*lines, "after"]))
    assert "Qa1b" not in result_of(workdir, made)
    assert result_of(workdir, call("grep", pattern="after")) == "key.pem:5:after"


def test_the_secrets_of_a_workspace_elsewhere_are_masked(tmp_path):
    (tmp_path / ".env").write_text("SHOP_SECRET=kept-in-the-workspace")
    (tmp_path / "log").write_text("sent kept-in-the-workspace")
    assert result_of(tmp_path, call("read_file", path="log")) == "1\tsent [REDACTED]"


def test_a_custom_provider_may_have_no_key():
    provider = Scripted()
    provider.api_key = None
    assert Harness(provider=provider).run("task") == "done"


def test_an_ordinary_env_file_leaves_source_code_as_it_is(workdir):
    plain = {
        "POSTGRES_PASSWORD": "postgres",
        "SECRET_KEY": "secret",
        "DB_PASS": "password",
        "API_KEY": "changeme",
        "JWT_SECRET": "development",
        "APP_TOKEN": "access_token",
        "ADMIN_PASSWORD": "Example",
        "AUTH_USER_MODEL": "accounts.User",
        "TOKEN_TTL": "604800",
        "AUTH_URL": "http://localhost:3000/api/auth",
        "TLS_KEY": "/etc/ssl/site.key",
        "SESSION_SECRET": "dev-secret-key",
        "REDIS_PASSWORD": "123456",
        "AUTH": "database",
    }
    (workdir / ".env").write_text("".join(f"{name}={value}\n" for name, value in plain.items()))
    source = f"import secrets; postgres://postgres:postgres@db {' '.join(plain.values())}"
    (workdir / "app.py").write_text(source)
    assert result_of(workdir, call("read_file", path="app.py")) == f"1\t{source}"


@pytest.mark.parametrize(
    "value",
    ["hunter2", "xkqjzmwpvb", "PlumHarbour", "48213975", "correcthorsebattery", "/Zk3+a/9Q"],
)
def test_whatever_could_be_a_secret_is_masked_from_any_env_file(value, workdir):
    (workdir / ".env.local").write_text(f"DB_PASSWORD={value}")
    (workdir / "log").write_text(f"sent {value} to db://app:swordfish@host")
    shown = result_of(workdir, call("read_file", path="log"))
    assert shown == "1\tsent [REDACTED] to db://app:[REDACTED]@host"


@pytest.mark.parametrize("value", ["sunshine", "ab12"])
@pytest.mark.parametrize(
    "place", ["PGPASSWORD={}", "db_pass: {}", '"password": "{}"', "--password {}", "pwd = '{}'"]
)
def test_a_password_that_is_one_word_is_masked_where_it_is_given_as_one(value, place, workdir):
    (workdir / ".env").write_text(f"DB_PASSWORD={value}")
    (workdir / "notes").write_text(f"{value} all day; {place.format(value)}")
    shown = result_of(workdir, call("read_file", path="notes"))
    assert shown == f"1\t{value} all day; {place.format('[REDACTED]')}"


KEY_BLOCK = f"-----BEGIN PRIVATE KEY-----\n{BODY * 2}\nAb1C==\n-----END PRIVATE KEY-----"
STREAMED = f"sk-{BODY} and Bearer {BODY}, {'word ' * 200}db://a:Ab1Cd@h {KEY_BLOCK} a Ab1C 9 é."


@pytest.mark.parametrize("size", [1, 2, 3, 7, 64, 999])
async def test_a_stream_shows_no_secret_however_it_is_cut(size):
    masker, pieces = SecretMasker(), []
    masker.add("Ab1C 9 é")

    async def emit(kind, payload):
        pieces.append(payload["text"])

    stream = MaskedStream("text", masker, emit)
    for at in range(0, len(STREAMED), size):
        await stream.add(STREAMED[at : at + size])
    await stream.flush()
    # At most the first two characters of a known secret get ahead of its mask.
    assert re.sub(r"(?:Ab?|sk)(?=\[)", "", "".join(pieces)) == masker.text(STREAMED)
