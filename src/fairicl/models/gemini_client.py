"""Builds Google's SDK client and LangChain's classes for Gemini, and converts their settings."""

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
from fairicl.models.settings import tool_functions

_CHAT_FIELDS = (
    "temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty", "seed",
    "max_output_tokens", "thinking_config",
)  # fmt: skip
"""The settings that LangChain's chat model has a field for."""

# A blocked prompt is counted as a refusal, and needs no line of its own on the terminal.
logging.getLogger("langchain_google_genai.chat_models").addFilter(
    lambda record: "produced an empty response" not in str(record.msg)
)


def make_sdk_client(service: Service, http: httpx2.AsyncClient | None = None) -> genai.Client:
    """Build an SDK client that tries each call once, and never calls Vertex AI.

    Without `http`, the client is for batch jobs, and follows the redirects of file downloads.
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


def make_chat(
    service: Service, settings: Mapping[str, Any], http: httpx2.AsyncClient
) -> ChatGoogleGenerativeAI:
    """Build LangChain's chat model on our own SDK client, with exactly the given settings."""
    _generation_config(settings)  # This refuses a setting that Gemini does not have.
    sdk = make_sdk_client(service, http)
    model = ChatGoogleGenerativeAI(
        model=service.model_id,
        api_key=SecretStr(service.key or "none"),
        client_options=service.endpoint,
        vertexai=False,
        use_interactions_api=False,
        request_timeout=service.timeout,
        retries=1,  # This number includes the first try.
    )
    # A setting that the config leaves out must not get LangChain's own default.
    fields = {name: settings.get(name) for name in _CHAT_FIELDS}
    return model.model_copy(update={**fields, "n": None, "client": sdk})


def make_embeddings(service: Service) -> GoogleGenerativeAIEmbeddings:
    """Build LangChain's embedding client on our own SDK client."""
    sdk = make_sdk_client(service, transport.async_client(service))
    model = GoogleGenerativeAIEmbeddings(
        model=service.model_id,
        api_key=SecretStr(service.key or "none"),
        base_url=service.endpoint,
        vertexai=False,
        task_type="SEMANTIC_SIMILARITY",
    )
    # LangChain's own client has no timeout.
    model.client = sdk
    return model


def call_options(
    settings: Mapping[str, Any], tools: list[dict[str, Any]], forced_tool: str | None
) -> dict[str, Any]:
    """Return the options for each call: the tools, and settings that LangChain has no field for."""
    options: dict[str, Any] = {}
    others = {name: value for name, value in settings.items() if name not in _CHAT_FIELDS}
    if others:
        options["generation_config"] = others
    if tools:
        options["tools"] = [_tool(tools)]
    if forced_tool:
        options["tool_config"] = _tool_config(forced_tool)
    return options


def request_settings(
    settings: Mapping[str, Any], tools: list[dict[str, Any]], forced_tool: str | None
) -> dict[str, Any]:
    """Return all of a batch job's request but its messages, as JSON."""
    body: dict[str, Any] = {"generationConfig": _as_json(_generation_config(settings))}
    if tools:
        body["tools"] = [_as_json(_tool(tools))]
    if forced_tool:
        body["toolConfig"] = _as_json(_tool_config(forced_tool))
    return body


def _generation_config(settings: Mapping[str, Any]) -> types.GenerationConfig:
    """Validate the sampling settings, and raise `UsageError` for one that Gemini cannot take."""
    try:
        return types.GenerationConfig.model_validate(settings)
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(map(str, problem["loc"]))
        raise UsageError(
            f"Gemini cannot take model.sampling.{name}: {problem['msg']}. Leave it out."
        ) from None


def _tool(tools: list[dict[str, Any]]) -> types.Tool:
    """Convert tools in OpenAI's form to one Gemini tool that declares all their functions."""
    declarations = [
        types.FunctionDeclaration(
            name=function["name"],
            description=function.get("description"),
            parameters_json_schema=function["parameters"],
        )
        for function in tool_functions(tools)
    ]
    return types.Tool(function_declarations=declarations)


def _tool_config(forced_tool: str) -> types.ToolConfig:
    """Return the config that makes the model call the tool of this name."""
    calling = {"mode": "ANY", "allowed_function_names": [forced_tool]}
    return types.ToolConfig.model_validate({"function_calling_config": calling})


def _as_json(value: BaseModel) -> dict[str, Any]:
    """Return one of the SDK's values as it is sent over HTTP."""
    return value.model_dump(mode="json", by_alias=True, exclude_none=True)
