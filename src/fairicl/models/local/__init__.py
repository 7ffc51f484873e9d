"""Runs Hugging Face language models in this process."""

from fairicl.models.local.model import LocalModel

__all__ = ["LocalModel"]
