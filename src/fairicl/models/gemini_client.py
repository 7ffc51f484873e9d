"""LangChain's classes for Gemini, on an SDK client of ours, and Gemini's settings as JSON."""

import logging
from collections.abc import Mapping
from typing import Any

import httpx2
from google import genai
from google.genai import types
from langchain_google_genai import ChatGoogleGenerativeAI, GoogleGenerativeAIEmbeddings
from pydantic import BaseModel, SecretStr, ValidationError

from fairicl.errors import UsageError
from fairicl.models import transport
from fairicl.models.service import Service
from fairicl.models.settings import functions_of

_FIELDS = (
    *("temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty", "seed"),
    *("max_output_tokens", "thinking_config"),
)

# A blocked prompt is counted as a refusal, and needs no line of its own on the terminal.
logging.getLogger("langchain_google_genai.chat_models").addFilter(
    lambda record: "produced an empty response" not in str(record.msg)
)


def client(service: Service, http: httpx2.AsyncClient | None = None) -> genai.Client:
    """The SDK's client: one try a call, and never Vertex AI, whatever the environment says.

    With no `http` it is for batch jobs.
    """
    options = types.HttpOptions(
        base_url=service.endpoint,
        api_version="v1beta",
        timeout=max(1, round(service.timeout * 1000)),
        retry_options=types.HttpRetryOptions(attempts=1),
        httpx_client=transport.client(service, downloads=http is None),
        httpx_async_client=http or transport.async_client(service),
    )
    return genai.Client(vertexai=False, api_key=service.key or "none", http_options=options)


def chat(
    service: Service, settings: Mapping[str, Any], http: httpx2.AsyncClient
) -> ChatGoogleGenerativeAI:
    _generation_config(settings)
    sdk = client(service, http)
    made = ChatGoogleGenerativeAI(
        model=service.model_id,
        api_key=SecretStr(service.key or "none"),
        client_options=service.endpoint,
        vertexai=False,
        use_interactions_api=False,
        request_timeout=service.timeout,
        retries=1,  # It counts tries.
    )
    # The declared settings, in place of LangChain's own defaults.
    fields = {name: settings.get(name) for name in _FIELDS}
    return made.model_copy(update={**fields, "n": None, "client": sdk})


def embeddings(service: Service) -> GoogleGenerativeAIEmbeddings:
    sdk = client(service, transport.async_client(service))
    made = GoogleGenerativeAIEmbeddings(
        model=service.model_id,
        api_key=SecretStr(service.key or "none"),
        base_url=service.endpoint,
        vertexai=False,
        task_type="SEMANTIC_SIMILARITY",
    )
    # LangChain's own client has no timeout.
    made.client = sdk
    return made


def call_options(
    settings: Mapping[str, Any], tools: list[dict[str, Any]], forced: str | None
) -> dict[str, Any]:
    """What LangChain's class has no field for."""
    options: dict[str, Any] = {}
    if rest := {name: value for name, value in settings.items() if name not in _FIELDS}:
        options["generation_config"] = rest
    if tools:
        options["tools"] = [_tool(tools)]
    if forced:
        options["tool_config"] = _tool_config(forced)
    return options


def request_settings(
    settings: Mapping[str, Any], tools: list[dict[str, Any]], forced: str | None
) -> dict[str, Any]:
    """All of a batch job's request but the messages."""
    body: dict[str, Any] = {"generationConfig": _as_json(_generation_config(settings))}
    if tools:
        body["tools"] = [_as_json(_tool(tools))]
    if forced:
        body["toolConfig"] = _as_json(_tool_config(forced))
    return body


def _generation_config(settings: Mapping[str, Any]) -> types.GenerationConfig:
    try:
        return types.GenerationConfig.model_validate(settings)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"]))
        raise UsageError(
            f"Gemini cannot take model.sampling.{name}: {first['msg']}. Leave it out."
        ) from None


def _tool(tools: list[dict[str, Any]]) -> types.Tool:
    declarations = [
        types.FunctionDeclaration(
            name=function["name"],
            description=function.get("description"),
            parameters_json_schema=function["parameters"],
        )
        for function in functions_of(tools)
    ]
    return types.Tool(function_declarations=declarations)


def _tool_config(forced: str) -> types.ToolConfig:
    calling = {"mode": "ANY", "allowed_function_names": [forced]}
    return types.ToolConfig.model_validate({"function_calling_config": calling})


def _as_json(value: BaseModel) -> dict[str, Any]:
    return value.model_dump(mode="json", by_alias=True, exclude_none=True)
