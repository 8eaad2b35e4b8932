"""Errors that are shown to the user as a message, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class HoneflowError(Exception):
    """A failure whose cause is known and named in the message."""


class InputError(HoneflowError, ValueError):
    """The input or the call is at fault. The message names the cause and the way out."""


def did_you_mean(wrong: str, known: Iterable[str]) -> str:
    """A sentence to append to an error: the near match, or else some of the choices."""
    by_lower = {name.lower(): name for name in known}
    if close := get_close_matches(wrong.lower(), by_lower, n=1):
        return f'Did you mean "{by_lower[close[0]]}"?'
    names = list(by_lower.values())
    return f"The choices are: {', '.join(names[:20])}{', ...' if len(names) > 20 else '.'}"
