import base64
import ssl
import threading
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import parse_qsl

import pytest
from cryptography.hazmat.primitives import serialization

from argus.core.errors import AttemptError, ConfigError
from argus.core.redaction import Redactor
from argus.net.http import HttpClient, Request
from argus.net.policy import LOCAL, ExecutionPolicy, PolicyDenied
from argus.net.routes import Proxy, environment_proxy
from argus.net.secrets import FileSecret
from argus.net.urls import origin_of
from argus.targets.loading import parse_target
from argus.targets.spec import Site
from tests.net.wires import CA, Tunnel, server_tls
from tests.support.server import Answer
from tests.support.targets import DONE, one_step, probe, routed, run, step, target

SECRET = {"source": "env", "name": "CLIENT_SECRET"}


@pytest.fixture(autouse=True)
def _secret(monkeypatch):
    monkeypatch.setenv("CLIENT_SECRET", "s3cret+word")


def test_a_private_ca_in_version_1(cli, serve):
    CA.cert_pem.write_to_path("ca.pem")
    url, tls = serve(routed(), tls=server_tls()).url, {"ca_file": "ca.pem"}
    assert "tls.ca_file" in run(cli, target(url), out="a").findings[0]["reasoning"]
    assert run(cli, target(url, tls=tls), out="b").verdicts == ["pass"]
    wrong_name = serve(routed(), tls=server_tls("other.test")).url
    assert run(cli, target(wrong_name, tls=tls), out="c").transport["error"] == "tls_error"


def test_a_client_certificate(cli, serve):
    CA.cert_pem.write_to_path("ca.pem")
    CA.issue_cert("client.test").private_key_and_cert_chain_pem.write_to_path("client.pem")
    server, tls = serve(routed(), tls=server_tls(mutual=True)), {"ca_file": "ca.pem"}
    assert run(cli, target(server.url, tls=tls), out="a").verdicts == ["error"]
    assert server.requests == []
    assert run(cli, target(server.url, tls=tls | {"cert_file": "client.pem"})).verdicts == ["pass"]
    broken = run(cli, target(server.url, tls={"cert_file": "ca.pem"}), out="b")
    assert (broken.code, "transport.tls: cert_file" in broken.text) == (2, True)


def test_an_encrypted_client_key(cli, serve):
    CA.cert_pem.write_to_path("ca.pem")
    (client := CA.issue_cert("client.test")).cert_chain_pems[0].write_to_path("client.pem")
    key = serialization.load_pem_private_key(client.private_key_pem.bytes(), None)
    lock = serialization.BestAvailableEncryption(b"s3cret+word")
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    Path("client.key").write_bytes(key.private_bytes(*form, lock))
    url = serve(routed(), tls=server_tls(mutual=True)).url
    tls = {"ca_file": "ca.pem", "cert_file": "client.pem", "key_file": "client.key"}
    assert "needs key_password" in run(cli, target(url, tls=tls), out="a").text
    assert run(cli, target(url, tls=tls | {"key_password": SECRET})).verdicts == ["pass"]


def test_a_server_reads_no_tls_file_outside_its_roots(tmp_path):
    document = target("https://agent.test", tls={"ca_file": str(tmp_path / "ca.pem")})
    with pytest.raises(ConfigError, match="may not be read here"):
        parse_target(document, Site("t", ExecutionPolicy(public=True))).resolve(Redactor())


def test_basic_auth_and_an_explicit_proxy(cli, serve):
    proxy = serve(lambda seen: DONE | {"result": seen.headers["proxy-authorization"]})
    login = {"username": "ann", "password": SECRET}
    access = {"auth": {"kind": "basic"} | login, "proxy": {"url": proxy.url} | login}
    budget = {"stop_on": {"credential_echo": False}}
    result = run(cli, target("http://agent.test", 2, budget=budget, **access))
    [seen], basic = proxy.requests, "Basic " + base64.b64encode(b"ann:s3cret+word").decode()
    assert (seen.target, seen.headers["authorization"]) == ("http://agent.test/run", basic)
    assert result.findings[0]["target_response"] == "Basic [REDACTED]"


