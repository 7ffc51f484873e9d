"""Calls to Gemini. LangChain turns the messages into its turns and its system instruction."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any, Self

from google import genai
from google.genai import types
from langchain.embeddings import Embeddings
from langchain_core.messages import BaseMessage
from langchain_google_genai import ChatGoogleGenerativeAI, GoogleGenerativeAIEmbeddings
from pydantic import BaseModel, Field, SecretStr, ValidationError

from fairicl.errors import UsageError
from fairicl.messages import Reply, Request, Usage
from fairicl.models.base import Ask
from fairicl.models.endings import FINISHES
from fairicl.models.gemini import GeminiModel
from fairicl.models.service import Service
from fairicl.models.transport import connect
from fairicl.prompts.chat import to_langchain

_VERSION = "v1beta"


def client(service: Service, seconds: float) -> genai.Client:
    """The SDK's client: one try a call, and never Vertex AI, whatever the environment says."""
    options = types.HttpOptions(
        base_url=service.endpoint,
        api_version=_VERSION,
        timeout=max(1, round(seconds * 1000)),
        retry_options=types.HttpRetryOptions(attempts=1),
    )
    return genai.Client(vertexai=False, api_key=service.key or "none", http_options=options)


def embeddings(service: Service, seconds: float) -> Embeddings:
    made = GoogleGenerativeAIEmbeddings(
        model=service.model_id,
        api_key=SecretStr(service.key or "none"),
        base_url=service.endpoint,
        vertexai=False,
        task_type="SEMANTIC_SIMILARITY",
    )
    # LangChain's own client has no timeout.
    made.client = client(service, seconds)
    return made


def _as_json(value: BaseModel) -> dict[str, Any]:
    return value.model_dump(mode="json", by_alias=True, exclude_none=True)


class Chat(ChatGoogleGenerativeAI):
    """`ChatGoogleGenerativeAI` with the declared settings in place of its own defaults."""

    declared: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def of(cls, model: GeminiModel, service: Service | None = None) -> Self:
        """Without a service it only writes requests, and needs no key."""
        chat = cls(
            model=model.id,
            api_key=SecretStr((service and service.key) or "none"),
            client_options=model.endpoint,
            vertexai=False,
            use_interactions_api=False,
            request_timeout=model.timeout,
            retries=1,  # It counts tries.
            declared=model.sent if service else {},
        )
        if service is not None:
            chat.client = client(service, model.timeout)
        return chat.model_copy(update={"n": None, "temperature": None})

    def _build_base_generation_config(
        self, stop: list[str] | None, **kwargs: Any
    ) -> dict[str, Any]:
        return {**self.declared, **super()._build_base_generation_config(stop, **kwargs)}

    def write(self, messages: Sequence[BaseMessage]) -> dict[str, Any]:
        request = self._prepare_request(list(messages))
        body: dict[str, Any] = {"contents": [_as_json(turn) for turn in request["contents"]]}
        if instruction := request["config"].system_instruction:
            body["systemInstruction"] = _as_json(instruction)
        return body


class Writer:
    """Requests as JSON, for calls and batch files alike."""

    def __init__(self, model: GeminiModel) -> None:
        self._chat = Chat.of(model)
        # Added here, since LangChain drops the sampling settings for some ids.
        try:
            self._settings = _as_json(types.GenerationConfig.model_validate(model.sent))
        except ValidationError as error:
            first = error.errors()[0]
            name = ".".join(map(str, first["loc"]))
            raise UsageError(f"Gemini cannot take model.sampling.{name}: {first['msg']}.") from None

    def body(self, request: Request) -> dict[str, Any]:
        turns = self._chat.write(to_langchain(request.messages))
        return {**turns, "generationConfig": self._settings}


def read(body: dict[str, Any], service: Service) -> Reply:
    try:
        counts, candidate = body.get("usageMetadata") or {}, (body.get("candidates") or [{}])[0]
        blocked = (body.get("promptFeedback") or {}).get("blockReason")
        reason = candidate.get("finishReason") or ""
        finish = FINISHES.get(reason.lower())
        parts = (candidate.get("content") or {}).get("parts") or ()
        text = "".join([part.get("text", "") for part in parts if not part.get("thought")])
        thoughts = "".join([part.get("text", "") for part in parts if part.get("thought")])
        usage = Usage(
            input_tokens=counts.get("promptTokenCount", 0),
            cached_tokens=counts.get("cachedContentTokenCount", 0),
            # Thinking is billed as output.
            output_tokens=counts.get("candidatesTokenCount", 0)
            + counts.get("thoughtsTokenCount", 0),
        )
    except (LookupError, TypeError, AttributeError):
        raise service.unreadable(body) from None
    if not (blocked or text or reason == "STOP" or finish):
        raise service.unreadable(body)
    details = {"finish_reason": reason, "block_reason": blocked, "reasoning": thoughts}
    return Reply(
        text=text,
        served_model=body.get("modelVersion") or service.model_id,
        finish="refusal" if blocked else finish or "stop",
        usage=usage,
        details={name: value for name, value in details.items() if value},
    )


@asynccontextmanager
async def session(model: GeminiModel) -> AsyncIterator[Ask]:
    service, writer = model.service(), Writer(model)
    name = model.id if "/" in model.id else f"models/{model.id}"
    url = f"{model.endpoint}/{_VERSION}/{name}:generateContent"
    headers = {"x-goog-api-key": service.key} if service.key else {}
    async with connect(service, headers, model.timeout) as connection:

        async def ask(request: Request, shared: bool) -> Reply:
            return read(await connection.call("POST", url, writer.body(request)), service)

        yield ask
