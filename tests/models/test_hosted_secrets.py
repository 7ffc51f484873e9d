"""Real TLS through a loopback proxy: what the wire shows, and what an error repeats."""

import base64
import ssl
import traceback

import pytest
import trustme

from fairicl.errors import UsageError
from fairicl.models.base import ModelUnavailable
from fairicl.models.embedders import GeminiEmbedder, OpenAIEmbedder
from tests.models.hosted import CLIENTS, ask_one, build, request
from tests.stubs import ProviderStub
from tests.stubs.proxy import Proxy

WAYS = (
    *CLIENTS,
    "openai_compatible",
    "langchain",
    "langchain google_genai",
    "gpt4 batch",
    "gemini batch",
    "gpt4 embed",
    "gemini embed",
)
every_way = pytest.mark.parametrize("way", WAYS)


def use(way, stub):
    name, _, kind = way.partition(" ")
    model = build(name, stub)
    if name == "langchain" and kind:
        model = build(name, stub, id=f"{kind}:mine", base_url=stub.url)
    if kind == "embed":
        embedder = OpenAIEmbedder if name == "gpt4" else GeminiEmbedder
        return embedder(base_url=model.endpoint).embeddings().embed_query("a row")
    if kind == "batch":
        service = model.batch_service()
        return service.poll(service.submit(service.line("key", request()), "label")).replies
    return ask_one(model).text


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    issuer, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    issuer.issue_cert("127.0.0.1").configure_cert(context)
    issuer.cert_pem.write_to_path(path := tmp_path_factory.mktemp("authority") / "issuer.pem")
    return context, path


@pytest.fixture
def secure(authority, monkeypatch):
    for name in ("no_proxy", "https_proxy", "http_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setenv("SSL_CERT_FILE", str(authority[1]))
    with ProviderStub(tls=authority[0]) as stub, Proxy(stub.port, "ann:pa55/word") as proxy:
        for name, key in stub.environment.items():
            monkeypatch.setenv(name, key)
        stub.batches.polls = 0
        yield stub, proxy


@every_way
@pytest.mark.parametrize("form", ["HTTPS_PROXY=http://ann:pa55%2Fword@", "ALL_PROXY=socks5://"])
def test_a_proxy_carries_the_calls_and_never_sees_the_key(way, form, secure, monkeypatch):
    stub, proxy = secure
    variable, _, start = form.partition("=")
    monkeypatch.setenv(variable, start + proxy.address)
    assert use(way, stub)
    assert proxy.tunnels
    assert stub.key in str(stub.calls[0].headers)
    assert stub.key.encode() not in proxy.seen
    assert "proxy-authorization" not in stub.calls[0].headers


@every_way
def test_a_refused_proxy_login_stops_the_run_and_is_not_repeated(way, secure, monkeypatch):
    stub, proxy = secure
    monkeypatch.setenv("HTTPS_PROXY", f"http://ann:old%2Fsecret@{proxy.address}")
    with pytest.raises(ModelUnavailable, match=r"407.*password in HTTPS_PROXY.*NO_PROXY") as caught:
        use(way, stub)
    shown = "".join(traceback.format_exception(caught.value, limit=0))
    assert "secret" not in shown
    assert base64.b64encode(b"ann:old/secret").decode() not in shown
    assert not stub.calls
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert use(way, stub)


@every_way
def test_an_unknown_issuer_is_refused(way, secure, one_certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(one_certificate))
    with pytest.raises(ModelUnavailable, match=r"not trusted.*SSL_CERT_FILE"):
        use(way, secure[0])
    assert not secure[0].calls


def test_the_systems_certificates_are_trusted(secure, authority, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    monkeypatch.delenv("SSL_CERT_DIR", raising=False)
    paths = ssl.get_default_verify_paths()._replace(openssl_cafile=str(authority[1]))
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: paths)
    assert use("gpt4", secure[0])


@pytest.mark.parametrize(
    ("way", "name"),
    [
        ("gpt4", "OPENAI_PROXY"),
        ("gpt4 embed", "OPENAI_PROXY"),
        ("claude", "ANTHROPIC_PROXY"),
        ("langchain", "OPENAI_PROXY"),
        ("langchain anthropic", "ANTHROPIC_PROXY"),
    ],
)
def test_langchains_own_proxy_variables_apply(way, name, secure, monkeypatch):
    stub, proxy = secure
    monkeypatch.setenv(name, f"http://ann:pa55%2Fword@{proxy.address}")
    assert use(way, stub)
    assert proxy.tunnels == 1


@pytest.mark.parametrize("way", ["gpt4", "gemini batch", "gpt4 embed", "gemini embed"])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("HTTPS_PROXY", "http://ann:secret#1@127.0.0.1:1"),
        ("HTTPS_PROXY", "ftp://ann:secret@127.0.0.1:1"),
        ("SSL_CERT_FILE", "no-such-file.pem"),
    ],
)
def test_a_variable_that_cannot_be_read_is_named(way, name, value, secure, monkeypatch):
    monkeypatch.setenv(name, value)
    with pytest.raises(UsageError, match=name) as caught:
        use(way, secure[0])
    assert "secret" not in str(caught.value)
