"""Which settings a model does not take, and the shape of those that ask for structured replies."""

import re
from typing import Any

from fairicl.errors import UsageError

_FIXED_SAMPLING = ("temperature", "top_p", "top_k")
_NOT_TAKEN = {
    # Reported to answer 500 to either.
    r"\bgpt-6": ("presence_penalty", "frequency_penalty"),
    # These ignore them, and LangChain leaves them out. Newer models serve the two 2.5 ids.
    r"\bgemini-(2\.5-(flash|pro)$|3\.5-flash-lite|3\.[6-9]|[4-9])": _FIXED_SAMPLING,
    r"\bclaude-(opus-4-[7-9]\b|[a-z]+-[5-9]\b)": _FIXED_SAMPLING,
}


def not_taken(model_id: str) -> set[str]:
    return {name for ids, names in _NOT_TAKEN.items() if re.search(ids, model_id) for name in names}


def functions_of(tools: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each tool as `{name, description, parameters}`, from that or from OpenAI's wrapping of it."""
    functions = [tool.get("function", tool) for tool in tools]
    if not all(
        isinstance(one, dict) and one.get("name") and "parameters" in one for one in functions
    ):
        raise UsageError("Each of model.tools needs a `name`, and a JSON schema as `parameters`.")
    return functions


def forced_tool(tools: list[dict[str, Any]], choice: str | dict[str, Any] | None) -> str | None:
    """The name of the tool that must be called. None leaves it to the model."""
    names = [str(function["name"]) for function in functions_of(tools)]
    if isinstance(choice, dict):
        choice = str(choice.get("function", choice).get("name"))
    if choice in (None, "auto"):
        return None
    if choice in ("required", "any") and len(names) == 1:
        return names[0]
    if choice not in names:
        known = ", ".join(names) or "none is given"
        raise UsageError(f"model.tool_choice={choice} must name one of model.tools: {known}.")
    return choice
