"""Gives the config schema the type of its `mitigation` field."""

from typing import Annotated

from pydantic import BeforeValidator

from fairicl.mitigation.base import Mitigation
from fairicl.mitigation.builder import build_mitigation

MitigationSpec = Annotated[Mitigation, BeforeValidator(build_mitigation)]


def check(mitigation: Mitigation, criterion: str) -> None:
    """Raise `UsageError` if the mitigation cannot serve the criterion."""
    mitigation.check_criterion(criterion)
