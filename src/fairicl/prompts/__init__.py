"""Prompts as LangChain templates, and the reading of replies."""
