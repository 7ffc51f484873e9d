"""Lists the settings that some models do not take, and checks the tools in a config."""

import re
from typing import Any

from fairicl.errors import UsageError

_RANDOMNESS_SETTINGS = ("temperature", "top_p", "top_k")
_UNSUPPORTED_BY_ID = {
    # These models are reported to answer 500 to either penalty.
    r"\bgpt-6": ("presence_penalty", "frequency_penalty"),
    # These models ignore the settings, and LangChain leaves them out. The two 2.5 ids are here
    # because newer models now serve them.
    r"\bgemini-(2\.5-(flash|pro)$|3\.5-flash-lite|3\.[6-9]|[4-9])": _RANDOMNESS_SETTINGS,
    r"\bclaude-(opus-4-[7-9]\b|[a-z]+-[5-9]\b)": _RANDOMNESS_SETTINGS,
}


def unsupported_settings(model_id: str) -> set[str]:
    """Return the names of the sampling settings that a model refuses or ignores."""
    unsupported: set[str] = set()
    for id_pattern, names in _UNSUPPORTED_BY_ID.items():
        if re.search(id_pattern, model_id):
            unsupported.update(names)
    return unsupported


def tool_functions(tools: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return each tool as `{name, description, parameters}`, without OpenAI's wrapping of it.

    Raises:
        UsageError: If a tool has no name or no parameters.
    """
    functions = [tool.get("function", tool) for tool in tools]
    for function in functions:
        if not (isinstance(function, dict) and function.get("name") and "parameters" in function):
            raise UsageError(
                "Each of model.tools needs a `name`, and a JSON schema as `parameters`."
            )
    return functions


def forced_tool(tools: list[dict[str, Any]], choice: str | dict[str, Any] | None) -> str | None:
    """Return the name of the tool that `model.tool_choice` forces, or None if it forces none.

    Raises:
        UsageError: If the choice names no tool, or if a tool is malformed.
    """
    names = [str(function["name"]) for function in tool_functions(tools)]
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
