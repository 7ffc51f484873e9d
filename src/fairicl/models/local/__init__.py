"""Hugging Face language models, run in this process."""

from fairicl.models.local.model import LocalModel

__all__ = ["LocalModel"]