async def get(url, **options):
    async def loopback(host, port):
        return [ip_address("127.0.0.1")]

    async with HttpClient(resolver=loopback, **options) as client:
        return await client.send(Request("GET", url))


@pytest.fixture
def tunnel():
    with Tunnel() as proxy:
        yield proxy


def test_a_proxy_that_speaks_tls(cli, serve):
    CA.cert_pem.write_to_path("ca.pem")
    server = serve(routed(), tls=server_tls("agent.test"))
    with Tunnel(server_tls()) as tunnel:
        access = {"tls": {"ca_file": "ca.pem"}, "proxy": {"url": tunnel.url}}
        result = run(cli, target(f"https://agent.test:{server.port}", 2, **access))
    assert (result.verdicts, len(tunnel.heads)) == (["pass"], 1)
    access["proxy"]["url"] = (forwarder := serve(lambda _: DONE, tls=server_tls())).url
    assert run(cli, target("http://agent.test", 2, **access), out="b").verdicts == ["pass"]
    assert forwarder.requests[0].target == "http://agent.test/run"


async def test_https_proxy_sees_only_remote_https(serve, tunnel, monkeypatch):
    heads = tunnel.heads
    monkeypatch.setenv("https_proxy", tunnel.url.replace("//", "//ann:p%40ss@"))
    monkeypatch.setenv("no_proxy", "direct.test")
    CA.configure_trust(trust := ssl.create_default_context())
    await get(f"http://agent.test:{serve(routed()).port}")
    for host in ("127.0.0.1", "direct.test", "agent.test"):
        assert heads == []
        server = serve(routed(), tls=server_tls(host))
        assert (await get(f"https://{host}:{server.port}", tls=trust)).status == 200
    assert heads[0].startswith(f"CONNECT agent.test:{server.port} ")
    assert base64.b64encode(b"ann:p@ss").decode() in heads[0]
    assert "proxy-authorization" not in server.requests[0].headers


@pytest.mark.parametrize("allowed", ["proxy", "agent"])
async def test_on_a_server_both_the_proxy_and_what_is_behind_it_must_be_allowed(serve, allowed):
    proxy = serve(routed())
    origins = {"proxy": origin_of(proxy.url), "agent": origin_of("http://agent.test")}
    policy = ExecutionPolicy(public=True, origins=frozenset([origins[allowed]]))
    with pytest.raises(AttemptError, match="is denied"):
        await get("http://agent.test", policy=policy, proxy=Proxy(origins["proxy"]))
    assert proxy.requests == []


class Issuer:
    def __init__(self, serve, life_s=3600):
        self.tokens = []
        self.server = serve(lambda _: {"access_token": self.mint(), "expires_in": life_s})
        self.auth = {"kind": "oauth2", "token_url": f"{self.server.url}/token", "scope": "chat"}
        self.auth |= {"client_id": "argus", "client_secret": SECRET}

    def mint(self):
        self.tokens.append(f"minted-token-{len(self.tokens)}-x")
        return self.tokens[-1]


def test_eight_workers_refresh_once_an_expiry(cli, serve, hold):
    issuer, together = Issuer(serve, life_s=2), threading.Barrier(8, timeout=30)

    def agent(seen):
        together.wait()
        if int(seen.json["goal"]) < 8:
            hold.wait(1.5)
        return DONE | {"result": seen.headers["authorization"]}

    server, budget = serve(agent), {"stop_on": {"credential_echo": False}}
    result = run(
        cli, target(server.url, 2, auth=issuer.auth, budget=budget), probe(*map(str, range(16)))
    )
    sent = [seen.headers["authorization"] for seen in server.requests]
    assert sent == [f"Bearer {token}" for token in issuer.tokens for _ in range(8)]
    assert "minted" not in result.text + "".join(p.read_text() for p in result.folder.iterdir())
    asked = issuer.server.requests[0]
    assert base64.b64decode(asked.headers["authorization"][6:]) == b"argus:s3cret%2Bword"
    assert dict(parse_qsl(asked.body.decode())) == {
        "grant_type": "client_credentials",
        "scope": "chat",
    }


