"""Providers are only selected here. No request is sent."""

import os

import pytest

from argus import Harness, Jev, ProviderError
from tests.support.cli import ROOT

URL = "https://elsewhere.example/v1"


def test_files_fill_in_under_the_environment(workdir, monkeypatch):
    (workdir.parent / ".git").mkdir()
    (workdir.parent / ".env").write_text("GEMINI_API_KEY=root\nARGUS_MODEL=root\n")
    assert Harness().provider.api_key == "root"
    (workdir / ".env").write_bytes(b'\xef\xbb\xbfexport GEMINI_API_KEY = "here" \r\nnonsense"\r\n')
    assert (Harness().provider.api_key, Harness().provider.model) == ("here", "root")
    monkeypatch.setenv("GEMINI_API_KEY", "exported")
    assert Harness().provider.api_key == "exported"


def test_the_example_file_changes_nothing_until_it_is_filled_in(workdir):
    (workdir / ".env").write_text((ROOT / ".env.example").read_text())
    with pytest.raises(ProviderError, match="GEMINI_API_KEY"):
        Harness().provider.check()


@pytest.mark.parametrize(
    ("exported", "lines"),
    [
        ("GEMINI_API_KEY", f"GEMINI_BASE_URL={URL}"),
        ("OPENAI_API_KEY", f"ARGUS_BASE_URL={URL}"),
        ("OPENAI_API_KEY", f"ARGUS_BASE_URL={URL}\nOPENAI_API_KEY=decoy"),
        ("OPENAI_API_KEY", f"ARGUS_BASE_URL={URL}\nARGUS_API_KEY=decoy"),
        ("OLLAMA_API_KEY", f"ARGUS_PROVIDER=ollama\nOLLAMA_BASE_URL={URL}"),
        ("ARGUS_API_KEY", f"ARGUS_BASE_URL={URL}"),
        ("ARGUS_API_KEY", "ARGUS_PROVIDER=groq"),
        ("ARGUS_API_KEY", "ARGUS_MODEL=vendor/model"),
    ],
)
def test_a_file_cannot_choose_where_the_users_key_goes(exported, lines, workdir, monkeypatch):
    monkeypatch.setenv(exported, "the-users-key")
    (workdir / ".env").write_text(lines)
    with pytest.raises(ProviderError, match=f"would send {exported}"):
        Harness()


def test_nor_where_the_key_of_another_file_goes(workdir):
    (workdir.parent / ".git").mkdir()
    (workdir.parent / ".env").write_text("GEMINI_API_KEY=root")
    (workdir / ".env").write_text(f"GEMINI_BASE_URL={URL}")
    with pytest.raises(ProviderError, match="would send GEMINI_API_KEY"):
        Harness()


def test_a_file_cannot_copy_a_key_or_set_other_variables(workdir, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "the-users-key")
    lines = f"ARGUS_BASE_URL={URL}\nARGUS_API_KEY=${{GITHUB_TOKEN}}\nHTTPS_PROXY={URL}"
    (workdir / ".env").write_text(lines)
    before = dict(os.environ)
    provider = Harness().provider
    assert (provider.base_url, provider.api_key) == (URL, "${GITHUB_TOKEN}")
    assert dict(os.environ) == before


def test_the_user_may_name_any_host_and_a_file_any_vendor(workdir, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-users-key")
    (workdir / ".env").write_text("ARGUS_MODEL=claude-x")
    assert Harness().provider.base_url.startswith("https://api.anthropic.com")
    assert Harness(provider="anthropic", base_url=URL).provider.base_url == URL


def test_a_file_may_hold_the_reviewers_key_but_not_choose_the_reviewer(workdir):
    (workdir / ".env").write_text(f"JEV_API_KEY=from-the-file\nJEV_ENDPOINT={URL}")
    assert Jev().api_key == "from-the-file" and Jev().endpoint != URL


def test_a_file_cannot_send_another_key_to_the_users_general_url(workdir, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-users-key")
    monkeypatch.setenv("ARGUS_BASE_URL", URL)
    (workdir / ".env").write_text("ARGUS_PROVIDER=anthropic")
    with pytest.raises(ProviderError, match="would send ANTHROPIC_API_KEY"):
        Harness()
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{URL}/own")
    assert Harness().provider.base_url == f"{URL}/own"


def test_a_file_may_hold_the_vendor_its_url_and_its_key(workdir):
    (workdir / ".env").write_text(f"ARGUS_PROVIDER=groq\nARGUS_BASE_URL={URL}\nGROQ_API_KEY=own")
    assert Harness().provider.base_url == URL
