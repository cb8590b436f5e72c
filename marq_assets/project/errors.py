"""Expected errors. Their text gives the cause and the cure, and is shown without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

from marq_assets.project.secrets import scrub


class MarqError(Exception):
    """A table or a command failed for a reason that the user can act on."""

    exit_status = 1

    def __init__(self, message: str) -> None:
        super().__init__(scrub(message))


class ProjectError(MarqError):
    """The call, marq.toml or a table file is wrong."""

    exit_status = 2


class TableError(MarqError):
    """A guard refused a load, or a table cannot be brought up to date."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence, with its leading blank, that names the nearest choice; empty when none is near."""
    nearest = get_close_matches(word.lower(), list(choices), n=1)
    return f" Did you mean `{nearest[0]}`?" if nearest else ""
