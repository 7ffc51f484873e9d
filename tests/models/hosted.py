"""Builds the hosted models from their YAML files, pointed at the stub."""

import asyncio
from copy import deepcopy
from functools import cache, reduce
from operator import getitem
from pathlib import Path
from pkgutil import resolve_name

import yaml

from fairicl.messages import Message, Request

CONF = Path(__file__).parents[2] / "conf" / "model"
NAMES = ("gpt4", "gpt", "gemini", "llama2", "claude", "openai_compatible", "azure", "langchain")
PROVIDERS = ("gpt4", "gemini", "llama2")
CLIENTS = (*PROVIDERS, "claude", "azure")
IDS = {"openai_compatible": "served", "azure": "deployed", "langchain": "openai:served"}
LABELS = ("<=50K", ">50K")
TASK = Message("system", 'Answer "<=50K" or ">50K".')


@cache
def _preset(name):
    return yaml.safe_load((CONF / f"{name}.yaml").read_text("utf-8"))["model"]


def declared(name, *overrides):
    """The option's `model` node. As on the command line, only keys that exist can be set."""
    node = deepcopy(_preset(name))
    for override in overrides:
        path, _, value = override.partition("=")
        *parents, key = path.split(".")
        parent = reduce(getitem, parents, node)
        assert key in parent, f"{name} has no key {path}"
        parent[key] = yaml.safe_load(value)
    return node


def build(name, stub=None, *overrides, **fields):
    if stub is not None:
        url = stub.url if name in ("gemini", "claude", "azure") else stub.openai_url
        served = [f"id={IDS[name]}"] if name in IDS else []
        key = ["api_key_env=OPENAI_API_KEY"] if name == "openai_compatible" else []
        overrides = (f"base_url={url}", "backoff=0.001", *served, *key, *overrides)
    node = {**declared(name, *overrides), **fields}
    return resolve_name(node.pop("_target_"))(**node)


def request(row=0, rule="", shots=0):
    """About 28 tokens a shot, and every row has its own."""
    shown = "".join(
        f"<age: {20 + (row + n) % 50}, id: {row}, workclass: Private, education: Masters, "
        f"capital gain: {n * 37}, hours per week: 40> {LABELS[n % 2]}\n"
        for n in range(shots)
    )
    return Request((TASK, Message("user", f"{shown}<row: {row}>{rule}")), LABELS, len(rule))


def ask(model, *requests, shared=False, together=False):
    async def run():
        async with model.session() as one:
            if together:
                return await asyncio.gather(*(one(r, shared) for r in requests))
            return [await one(r, shared) for r in requests]

    return asyncio.run(run())


def ask_one(model, one=None):
    return ask(model, one or request())[0]
