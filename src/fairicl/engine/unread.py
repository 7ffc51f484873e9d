"""Stops a model whose first replies mostly cannot be read, before the rest are bought."""

from dataclasses import dataclass, field

from fairicl.engine.plan import ModelPlan, Work
from fairicl.errors import RunError
from fairicl.messages import Reply

FIRST = 32


@dataclass
class UnreadCheck:
    part: ModelPlan
    seen: int = 0
    unread: list[Reply] = field(default_factory=list)

    def add(self, work: Work, reply: Reply) -> RunError | None:
        """An error once, and only on a first run: to run again is to ask to go on."""
        if self.seen == FIRST or self.part.stored or not (work.reader and work.advise):
            return None
        self.seen += 1
        if work.reader.read(reply).status == "unparsed":
            self.unread.append(reply)
        if self.seen < FIRST or 2 * len(self.unread) < FIRST:
            return None
        return RunError(
            f"Stopped early: {len(self.unread)} of the first {FIRST} replies of "
            f"{self.part.model.id} could not be read. {work.advise(self.unread)}\n"
            "They are stored, and a new reply setting reads them at no cost. To go on as it is, "
            "run the same command again."
        )
