"""Prompts turn a row and its demonstrations into the messages that a language model is sent.

`template.py` has the built-in prompts, which are LangChain templates. `own.py` has the prompt that
a user supplies. `base.py` holds the interface that both implement.

LangChain takes about a second to import, and every run's config holds a prompt's settings. So these
modules, apart from `chat.py`, import LangChain only when they compose a prompt with it.
"""
