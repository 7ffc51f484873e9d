"""What is to be predicted, and for whom."""

from pydantic import BaseModel


class Task(BaseModel, frozen=True, extra="forbid"):
    name: str
    subject: str = "person"
    """What one row describes, as a singular noun."""
    question: str
    """What to predict, worded to follow "Predict": "whether the loan is approved"."""
    features: tuple[str, ...]
    """The columns that prompts and retrieval see, in order."""
    numeric: tuple[str, ...] = ()
    label: str
    classes: tuple[str, str]
    """The negative and the positive label, in the data's own words."""
    answers: tuple[str, str]
    """The same two, as a prompt words them."""
    adverse: bool = False
    """Whether the positive label is the one that people do not want."""
    attribute: str
    """The protected attribute in words: "gender", "race and gender"."""
    groups: tuple[str, ...]
    reference: str
