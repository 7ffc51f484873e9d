import subprocess
import sys

import pytest

from fairicl.errors import UsageError
from fairicl.messages import Request
from fairicl.models.base import HostedModel, Price
from fairicl.models.catalogue import look_up
from tests.models.hosted import CONF, IDS, LABELS, NAMES, build, declared, request

SERVER = ("id=served", "base_url=http://localhost:8000/v1")


def option(name, *overrides, **fields):
    needed = (f"id={IDS[name]}", SERVER[1]) if name in IDS else ()
    return build(name, None, *needed, *overrides, **fields)


@pytest.mark.parametrize("name", NAMES)
def test_every_shared_field_can_be_set_without_a_plus(name):
    assert set(HostedModel.model_fields) <= set(declared(name))
    assert option(name).name == name


@pytest.mark.parametrize("name", NAMES)
def test_a_model_survives_being_saved(name):
    model = option(name, "price.input=3", "price.output=4")
    again = type(model)(**model.model_dump(mode="json"))
    assert again == model
    assert again.fingerprint == model.fingerprint


def test_building_needs_no_key_and_no_heavy_import():
    script = f"""
import sys, yaml, importlib
from fairicl.models.embedders import GeminiEmbedder, OpenAIEmbedder
for name in ("gpt4", "gemini", "llama2", "claude", "gpt"):
    assert "genai_prices" not in sys.modules, "Only gpt has long-context rates to look up."
    node = yaml.safe_load(open({str(CONF)!r} + f"/{{name}}.yaml"))["model"]
    module, _, kind = node.pop("_target_").rpartition(".")
    getattr(importlib.import_module(module), kind)(**node).fingerprint
GeminiEmbedder().fingerprint, OpenAIEmbedder().fingerprint
heavy = {{"anthropic", "langchain_core", "openai", "google.genai", "mlflow"}}
print(sorted(heavy & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout.strip(), done.stderr) == ("[]", "")


@pytest.mark.parametrize("name", NAMES)
def test_the_key_of_an_answer_covers_what_can_change_it(name):
    changes = (
        "id=other:model" if name == "langchain" else "id=other/model",
        "base_url=http://other/v1",
        "sampling.top_p=0.5",
        "max_tokens=7",
    )
    keys = [option(name, *change).key(request()) for change in [(), *zip(changes)]]
    assert len({*keys, option(name).key(request(row=1))}) == len(changes) + 2


@pytest.mark.parametrize("name", NAMES)
def test_the_key_of_an_answer_ignores_how_it_is_bought(name):
    plain, ruled = option(name), request(rule=" Be fair.")
    other = option(
        name,
        *("name=mine", "concurrency=1", "timeout=5", "tries=2", "api_key_env=OTHER", "window=999"),
        *("price.input=9", "price.output=9", "cache_min_tokens=7", "tokens_per_minute=10"),
        f"base_url={plain.endpoint}/",
        f"sampling.temperature={float(plain.declared['temperature'])}",
    )
    assert other.key(ruled) == plain.key(Request(ruled.messages, LABELS, tail=0))


def test_cache_hints_follow_the_id_and_are_no_part_of_the_identity():
    styles = {
        "gpt-4.1": "key",
        "gpt-5.5": "key",
        "gpt-35-turbo": "key",
        "gpt-5.6-sol": "breakpoint",
        "gpt-6-luna": "breakpoint",
    }
    assert {name: option("gpt", f"id={name}").caching for name in styles} == styles
    assert option("gpt", "cache_hints=none").fingerprint == option("gpt").fingerprint


def test_a_listed_price_and_window_apply_only_to_their_own_id():
    assert option("gpt4").price == Price(input=2, output=8, cached=0.5)
    mini = option("gpt4", "id=gpt-4o-mini")
    assert (mini.price, mini.window) == (Price(input=0.15, output=0.6, cached=0.075), 128_000)
    unknown = option("gpt4", "id=my-fine-tune")
    assert (unknown.price, unknown.window) == (None, None)


def test_another_host_has_no_price_even_for_a_known_id():
    assert option("openai_compatible", "id=gpt-4.1").price is None


@pytest.mark.parametrize("name", NAMES[:5])
def test_listed_figures_agree_with_the_catalogue(name):
    model = option(name)
    published = look_up(model.host.catalogue, model.id)
    assert model.price == published.price
    # The package rounds some windows, and counts the reply's room in others.
    assert model.window == pytest.approx(published.window, rel=0.15)


def test_a_users_figures_win():
    model = option("gpt4", "price.input=1", "window=5000")
    assert (model.price, model.window) == (Price(input=1, output=8, cached=0.5), 5000)
    with pytest.raises(UsageError, match=r"model\.price\.output=USD"):
        option("gpt4", "id=my-fine-tune", "price.input=1")


def test_a_compatible_server_must_be_named():
    with pytest.raises(UsageError, match=r"Add model\.id=NAME model\.base_url=http"):
        build("openai_compatible")
    with pytest.raises(UsageError, match=r"Add model\.id=NAME\.$"):
        build("openai_compatible", None, SERVER[1])


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"base_url": "http://ann:s3cret@localhost/v1"}, "model.api_key_env=NAME"),
        ({"base_url": "http://localhost/v1?key=s3cret"}, "model.api_key_env=NAME"),
        ({"base_url": "ann:s3cret@localhost:8000"}, "not a web address"),
        ({"base_url": "http://localhost:s3cret/v1"}, "not a web address"),
        ({"api_key_env": "sk-s3cret"}, "not the key itself"),
        ({"api_key_env": "a3f9c1e77b2d460358s3cret"}, "not the key itself"),
        ({"api_key_env": "r8_s3cret"}, "not the key itself"),
    ],
)
def test_a_secret_in_the_config_is_refused_and_not_repeated(fields, words):
    with pytest.raises(UsageError, match=words) as caught:
        option("gpt4", **fields)
    assert "s3cret" not in str(caught.value)


def test_settings_that_we_own_cannot_be_declared():
    with pytest.raises(UsageError, match=r"Use model\.max_tokens"):
        option("gpt4", sampling={"max_tokens": 5})
    with pytest.raises(UsageError, match=r"sampling\.stream"):
        option("gpt4", sampling={"stream": True})


def test_openai_base_url_is_followed_and_is_part_of_the_identity(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://localhost:9000/v1/")
    assert option("gpt4").identity()["endpoint"] == "http://localhost:9000/v1"
    assert option("gpt4", SERVER[1]).endpoint == "http://localhost:8000/v1"


@pytest.mark.parametrize(
    ("name", "variable"),
    [("gpt4", "OPENAI_API_KEY"), ("gemini", "GOOGLE_API_KEY"), ("llama2", "REPLICATE_API_TOKEN")],
)
def test_a_missing_or_broken_key_names_its_variable(name, variable, monkeypatch):
    with pytest.raises(UsageError, match=f"{variable} is not set"):
        option(name).check_ready()
    monkeypatch.setenv(variable, "s3cret\ns3cret")
    with pytest.raises(UsageError, match=f"^{variable} holds a line break"):
        option(name).check_ready()


def test_a_prompt_beyond_the_window_is_refused_before_any_call():
    model = option("llama2")
    model.check_window(request(shots=20))
    with pytest.raises(
        UsageError, match=r"4,096-token window of meta/llama-2-70b-chat.*fewer shots"
    ):
        model.check_window(request(shots=150))


def test_the_reply_must_fit_the_window_too():
    size = option("gpt4").count_tokens(request(shots=5))
    option("gpt4", f"window={size + 32}").check_window(request(shots=5))
    with pytest.raises(UsageError):
        option("gpt4", f"window={size + 31}").check_window(request(shots=5))


def test_replicate_takes_only_official_models():
    with pytest.raises(UsageError, match="owner/name"):
        option("llama2", "id=meta/llama-2-70b-chat:2d1985")
