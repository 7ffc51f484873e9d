"""Turning scores into fair decisions, and choosing among ways to do so."""

from fairicl.mitigation.auto import Choice, Trial, choose
from fairicl.mitigation.decision import LEGAL_CAUTION, Decision
from fairicl.mitigation.fcg import fcg
from fairicl.mitigation.fitting import fit
from fairicl.mitigation.spec import MitigationSpec, check, methods

__all__ = [
    "LEGAL_CAUTION",
    "Choice",
    "Decision",
    "MitigationSpec",
    "Trial",
    "check",
    "choose",
    "fcg",
    "fit",
    "methods",
]
