import base64
import json

import pytest

from argus import Harness, Policy
from argus.harness.masking import SecretMasker, is_secret_name
from tests.support.agent import Scripted, call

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
