"""The errors that Argus raises on purpose.

ArgusError
  ConfigError     bad usage or an invalid file; nothing was sent
  AttemptError    one attempt went wrong; the run goes on
  RunStopped      the whole run ends early
  JournalError    a journal cannot be written, read or locked
"""

from collections.abc import Iterable

# What services call a reply that their limit cut off.
CUT_OFF = (
    *("length", "max_tokens", "max_output_tokens", "continuation", "pause_turn"),
    "model_context_window_exceeded",
)


class ArgusError(Exception):
    """The message names the place, the cause and the mend, and never holds a secret."""

    exit_code = 1


class ConfigError(ArgusError):
    exit_code = 2


class AttemptError(ArgusError):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class RunStopped(ArgusError):
    """`by_target` marks a stop trigger, after which not even cleanup may send a request."""

    def __init__(self, reason: str, message: str, *, by_target: bool = False) -> None:
        super().__init__(message)
        self.reason = reason
        self.by_target = by_target


class JournalError(ArgusError):
    pass


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known word, or else lists a short set."""
    from difflib import get_close_matches

    choices = list(known)
    if near := get_close_matches(word.strip().lower(), choices, n=1):
        return f'Did you mean "{near[0]}"?'
    return f"Use one of: {', '.join(choices)}." if 0 < len(choices) <= 24 else ""
