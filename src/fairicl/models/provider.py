"""What the hosted back ends share: their config, their identity and their window."""

from typing import Any, ClassVar, Literal

from pydantic import JsonValue

from fairicl.errors import UsageError
from fairicl.messages import Request
from fairicl.models import tokens
from fairicl.models.access import check_address, check_variable, read_key
from fairicl.models.base import HostedModel
from fairicl.models.catalogue import Listing, look_up, price_of
from fairicl.models.service import Service

_OURS = {"model", "messages", "prompt", "stream", "n", "candidate_count"}
_LIMITS = {"max_tokens", "max_completion_tokens", "max_output_tokens"}


class ProviderModel(HostedModel, frozen=True):
    protocol: ClassVar[str]
    default_url: ClassVar[str | None] = None
    catalogue: ClassVar[str | None] = None
    """The provider's name in MLflow's catalogue of prices."""
    weights: ClassVar[tokens.Weights]
    limit_name: ClassVar[str] = "max_tokens"
    """What the provider calls `max_tokens`."""

    sampling: dict[str, JsonValue] = {}  # noqa: RUF012 (pydantic copies it)
    """Sent as written, under the provider's own names. A null leaves a setting out."""
    listed: Listing | None = None
    """The price and window of one id. They fill `price` and `window` only for that id."""
    successor: str | None = None
    """The override to suggest once this model is retired."""

    def __init__(self, **fields: Any) -> None:
        # Checked here and not in a validator, whose error would repeat the input, secrets and all.
        fields["base_url"] = fields.get("base_url") or self._usual_url()
        if missing := [name for name in ("id", "base_url") if fields.get(name) in (None, "")]:
            examples = {
                "id": "model.id=NAME",
                "base_url": "model.base_url=http://localhost:8000/v1",
            }
            raise UsageError(
                f"model={fields.get('name')} needs the server's address and the name that it "
                f"serves the model under. Add {' '.join(examples[name] for name in missing)}."
            )
        fields["id"] = str(fields["id"])
        fields["base_url"] = check_address(fields["base_url"], "model")
        check_variable(fields.get("api_key_env"), "model")
        declared = Listing.model_validate(fields["listed"]) if fields.get("listed") else None
        listing = look_up(self.catalogue, fields["id"], declared)
        fields["price"] = price_of(
            fields.get("price"), listing, node="model", needs=("input", "output")
        )
        if fields.get("window") is None:
            fields["window"] = listing.window
        super().__init__(**fields)
        for name in self.sampling.keys() & (_OURS | _LIMITS):
            fix = "Use model.max_tokens instead" if name in _LIMITS else "Leave it out"
            raise UsageError(f"model.sampling.{name} cannot be set. {fix}.")

    @classmethod
    def _usual_url(cls) -> str | None:
        return cls.default_url

    @property
    def endpoint(self) -> str:
        return str(self.base_url)

    @property
    def sent(self) -> dict[str, Any]:
        settings = {name: value for name, value in self.sampling.items() if value is not None}
        return {**settings, self.limit_name: self.max_tokens}

    @property
    def scores(self) -> Literal["logprobs"] | None:
        return None

    def identity(self) -> dict[str, Any]:
        # 0 and 0.0 are one setting, and must not buy the same answers twice.
        settings = {
            name: int(value) if isinstance(value, float) and value.is_integer() else value
            for name, value in self.sent.items()
        }
        return {
            "protocol": self.protocol,
            "endpoint": self.endpoint,
            "model": self.id,
            "settings": settings,
        }

    def count_tokens(self, request: Request) -> int:
        return tokens.in_request(request, self.weights)

    def check_window(self, request: Request) -> None:
        if self.window is None:
            return
        # Most prompts would fit even at a token a byte, and need no counting.
        if sum([4 * len(m.content) + 16 for m in request.messages]) + self.max_tokens < self.window:
            return
        if (size := self.count_tokens(request)) + self.max_tokens > self.window:
            raise UsageError(
                f"A prompt of about {size:,} tokens and a reply of up to {self.max_tokens:,} do "
                f"not fit the {self.window:,}-token window of {self.id}. Use fewer shots, "
                "prompt=turns (which is shorter), or a model with a larger window."
            )

    def check_ready(self) -> None:
        self.service()

    def service(self) -> Service:
        key = read_key(self.api_key_env, self.id, "model")
        return Service(self.id, self.endpoint, self.api_key_env, key, successor=self.successor)
