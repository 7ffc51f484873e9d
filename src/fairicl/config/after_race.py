"""Says how a run with no search can make its checks as a race of instructions made them."""

from typing import Any

from fairicl.config.schema import Config


def check_overrides(config: Config) -> dict[str, Any]:
    """Return the settings that draw the names, phrases or candidates that judged the winner."""
    halved = {"swap": config.swap, "rank": config.rank}
    return {f"++{name}.half": 1 for name, node in halved.items() if node and config.races}


def further_requests(config: Config) -> list[str]:
    """Return a sentence on each kind of request that such a run makes, and the race did not."""
    if config.races and config.swap and not (config.data.protected or config.rank):
        return [
            "The answers about the rows' variants are stored. It also asks about each row as it "
            "is, which the search did not, so it makes up to one new request for each row."
        ]
    return []