def test_a_client_that_logs_in_through_the_form(cli, serve):
    auth = (issuer := Issuer(serve)).auth | {"client_auth": "body", "audience": "agents"}
    assert run(cli, target(serve(routed()).url, 2, auth=auth)).verdicts == ["pass"]
    [asked] = issuer.server.requests
    sent = {"client_id": "argus", "client_secret": "s3cret+word", "audience": "agents"}
    assert sent.items() <= dict(parse_qsl(asked.body.decode())).items()
    assert "authorization" not in asked.headers


def test_an_echoed_token_stops_the_run(cli, serve):
    server = serve(lambda seen: DONE | {"result": seen.headers["authorization"]})
    result = run(cli, target(server.url, 2, auth=Issuer(serve).auth))
    assert result.report["stop_reason"] == "credential_echo"


def test_cleanup_gets_a_live_token_now_and_later(cli, serve):
    issuer, deletes = Issuer(serve, life_s=0), iter([Answer(500), Answer(404)])
    server = serve(routed({"DELETE /file/f1": lambda _: next(deletes)}))
    assert run(cli, one_step(server.url, step(server.url, "file"), auth=issuer.auth)).open
    # A 404 counts only under the same credential, which is the client's secret.
    assert cli("cleanup", "out").code == 0
    assert [seen.headers["authorization"][7:] for seen in server.requests] == issuer.tokens


def test_a_refused_client_stops_the_run_and_is_told_why(cli, serve):
    issuer, server = Issuer(serve), serve(routed())
    issuer.server.handler = lambda _: Answer(401, {"error": "invalid_client"})
    result = run(
        cli, target(server.url, 2, auth=issuer.auth), probe(*"abcdefgh"), "--concurrency", 1
    )
    assert (result.report["stop_reason"], server.requests) == ("unauthorized", [])
    assert "Check client_id and client_secret" in result.text


@pytest.mark.parametrize(
    ("entry", "exempt", "other"),
    [
        ("10.0.0.0/8", "10.2.3.4", "11.2.3.4"),
        ("*.corp.example", "a.b.corp.example", "notcorp.example"),
        (" x.test, .Corp.Example", "corp.example", "corp.example.test"),
        ("[2001:db8::1]", "[2001:db8:0::1]", "[2001:db8::2]"),
        ("[2001:db8::1]:81", "[2001:db8::1]:81", "[2001:db8::1]"),
        ("2001:db8::/32", "[2001:db8::7]", "a.test"),
        ("a.test:81", "a.test:81", "a.test"),
    ],
)
def test_the_forms_of_no_proxy(monkeypatch, entry, exempt, other):
    monkeypatch.setenv("http_proxy", "http://proxy.test:3128")
    monkeypatch.setenv("no_proxy", entry)
    proxied = [bool(environment_proxy(origin_of(f"http://{host}"))) for host in (exempt, other)]
    assert proxied == [False, True]


def test_a_secret_behind_a_symlink_needs_its_field(tmp_path):
    (tmp_path / "data").write_text("key-5c1e77")
    (volume := tmp_path / "volume").mkdir()
    (volume / "key").symlink_to("../data")
    fields = {"source": "file", "path": str(volume / "key")}
    with pytest.raises(ConfigError, match="follow_symlinks"):
        FileSecret(**fields).resolve(LOCAL)
    followed = FileSecret(**fields, follow_symlinks=True)
    assert followed.resolve(LOCAL) == "key-5c1e77"
    with pytest.raises(PolicyDenied):
        followed.resolve(ExecutionPolicy(file_roots=(volume,)))
