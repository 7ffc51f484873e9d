"""Defines `BestPrompt`, which hands over what a search adopted. It is stored in run.json."""

from pydantic import BaseModel

from fairicl.data.settings import literal, written
from fairicl.messages import Message, changed_lines, transcript
from fairicl.mitigation.decision import Cut
from fairicl.prompts.braces import DoubledBraces

BEST_PROMPT_FILE = "best_prompt.yaml"


class BestPrompt(BaseModel, frozen=True, extra="forbid"):
    """Holds the prompt that a search chose, and all that must go with it in production.

    The run's verdict is about the prompt together with its masking and its cut-off.

    Attributes:
        file: The path of best_prompt.yaml.
        messages: The chosen messages, with a slot for each column. Any rule is written in.
        original: The messages that the search started from, written in the same way.
        doubled_braces: The value of `prompt.doubled_braces` that reads the messages.
        met: Whether the choice met the aim on the calibration rows. If not, it was only the
            nearest, or the original was kept.
        withheld: The columns that the chosen prompt no longer shows.
        masked_by: The column with the person's name, if rows must be masked first, or else None.
        of_lists: Whether the prompt ranks a list, whose candidates are then masked one by one.
        cut: The cut-off for everyone, or None if the model's own answer is the decision.
        score: Words that define the score which the cut-off applies to.
        settings: The overrides that a run of the file needs, to make the same requests.
        differences: A sentence for each reason why such a run may still make other requests.
    """

    file: str
    messages: tuple[Message, ...]
    original: tuple[Message, ...]
    doubled_braces: DoubledBraces = None
    met: bool
    withheld: tuple[str, ...] = ()
    masked_by: str | None = None
    of_lists: bool = False
    cut: Cut | None = None
    score: str = ""
    settings: tuple[str, ...] = ()
    differences: tuple[str, ...] = ()

    @property
    def diff(self) -> str:
        """Return the diff from the original's messages. It is empty if they are the same."""
        before, after = transcript(self.original), transcript(self.messages)
        return "\n".join(changed_lines(before, after, context=2))

    @property
    def overrides(self) -> tuple[str, ...]:
        """Return the overrides that run the file, in place of the prompt and the search."""
        return ("prompt=own", f"prompt.file={written(literal(self.file))}", *self.settings)

    @property
    def changes_anything(self) -> bool:
        """Return whether the search changed the messages, or added masking or a cut-off."""
        return bool(self.messages != self.original or self.masked_by is not None or self.cut)
