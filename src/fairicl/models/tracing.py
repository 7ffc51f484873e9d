"""Tells whether LangChain will copy its calls to LangSmith, without importing either of them."""

import os
import re

from fairicl.words import listed

_HOST = re.compile(r"""https?://(?:[^/\s"']*@)?([^/?\s"']+)""")


def tracing_destination() -> str | None:
    """Return where the traces go and which variable sends them, or None if tracing is off."""
    switch = _first_set("TRACING_V2") or _first_set("TRACING")
    if switch is None or os.environ[switch] != "true":
        return None
    # RUNS_ENDPOINTS is JSON that holds keys too, so only the addresses are taken from it.
    variable = _first_set("RUNS_ENDPOINTS") or _first_set("ENDPOINT")
    hosts = dict.fromkeys(_HOST.findall(os.environ[variable]) if variable else ())
    address = f" at {listed(hosts, None)}" if hosts else ""
    return f"LangSmith{address}, since {switch}=true"


def _first_set(suffix: str) -> str | None:
    """Return the name of `LANGSMITH_<suffix>` or else `LANGCHAIN_<suffix>`, whichever is set."""
    names = (f"LANGSMITH_{suffix}", f"LANGCHAIN_{suffix}")
    return next((name for name in names if os.environ.get(name, "").strip()), None)
